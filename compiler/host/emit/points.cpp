#include "compiler/host/emit/points.h"

#include <bit>

#include <llvm/ADT/DenseSet.h>

namespace tvjit::host {

Points::Points(const Region& region) : region_(region), pitches_(region.tile) {
  for (int axis = region.tile.size() - 1; axis >= 0; --axis) {
    pitches_[axis] = size_;
    size_ *= static_cast<int>(region.tile[axis]);
    if (region.tile[axis] > 1) axes_ |= axis_bit(axis);
  }
}

std::vector<Points::Vector> Points::vectors() const {
  std::vector<Vector> vectors;
  const auto add = [&](int first, int count, int step) {
    vectors.push_back({first, count, static_cast<int>(std::bit_ceil<unsigned>(count)), step});
  };
  if (region_.is_planar) {
    const auto planes = static_cast<int>(region_.tile.back());
    for (int first = 0; first < size_; first += region_.lanes * planes)
      for (int plane = 0; plane < planes; ++plane)
        add(first + plane, std::min(region_.lanes, (size_ - first) / planes), planes);
    return vectors;
  }
  int row = 1;
  for (int axis = region_.tile.size() - 1; axis >= 0; --axis) {
    row *= static_cast<int>(region_.tile[axis]);
    if (!region_.is_whole(axis)) break;
  }
  const int group = std::max(row, region_.lanes / row * row);
  for (int first = 0; first < size_;) {
    const int count = std::min({region_.lanes, group - first % group, size_ - first});
    add(first, count, 1);
    first += count;
  }
  return vectors;
}

std::vector<Address> Points::addresses(const Access& access) const {
  const int rank = region_.tile.size();
  const auto is_regular = [&](int axis) {
    return access.strides[axis] && !access.condition->depends_on(axis);
  };
  const auto substitute = [&](int point) -> Address {
    Substitution at;
    for (int axis = 0; axis < rank; ++axis) at.set_axis(axis, region_.origin(axis) + coordinate(point, axis));
    const Expr offset = at(access.offset);
    return {variable_part(offset), offset->number, at(access.condition)};
  };

  // A pair of neighbours is one load, which makes up for its base.
  const bool has_pairs =
      region_.tile.back() == 2 && std::abs(access.constant_stride(rank - 1).value_or(0)) == 1;
  const int most_bases = std::max(2, size_ / (has_pairs ? 2 : kLeastPointsForABase));
  std::vector<Address> addresses;
  llvm::SmallDenseSet<Expr> bases, conditions;
  for (int point = 0; point < size_; ++point) {
    // Substituting is slow, so a point that is one stride from an earlier one starts from that.
    int axis = rank - 1;
    while (axis >= 0 && (coordinate(point, axis) == 0 || !is_regular(axis))) --axis;
    if (axis >= 0) {
      Address address = addresses[point - pitches_[axis]];
      const Expr stride = *access.strides[axis];
      if (!constant_of(stride)) address.base = address.base + variable_part(stride);
      address.step += stride->number;
      addresses.push_back(address);
      continue;
    }
    const Address address = addresses.emplace_back(substitute(point));
    if (is_false(address.condition)) continue;
    bases.insert(address.base);
    if (!is_true(address.condition)) conditions.insert(address.condition);
    if (bases.size() > most_bases || conditions.size() > kMostConditions) return {};
  }
  return addresses;
}

}  // namespace tvjit::host
