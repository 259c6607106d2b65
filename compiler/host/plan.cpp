#include "compiler/host/plan.h"

namespace tvjit::host {

Expr Region::origin(int axis) const {
  if (is_whole(axis)) return lower[axis];
  const int64_t unit = grain[axis];
  const int64_t first = std::max<int64_t>(lower[axis]->range.low, 0);
  const int64_t last = std::max(first, upper[axis]->range.high - tile[axis]);
  return lower[axis]->arena->axis(axis, Range{first / unit, last / unit}) * unit;
}

Expr Region::start() const {
  return upper.back()->arena->axis(start_axis(),
                                   Range{0, std::max<int64_t>(upper.back()->range.high - 1, 1)});
}

Coordinates Tiling::chunk_counts() const {
  Coordinates counts;
  for (const int axis : order)
    counts.push_back(spans(axis) ? extents[axis]->arena->index(1) : ceil_div(extents[axis], chunk[axis]));
  return counts;
}

}  // namespace tvjit::host
