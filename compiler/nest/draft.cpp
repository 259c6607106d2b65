#include "compiler/nest/draft.h"

#include <numeric>

#include "compiler/index/stride_map.h"
#include "compiler/index/value.h"

namespace tvjit {
namespace {

llvm::SmallVector<Expr, 8> quotients_of(const Draft& draft) {
  return nodes_under(roots_of(draft.stores), Kind::Quotient);
}

Draft reshape(const Draft& draft, const Dims& extents) {
  Arena& arena = draft.arena();
  return remap(draft, extents,
               reshaped_coordinates(arena, axes_over(arena, extents), extents, draft.extents));
}

Draft without_single_axes(const Draft& draft) {
  Dims extents;
  for (int64_t extent : draft.extents)
    if (extent != 1) extents.push_back(extent);
  return extents == draft.extents ? draft : reshape(draft, extents);
}

/// Whether an affine index shows at a glance that two axes cannot be one.
bool separates(Expr offset, int outer, int inner, int64_t inner_extent) {
  if (!is_affine(offset)) return false;
  Wide difference = 0;
  for (const auto [coefficient, atom] : terms_of(offset)) {
    if (atom->number == outer) difference += coefficient;
    if (atom->number == inner) difference -= Wide{coefficient} * inner_extent;
  }
  return difference != 0;
}

/// Joins neighbouring axes wherever that brings no new division.
Draft merge_axes(Draft draft) {
  llvm::SmallVector<Expr, 8> offsets;
  const auto find_offsets = [&] {
    offsets.clear();
    for (const Store& store : draft.stores) offsets.push_back(store.offset);
    for (Expr load : nodes_under(roots_of(draft.stores), Kind::Load)) offsets.push_back(load[0]);
  };
  find_offsets();
  for (int inner = draft.extents.size() - 1; inner > 0; --inner) {
    if (llvm::any_of(offsets,
                     [&](Expr offset) { return separates(offset, inner - 1, inner, draft.extents[inner]); }))
      continue;
    Dims extents = draft.extents;
    extents[inner - 1] *= extents[inner];
    extents.erase(inner);
    Draft merged = reshape(draft, extents);
    if (count_divisions(merged) > count_divisions(draft) ||
        quotients_of(merged).size() > quotients_of(draft).size())
      continue;
    draft = std::move(merged);
    find_offsets();
  }
  return draft;
}

/// Splits one axis at a period after which it leaves a quotient's remainder unchanged.
std::optional<Draft> split_an_axis(const Draft& draft) {
  for (Expr quotient : quotients_of(draft)) {
    const int64_t divisor = quotient[1]->number;
    for (const auto [coefficient, atom] : terms_of(quotient[0])) {
      if (atom->kind != Kind::Axis) continue;
      const auto axis = static_cast<int>(atom->number);
      const int64_t extent = draft.extents[axis];
      const int64_t period = divisor / std::gcd(divisor, coefficient);
      if (period == 1 || period >= extent || extent % period != 0) continue;
      Dims extents = draft.extents;
      extents[axis] = period;
      extents.insert(axis, extent / period);
      return reshape(draft, extents);
    }
  }
  return std::nullopt;
}

/// Gives the exact search a turn at the offsets that the rules have left with divisions.
Draft with_exact_strides(Draft draft) {
  Arena& arena = draft.arena();
  Store& store = draft.stores[0];
  const auto output = as_view(store.offset, draft.extents);
  const bool is_plain_copy = draft.stores.size() == 1 && store.value->kind == Kind::Load &&
                             is_true(store.value[1]) && is_true(store.condition) && output &&
                             output->shape.coalesce().rank() == 1;
  if (is_plain_copy) {
    const auto source = as_strided(store.value[0], draft.extents);
    if (!source) return draft;
    draft.extents = source->shape.dims;
    const Coordinates axes = axes_over(arena, draft.extents);
    const Expr position = offset_of(arena, axes, Shape(draft.extents).strides);
    store.offset = position * output->shape.coalesce().strides[0] + output->offset;
    store.value = load(static_cast<int>(store.value->number), store.value->type,
                       offset_of(arena, axes, source->shape.strides, source->offset), store.value[1]);
    return draft;
  }
  Substitution exact;
  for (Expr access : nodes_under(roots_of(draft.stores), Kind::Load))
    if (access[0]->contains(Kind::Quotient))
      if (const auto view = as_view(access[0], draft.extents))
        exact.replace(access[0],
                      offset_of(arena, axes_over(arena, draft.extents), view->shape.strides, view->offset));
  draft.stores = substitute(draft.stores, exact);
  return draft;
}

}  // namespace

Draft remap(const Draft& draft, Dims extents, llvm::ArrayRef<Expr> coordinates) {
  Substitution substitution(coordinates);
  return {std::move(extents), substitute(draft.stores, substitution)};
}

Draft restrict_axis(const Draft& draft, int axis, int64_t first, int64_t last) {
  Dims extents = draft.extents;
  extents[axis] = last - first;
  Coordinates coordinates(extents.size());
  coordinates[axis] = draft.arena().axis(axis, extents[axis]) + first;
  return remap(draft, extents, coordinates);
}

Draft in_store_order(const Draft& draft) {
  const Dims strides = as_view(draft.stores[0].offset, draft.extents)->shape.strides;
  llvm::SmallVector<int, 8> order(strides.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(), [&](int axis) { return std::abs(strides[axis]); });
  Dims extents;
  Coordinates coordinates(strides.size());
  for (int axis : order) {
    const Expr walked = draft.arena().axis(extents.size(), draft.extents[axis]);
    coordinates[axis] = strides[axis] < 0 ? -walked + (draft.extents[axis] - 1) : walked;
    extents.push_back(draft.extents[axis]);
  }
  return remap(draft, extents, coordinates);
}

Draft with_period_unrolled(const Draft& draft) {
  constexpr int64_t kLongestPeriod = 7;
  int64_t period = 1;
  for (const Expr quotient : quotients_of(draft)) {
    const int64_t divisor = quotient[1]->number;
    if (const std::optional<Expr> step = stride_along(quotient[0], 0); step && period <= kLongestPeriod)
      period = std::lcm(period, std::min(divisor / std::gcd(divisor, (*step)->number), kLongestPeriod + 1));
  }
  if (period > kLongestPeriod || draft.extents[0] % period != 0) return draft;
  Draft unrolled{draft.extents};
  const Expr first = draft.arena().axis(0, unrolled.extents[0] /= period) * period;
  for (int64_t step = 0; step < period; ++step)
    unrolled.stores.append(substitute(draft.stores, Substitution().set_axis(0, first + step)));
  return unrolled;
}

int count_divisions(const Draft& draft) {
  return static_cast<int>(llvm::count_if(quotients_of(draft), std::not_fn(is_switch)));
}

Draft with_simplest_axes(Draft draft) {
  draft = merge_axes(without_single_axes(draft));
  if (quotients_of(draft).empty()) return draft;
  while (auto split = split_an_axis(draft)) draft = std::move(*split);
  if (!quotients_of(draft).empty()) draft = with_exact_strides(std::move(draft));
  return merge_axes(std::move(draft));
}

}  // namespace tvjit
