#pragma once

#include <cmath>
#include <optional>
#include <vector>

#include <llvm/Support/MathExtras.h>

#include "compiler/nest/nest.h"

/// The sizes of blocks of points, such as tiles, and the search for good ones.
namespace tvjit {

/// The typical values of some extents, each at least 1.
Dims estimates_of(llvm::ArrayRef<Expr> extents);

/// The axes on which `sizes` is more than 1.
AxisSet axes_in(const Dims& sizes);

/// The product of `sizes` over some axes, or the largest integer if it is more.
int64_t product_over(const Dims& sizes, AxisSet axes = ~AxisSet{0});

/// The row-major coordinates of a position. The first is not reduced by its size.
Dims coordinates_of(int64_t position, const Dims& sizes);

/// The next power of two above `size`.
inline int64_t doubled(int64_t size) { return static_cast<int64_t>(llvm::NextPowerOf2(size)); }

/// The least multiple of `unit` that covers `extent` in no more blocks than `size` does.
int64_t evened(int64_t size, int64_t unit, int64_t extent);

/// One axis of a block made larger, with the cost before and after.
struct Growth {
  const Dims& from;
  int axis;
  int64_t size;
  double before, after;

  /// A merit that favours the cheapest step, among those that save this fraction of the cost.
  [[nodiscard]] std::optional<double> if_it_saves(double fraction) const {
    return after < before * (1 - fraction) ? std::optional(-after) : std::nullopt;
  }
};
using SizesToTry = llvm::SmallVector<int64_t, 4>;
/// The cost of a block that does not fit.
inline constexpr double kForbidden = INFINITY;

/// Grows a block one axis at a time, by the step with the most `merit`, until no step has any.
Dims grow(Dims sizes, llvm::function_ref<SizesToTry(const Dims&, int axis)> larger,
          llvm::function_ref<double(const Dims&)> cost,
          llvm::function_ref<std::optional<double>(const Growth&)> merit);

/// `sizes` with each of its two largest halved and doubled, to powers of two.
std::vector<Dims> neighbours_of(const Dims& sizes);

}  // namespace tvjit
