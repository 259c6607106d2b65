#include "compiler/index/overlap.h"

#include <functional>
#include <map>
#include <numeric>

#include <llvm/ADT/SmallVector.h>

#include "compiler/index/range.h"

namespace tvjit {
namespace {

/// Asks whether a sum of `step * x`, with each `x` in its own interval, can be zero.
class Knapsack {
 public:
  void add_constant(Wide value) { target_ -= value; }

  void add(int64_t step, int64_t low, int64_t high) {
    // Every unknown is shifted to start at 0 and turned to step upwards, so that equal steps can be pooled.
    add_constant(Wide{step} * (step < 0 ? high : low));
    if (step != 0 && high > low) counts_[std::abs(step)] += Wide{high} - low;
  }

  std::optional<bool> solve(int& budget) {
    Wide reach = 0;
    int64_t divisor = 0;
    for (const auto& [step, count] : counts_) {
      divisor = std::gcd(divisor, step);
      unknowns_.push_back({step, count, reach, divisor});
      reach += step * count;
    }
    return search(unknowns_.size(), target_, budget);
  }

 private:
  struct Unknown {
    int64_t step;
    Wide count;
    Wide smaller_reach;  ///< The most that the smaller steps can add.
    int64_t divisor;     ///< Of this step and the smaller ones.
  };

  std::optional<bool> search(size_t left, Wide target, int& budget) const {
    if (left == 0) return target == 0;
    const Unknown& unknown = unknowns_[left - 1];
    if (target % unknown.divisor != 0) return false;
    const Wide last = std::min(unknown.count, floor_div<Wide>(target, unknown.step));
    for (Wide x = std::max<Wide>(0, -floor_div<Wide>(unknown.smaller_reach - target, unknown.step));
         x <= last; ++x) {
      if (--budget < 0) return std::nullopt;
      if (const auto found = search(left - 1, target - x * unknown.step, budget); found != false)
        return found;
    }
    return false;
  }

  Wide target_ = 0;
  std::map<int64_t, Wide> counts_;
  llvm::SmallVector<Unknown, 8> unknowns_;
};

constexpr int kBudget = 100'000;

}  // namespace

bool may_overlap(const StridedBytes& a, const StridedBytes& b) {
  if (a.shape.num_elements() == 0 || b.shape.num_elements() == 0) return false;
  const auto first = [](const StridedBytes& x) { return x.origin + x.shape.span().first * x.element_bytes; };
  const auto end = [](const StridedBytes& x) {
    return x.origin + (x.shape.span().last + 1) * x.element_bytes;
  };
  if (end(a) <= first(b) || end(b) <= first(a)) return false;

  Knapsack difference;
  for (const auto& [side, sign] : {std::pair(&a, 1), std::pair(&b, -1)}) {
    difference.add_constant(Wide{sign} * side->origin);
    difference.add(sign, 0, side->element_bytes - 1);
    for (int axis = 0; axis < side->shape.rank(); ++axis)
      if (side->shape.dims[axis] > 1)
        difference.add(sign * side->shape.strides[axis] * side->element_bytes, 0, side->shape.dims[axis] - 1);
  }
  int budget = kBudget;
  return difference.solve(budget) != false;
}

bool is_nested(const Shape& shape) {
  llvm::SmallVector<std::pair<int64_t, int64_t>, 8> axes;
  for (int axis = 0; axis < shape.rank(); ++axis)
    if (shape.dims[axis] > 1) axes.emplace_back(std::abs(shape.strides[axis]), shape.dims[axis]);
  std::ranges::sort(axes);
  int64_t reach = 0;
  for (const auto& [stride, extent] : axes) {
    if (stride <= reach) return false;
    reach += stride * (extent - 1);
  }
  return true;
}

std::optional<bool> overlaps_itself(const Shape& shape) {
  if (shape.num_elements() == 0 || is_nested(shape)) return false;
  // Two coordinates first differ on some axis, where one may be taken to be the greater.
  int budget = kBudget;
  for (int first = 0; first < shape.rank(); ++first) {
    if (shape.dims[first] == 1) continue;
    Knapsack difference;
    for (int axis = first; axis < shape.rank(); ++axis)
      difference.add(shape.strides[axis], axis == first ? 1 : 1 - shape.dims[axis], shape.dims[axis] - 1);
    if (const auto found = difference.solve(budget); found != false) return found;
  }
  return false;
}

}  // namespace tvjit
