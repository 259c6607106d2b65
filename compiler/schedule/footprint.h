#pragma once

#include "compiler/schedule/group.h"

/// Which memory a tile of points touches.
namespace tvjit {

/// Outer terms of one step, whose rows are counted by the values of their sum. That takes fewer than counting
/// them by their axes where windows overlap, or where indices pick from few rows.
struct Level {
  llvm::SmallVector<Term, 2> terms;  ///< With coefficients in units of the step.
  int64_t step = 0;
  Range span{0, 0};         ///< Of their sum, from their anchor.
  bool is_stencil = false;  ///< Whether the row of a member adds to that.
};

/// The memory of a group in one tile, as rows of equal length. Tiles have a size for each of the first axes.
struct Footprint {
  /// The terms that move along a row. The others say where it starts.
  llvm::SmallVector<Term, 8> inner;
  Level level;
  /// Where a row lies, in elements, from the outer terms plus the anchor of the inner ones.
  Range span{0, 0};
  AxisSet rows = 0;  ///< The axes that choose a row, besides the level.
  int64_t row_count = 1;
  int64_t row_bytes = 0;
  int64_t unused_bytes = 0;  ///< Of a row's first and last line, on average.
  /// The bytes of all rows, plus a charge for each row and for the lines that it leaves part used.
  int64_t cost = 0;

  [[nodiscard]] int64_t bytes() const { return row_count * row_bytes; }
};

/// The cheapest. The rows of a load may have gaps, but those of a store have none.
Footprint footprint_of(const Group& group, const Dims& tile);

/// The values that an atom takes in a tile, and whether they count from that at its first point.
std::pair<Range, bool> span_of(Expr atom, const Dims& tile);

/// What the span of some terms counts from: the value at the tile's first point of those that are better
/// bounded by how far they move from there than by their range.
Expr anchor_of(llvm::ArrayRef<Term> terms, const Dims& tile, Arena& arena);

/// Tiles may share `halo` coordinates of an axis with the next. Both compute those points, so that each
/// stored row can pass from one tile to the next between two lines.
struct Overlap {
  int axis = -1;
  int64_t halo = 0;
};

/// The least, in multiples of `unit`, that gives a store whole lines. None if its rows are long or aligned.
Overlap overlap_for(const Group& store, const Footprint& footprint, const Dims& unit);

}  // namespace tvjit
