#include "compiler/schedule/sizes.h"

#include <llvm/ADT/Sequence.h>

namespace tvjit {

Dims estimates_of(llvm::ArrayRef<Expr> extents) {
  Dims values;
  for (const Expr extent : extents) values.push_back(std::max<int64_t>(estimate(extent), 1));
  return values;
}

AxisSet axes_in(const Dims& sizes) {
  AxisSet axes = 0;
  for (int axis = 0; axis < sizes.size(); ++axis)
    if (sizes[axis] > 1) axes |= axis_bit(axis);
  return axes;
}

int64_t product_over(const Dims& sizes, AxisSet axes) {
  int64_t product = 1;
  for (int axis = 0; axis < sizes.size(); ++axis)
    if ((axes & axis_bit(axis)) != 0 && llvm::MulOverflow(product, sizes[axis], product)) return INT64_MAX;
  return product;
}

Dims coordinates_of(int64_t position, const Dims& sizes) {
  Dims coordinates = sizes;
  for (int axis = sizes.size() - 1; axis > 0; position /= sizes[axis--])
    coordinates[axis] = position % sizes[axis];
  coordinates[0] = position;
  return coordinates;
}

int64_t evened(int64_t size, int64_t unit, int64_t extent) {
  return ceil_div(extent, ceil_div(extent, size) * unit) * unit;
}

Dims grow(Dims sizes, llvm::function_ref<SizesToTry(const Dims&, int axis)> larger,
          llvm::function_ref<double(const Dims&)> cost,
          llvm::function_ref<std::optional<double>(const Growth&)> merit) {
  for (;;) {
    const double before = cost(sizes);
    Dims best;
    std::optional<double> most;
    for (int axis = sizes.size() - 1; axis >= 0; --axis) {
      for (const int64_t size : larger(sizes, axis)) {
        Dims trial = sizes;
        trial[axis] = size;
        if (const auto worth = merit({sizes, axis, size, before, cost(trial)}); worth > most)
          std::tie(best, most) = std::pair(trial, worth);
      }
    }
    if (!most) return sizes;
    sizes = best;
  }
}

std::vector<Dims> neighbours_of(const Dims& sizes) {
  auto axes = llvm::to_vector(llvm::seq(sizes.size()));
  llvm::stable_sort(axes, [&](int a, int b) { return sizes[a] > sizes[b]; });
  std::vector<Dims> neighbours;
  for (const int axis : llvm::ArrayRef(axes).take_front(2))
    for (const int64_t size : {doubled(std::max<int64_t>(sizes[axis], 1) - 1) / 2, doubled(sizes[axis])})
      if (size > 0) neighbours.emplace_back(sizes)[axis] = size;
  return neighbours;
}

}  // namespace tvjit
