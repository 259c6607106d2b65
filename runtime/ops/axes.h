#pragma once

#include <bitset>
#include <numeric>

#include "compiler/support/fail.h"

namespace tvjit {

inline Dims all_axes(int rank) {
  Dims axes = Dims::filled(rank, 0);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

/// Axes in `[0, rank)`, none of them twice.
inline Dims distinct_axes(const char* operation, const Dims& given, int rank) {
  if (rank > kMaxRank) fail("{0}: a tensor has at most {1} axes", operation, kMaxRank);
  Dims axes = given;
  std::bitset<kMaxRank> seen;
  for (int64_t& axis : axes) {
    axis = checked_axis(operation, axis, rank);
    if (seen[axis]) fail("{0}: axis {1} is repeated in {2}", operation, axis, given);
    seen[axis] = true;
  }
  return axes;
}

}  // namespace tvjit
