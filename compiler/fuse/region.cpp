#include "compiler/fuse/region.h"

#include <numeric>

#include "compiler/index/stride_map.h"
#include "compiler/index/value.h"

namespace tvjit {
namespace {

llvm::SmallVector<Expr, 8> quotients_of(const Region& region) {
  return nodes_under(roots_of(region.stores), Kind::Quotient);
}

Region reshape(const Region& region, const Dims& extents) {
  Arena& arena = region.arena();
  return remap(region, extents,
               reshaped_coordinates(arena, axes_over(arena, extents), extents, region.extents));
}

Region without_single_axes(const Region& region) {
  Dims extents;
  for (int64_t extent : region.extents)
    if (extent != 1) extents.push_back(extent);
  return extents == region.extents ? region : reshape(region, extents);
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
Region merge_axes(Region region) {
  llvm::SmallVector<Expr, 8> offsets;
  const auto find_offsets = [&] {
    offsets.clear();
    for (const Store& store : region.stores) offsets.push_back(store.offset);
    for (Expr load : nodes_under(roots_of(region.stores), Kind::Load)) offsets.push_back(load[0]);
  };
  find_offsets();
  for (int inner = region.extents.size() - 1; inner > 0; --inner) {
    if (llvm::any_of(offsets,
                     [&](Expr offset) { return separates(offset, inner - 1, inner, region.extents[inner]); }))
      continue;
    Dims extents = region.extents;
    extents[inner - 1] *= extents[inner];
    extents.erase(inner);
    Region merged = reshape(region, extents);
    if (count_divisions(merged) > count_divisions(region) ||
        quotients_of(merged).size() > quotients_of(region).size())
      continue;
    region = std::move(merged);
    find_offsets();
  }
  return region;
}

/// Splits one axis at a period after which it leaves a quotient's remainder unchanged.
std::optional<Region> split_an_axis(const Region& region) {
  for (Expr quotient : quotients_of(region)) {
    const int64_t divisor = quotient[1]->number;
    for (const auto [coefficient, atom] : terms_of(quotient[0])) {
      if (atom->kind != Kind::Axis) continue;
      const auto axis = static_cast<int>(atom->number);
      const int64_t extent = region.extents[axis];
      const int64_t period = divisor / std::gcd(divisor, coefficient);
      if (period == 1 || period >= extent || extent % period != 0) continue;
      Dims extents = region.extents;
      extents[axis] = period;
      extents.insert(axis, extent / period);
      return reshape(region, extents);
    }
  }
  return std::nullopt;
}

/// Gives the exact search a turn at the offsets that the rules have left with divisions.
Region with_exact_strides(Region region) {
  Arena& arena = region.arena();
  Store& store = region.stores[0];
  const auto output = as_view(store.offset, region.extents);
  const bool is_plain_copy = region.stores.size() == 1 && store.value->kind == Kind::Load &&
                             is_true(store.value[1]) && is_true(store.condition) && output &&
                             output->shape.coalesce().rank() == 1;
  if (is_plain_copy) {
    const auto source = as_strided(store.value[0], region.extents);
    if (!source) return region;
    region.extents = source->shape.dims;
    const Coordinates axes = axes_over(arena, region.extents);
    const Expr position = offset_of(arena, axes, Shape(region.extents).strides);
    store.offset = position * output->shape.coalesce().strides[0] + output->offset;
    store.value = load(static_cast<int>(store.value->number), store.value->type,
                       offset_of(arena, axes, source->shape.strides, source->offset), store.value[1]);
    return region;
  }
  Substitution exact;
  for (Expr access : nodes_under(roots_of(region.stores), Kind::Load))
    if (access[0]->contains(Kind::Quotient))
      if (const auto view = as_view(access[0], region.extents))
        exact.replace(access[0],
                      offset_of(arena, axes_over(arena, region.extents), view->shape.strides, view->offset));
  region.stores = substitute(region.stores, exact);
  return region;
}

}  // namespace

Region remap(const Region& region, Dims extents, llvm::ArrayRef<Expr> coordinates) {
  Substitution substitution(coordinates);
  return {std::move(extents), substitute(region.stores, substitution)};
}

Region restrict_axis(const Region& region, int axis, int64_t first, int64_t last) {
  Dims extents = region.extents;
  extents[axis] = last - first;
  Coordinates coordinates(extents.size());
  coordinates[axis] = region.arena().axis(axis, extents[axis]) + first;
  return remap(region, extents, coordinates);
}

Region in_store_order(const Region& region) {
  const Dims strides = as_view(region.stores[0].offset, region.extents)->shape.strides;
  llvm::SmallVector<int, 8> order(strides.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(), [&](int axis) { return std::abs(strides[axis]); });
  Dims extents;
  Coordinates coordinates(strides.size());
  for (int axis : order) {
    const Expr walked = region.arena().axis(extents.size(), region.extents[axis]);
    coordinates[axis] = strides[axis] < 0 ? -walked + (region.extents[axis] - 1) : walked;
    extents.push_back(region.extents[axis]);
  }
  return remap(region, extents, coordinates);
}

int count_divisions(const Region& region) {
  return static_cast<int>(llvm::count_if(quotients_of(region), std::not_fn(is_switch)));
}

Region with_simplest_axes(Region region) {
  region = merge_axes(without_single_axes(region));
  if (quotients_of(region).empty()) return region;
  while (auto split = split_an_axis(region)) region = std::move(*split);
  if (!quotients_of(region).empty()) region = with_exact_strides(std::move(region));
  return merge_axes(std::move(region));
}

}  // namespace tvjit
