#include "compiler/schedule/host/walk.h"

#include <llvm/ADT/Sequence.h>

namespace tvjit::host {
namespace {

using Motion = Walk::Motion;

/// Past this step, picking elements out of vectors costs more than loading them one by one.
constexpr int64_t kLongestShuffledStep = 8;

bool is_loaded_along(Expr expr, int axis) {
  return llvm::any_of(nodes_under(expr, Kind::Load), [&](Expr load) { return load->depends_on(axis); });
}

/// The factor of the plainest term that moves along `axis`: for a gather, the stride of the indexed axis.
int64_t plainest_factor(Expr offset, int axis) {
  std::pair best{true, INT64_MAX};
  for (const Term term : terms_of(offset)) {
    if (!term.atom->depends_on(axis)) continue;
    const int64_t scale = term.atom->kind == Kind::Product ? estimate(index_of(term.atom[0])) : 1;
    best = std::min(best, {term.atom->contains(Kind::Lookup), std::abs(term.coefficient * scale)});
  }
  return best.second;
}

/// The step in the middle of the axis, where borders play no part.
int64_t middle_step(Expr offset, int axis, llvm::ArrayRef<int64_t> middle) {
  if (offset->contains(Kind::Lookup)) return plainest_factor(offset, axis);
  Evaluator at(offset);
  llvm::SmallVector<int64_t, 8> point(middle);
  const int64_t here = at(point, offset->arena->typical_parameters());
  int64_t least = INT64_MAX;
  for (const int64_t step : {-1, 1}) {
    point[axis] = middle[axis] + step;
    if (const int64_t there = at(point, offset->arena->typical_parameters()); there != here)
      least = std::min(least, std::abs(there - here));
  }
  return least == INT64_MAX ? plainest_factor(offset, axis) : least;
}

Motion motion_along(const Access& access, int axis) {
  if (is_loaded_along(access.offset, axis) || is_loaded_along(access.condition, axis)) return Motion::Loaded;
  if (!access.strides[axis] || access.condition->depends_on(axis)) return Motion::Irregular;
  if (!access.constant_stride(axis)) return Motion::Parameter;
  return access.constant_stride(axis) == 0 ? Motion::None : Motion::Constant;
}

}  // namespace

int64_t Walk::bytes(const Dims& block) const {
  int64_t total = size_of(type);
  for (const int axis : order) total *= motions[axis] == Motion::None ? 1 : block[axis];
  return total;
}

int64_t Walk::moves(const Dims& tile, AxisSet whole, int vector_bytes) const {
  const int64_t lanes = vector_bytes / size_of(type);
  int64_t count = 1;
  int64_t span = 1;
  for (const int axis : order) {
    if (tile[axis] == 1 || motions[axis] == Motion::None) continue;
    const int64_t step = steps[axis];
    const bool is_known = motions[axis] == Motion::Constant ||
                          (motions[axis] == Motion::Irregular && (whole & axis_bit(axis)) != 0);
    const bool is_near = is_store() ? step <= span * siblings
                                    : step <= span || step <= std::min(kLongestShuffledStep, lanes / 2);
    const bool is_masked = !is_known && axis == tile.size() - 1 && constant_stride(axis) == 1;
    if (is_masked) count *= 2;
    if (is_near && (is_known || is_masked))
      span += step * (tile[axis] - 1);
    else
      count *= tile[axis];
  }
  return count * ceil_div(span, lanes);
}

Walk::Runs Walk::runs(const Dims& block) const {
  const int64_t size = size_of(type);
  Runs runs{1, size};
  for (const int axis : order) {
    const int64_t step = steps[axis] * size;
    if (step <= kLineBytes || (step <= runs.bytes * siblings && motions[axis] != Motion::Loaded))
      runs.bytes += step * (block[axis] - 1);
    else
      runs.count *= block[axis];
  }
  return runs;
}

std::vector<Walk> walks_of(llvm::ArrayRef<Store> stores, llvm::ArrayRef<Expr> lower,
                           llvm::ArrayRef<Expr> upper) {
  const auto rank = static_cast<int>(lower.size());
  llvm::SmallVector<int64_t, 8> middle;
  for (int axis = 0; axis < rank; ++axis) middle.push_back(estimate(lower[axis] + upper[axis]) / 2);

  std::vector<Walk> walks;
  for (Access& access : accesses_of(stores, rank)) {
    Walk& walk = walks.emplace_back(Walk{std::move(access)});
    for (int axis = 0; axis < rank; ++axis) {
      const std::optional<Expr> stride = walk.strides[axis];
      walk.motions.push_back(motion_along(walk, axis));
      walk.steps.push_back(stride ? std::abs(estimate(*stride)) : middle_step(walk.offset, axis, middle));
    }
    walk.order = llvm::to_vector<8>(llvm::seq(rank));
    llvm::sort(walk.order,
               [&](int a, int b) { return std::pair(walk.steps[a], -a) < std::pair(walk.steps[b], -b); });
    if (walk.is_store())
      walk.siblings = static_cast<int>(llvm::count_if(stores, [&](const Store& other) {
        return other.buffer == walk.buffer && variable_part(other.offset) == variable_part(walk.offset) &&
               std::abs(other.offset->number - walk.offset->number) * size_of(walk.type) < kLineBytes;
      }));
  }
  return walks;
}

}  // namespace tvjit::host
