#include "compiler/cuda/choose/pack.h"

#include <numeric>

#include "compiler/cuda/requests.h"

namespace tvjit::cuda {
namespace {

/// Makes an atom a constant for each point of the pack, if it depends on short axes alone.
bool takes_whole_axes(Dims& pack, Expr atom, llvm::ArrayRef<Expr> extents) {
  if (atom->contains(Kind::Lookup) || atom->contains(Kind::Parameter)) return false;
  return llvm::all_of(nodes_under(atom, Kind::Axis), [&](Expr axis) {
    pack[axis->number] = constant_of(extents[axis->number]).value_or(INT64_MAX);
    return pack[axis->number] <= kVectorBytes;
  });
}

}  // namespace

Stores stores_of_pack(llvm::ArrayRef<Store> stores, const Dims& pack, llvm::ArrayRef<Expr> counts) {
  Stores result;
  for (int64_t point = 0; point < product_over(pack); ++point) {
    Substitution at_point;
    const Dims within = coordinates_of(point, pack);
    for (int axis = 0; axis < pack.size(); ++axis) {
      if (pack[axis] == 1) continue;
      Arena& arena = *counts[axis]->arena;
      const Expr first =
          constant_of(counts[axis]) == 1 ? arena.index(0) : arena.axis(axis, counts[axis]->range.high);
      at_point.set_axis(axis, first * pack[axis] + within[axis]);
    }
    llvm::append_range(result, substitute(stores, at_point));
  }
  return result;
}

Dims aligned_pack(const Dims& pack, const Group& group, llvm::ArrayRef<Expr> extents, int bytes,
                  int64_t most_points) {
  const int64_t elements = std::max(bytes / group.size, 1);
  Dims wider = pack;
  for (const auto [coefficient, atom] : group.terms) {
    const int64_t needed = elements / std::gcd(elements, coefficient);
    if (needed == 1) continue;
    if (atom->kind != Kind::Axis) {
      if (!takes_whole_axes(wider, atom, extents) || product_over(wider) > most_points) return pack;
      continue;
    }
    int64_t& size = wider[atom->number];
    const std::optional<int64_t> extent = constant_of(extents[atom->number]);
    if (size == extent) continue;
    size = std::lcm(size, needed);
    if (extent && *extent <= kVectorBytes && *extent % size != 0) size = *extent;
    // A short last axis is best taken exactly, so that rows of the output join up.
    if (extent && *extent % size != 0 && *extent < kThreads && atom->number + 1 == pack.size()) return pack;
    // Points that lie far apart share no access, even if their offsets agree in the low bits.
    if (std::abs(coefficient) > 2 * kSectorBytes / group.size || product_over(wider) > most_points)
      return pack;
  }
  return wider;
}

int lane_axis(const Dims& pack, llvm::ArrayRef<Expr> extents) {
  int axis = pack.size() - 1;
  while (axis > 0 && extents[axis]->range.high <= pack[axis]) --axis;
  return axis;
}

bool moves_in_vectors(const Nest& nest, const Group& group, const Dims& pack, llvm::ArrayRef<Expr> extents) {
  Coordinates counts;

  for (int axis = 0; axis < pack.size(); ++axis) {
    counts.push_back(ceil_div(extents[axis], pack[axis]));

    if (group.offset->depends_on(axis) && known_divisor(extents[axis]) % pack[axis] != 0) return false;
  }
  const Stores points = stores_of_pack(group.members, pack, counts);
  llvm::SmallVector<Expr, 16> loads;
  for (const Store& point : points)
    if (point.value->kind == Kind::Load && !llvm::is_contained(loads, point.value))
      loads.push_back(point.value);
  return llvm::all_of(
      group.is_store ? store_requests(nest, points) : load_requests(nest, loads),
      [&](const Request& request) {
        const std::optional<Expr> stride = stride_along(request.offset, lane_axis(pack, extents));
        return request.width == kVectorBytes && stride && std::abs(constant_of(*stride).value_or(0)) == 1;
      });
}

std::optional<Dims> wished_pack(const Box& box, const BoxSchedule& wish) {
  const std::optional<Dims> pack = wish.numbers("pack", box.rank());
  return pack && product_over(*pack) > 0 && product_over(*pack) <= kMostPackPoints ? pack : std::nullopt;
}

std::vector<Group> main_groups(const Box& box) {
  std::vector<Group> groups = groups_of(box.stores, kMemory);
  double total = 0;
  for (const Group& group : groups) total += bytes_of(group, box);
  std::erase_if(groups, [&](const Group& group) {
    return !group.is_store && bytes_of(group, box) * kLeastShare < total;
  });
  return groups;
}

}  // namespace tvjit::cuda
