#pragma once

#include <optional>

#include "tvjit/shape.h"

/// Whether strided views share memory. That is a knapsack problem, so each search has a fixed budget.
namespace tvjit {

/// The elements of `element_bytes` that `shape` lays out from the byte `origin`.
struct StridedBytes {
  const Shape& shape;
  int element_bytes;
  int64_t origin;
};

/// False only if no byte is in both.
bool may_overlap(const StridedBytes& a, const StridedBytes& b);

/// Whether each stride steps over all that the smaller ones reach, as in any slice or permutation.
bool is_nested(const Shape& shape);

/// Whether two coordinates have one offset, or nothing if that could not be decided.
std::optional<bool> overlaps_itself(const Shape& shape);

}  // namespace tvjit
