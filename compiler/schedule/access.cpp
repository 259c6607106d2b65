#include "compiler/schedule/access.h"

#include <numeric>

namespace tvjit {
namespace {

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

/// How far an offset that has no stride moves in the middle of an axis, where borders play no part.
int64_t middle_step(Expr offset, int axis, const Dims& middle) {
  if (offset->contains(Kind::Lookup)) return plainest_factor(offset, axis);
  Evaluator at(offset);
  llvm::SmallVector<int64_t, 8> point(middle.begin(), middle.end());
  int64_t least = INT64_MAX;
  for (int64_t place = -2, before = 0; place <= 2; ++place) {
    point[axis] = middle[axis] + place;
    const int64_t here = at(point, offset->arena->typical_parameters());
    if (place > -2 && here != before) least = std::min(least, std::abs(here - before));
    before = here;
  }
  return least == INT64_MAX ? plainest_factor(offset, axis) : least;
}

}  // namespace

std::vector<Access> accesses_of(llvm::ArrayRef<Store> stores, int rank) {
  std::vector<Access> accesses;
  for (const Store& store : stores)
    if (store.buffer >= 0)
      accesses.push_back({{}, store.buffer, store.value->type, store.offset, store.condition});
  for (Expr load : nodes_under(roots_of(stores), Kind::Load))
    accesses.push_back({load, static_cast<int>(load->number), load->type, load[0], load[1]});
  for (Access& access : accesses)
    for (int axis = 0; axis < rank; ++axis) access.strides.push_back(stride_along(access.offset, axis));
  return accesses;
}

int alignment_of(const Buffer& buffer, Expr offset, DType type) {
  const int64_t elements = std::gcd<int64_t>(known_divisor(offset), buffer.alignment);
  return std::min(static_cast<int>(elements) * size_of(type), buffer.alignment);
}

Dims usual_steps(Expr offset, const Dims& middle) {
  Dims steps;
  for (int axis = 0; axis < middle.size(); ++axis) {
    const std::optional<Expr> stride = stride_along(offset, axis);
    steps.push_back(stride ? std::abs(estimate(*stride)) : middle_step(offset, axis, middle));
  }
  return steps;
}

Expr course_of(Arena& arena, const Dims& steps, const Dims& extents) {
  SumBuilder offset(arena);
  for (int axis = 0; axis < steps.size(); ++axis)
    if (steps[axis] != 0) offset.add(arena.axis(axis, extents[axis]), steps[axis]);
  return offset.build();
}

}  // namespace tvjit
