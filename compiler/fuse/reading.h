#pragma once

#include "compiler/fuse/compose.h"

namespace tvjit {

/// Along memory, a longer fold does better with a row's lanes than with a shuffle for each term.
inline constexpr int64_t kLongestUnrolledRow = 8;
/// An unrolled fold has at most so many terms, which are as many streams of memory.
inline constexpr int64_t kMostUnrolledTerms = 32;

/// How the terms of a reduction lie in memory.
struct Reading {
  enum class Way : uint8_t {
    Rows,       ///< Each is next to the one before.
    Columns,    ///< Each is next to that of another result.
    Scattered,  ///< Neither.
  };

  Way way;
  Grid grid;
  /// If the terms of one result interleave with each other: the longest blocks that can be strands, and
  /// the grid for those.
  std::optional<Grid> interleaved_blocks;
  int64_t longest_unrolled;
};

/// Of the Reduce `node`, or of its `partials` if it has any.
Reading reading_of(const Graph& graph, int node, const Placements& placements, const Placements& partials,
                   Execution execution);

}  // namespace tvjit
