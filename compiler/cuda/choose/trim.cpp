#include "compiler/cuda/choose/trim.h"

#include "compiler/cuda/requests.h"

namespace tvjit::cuda {
namespace {

/// The part of a box from `lower` up to `upper` on one axis.
Box part_of(const Box& box, int axis, Expr lower, Expr upper) {
  Box part{box.extents};
  part.extents[axis] = upper - lower;
  Substitution shift;
  shift.set_axis(axis,
                 upper->arena->axis(axis, std::max<int64_t>(part.extents[axis]->range.high, 1)) + lower);
  part.stores = substitute(box.stores, shift);
  return part;
}

/// Narrows `box` on one axis, and adds what that leaves out to `borders`.
void narrow(Box& box, int axis, Expr lower, Expr upper, std::vector<Box>& borders) {
  if (constant_of(lower) != 0) borders.push_back(part_of(box, axis, lower->arena->index(0), lower));
  if (upper != box.extents[axis]) borders.push_back(part_of(box, axis, upper, box.extents[axis]));
  box = part_of(box, axis, lower, upper);
}

bool loads_affinely(llvm::ArrayRef<Store> stores, int axis) {
  return llvm::all_of(nodes_under(roots_of(stores), Kind::Load),
                      [&](Expr load) { return stride_along(load[0], axis).has_value(); });
}

}  // namespace

std::optional<Trimmed> trim_to_vectors(const Box& box) {
  const int last = box.rank() - 1;
  const Expr extent = box.extents[last];
  const Store& store = box.stores[0];
  // Only the first axis may come out empty, since nothing divides by its extent.
  if (estimate(extent) < kThreads || (last > 0 && !constant_of(extent))) return std::nullopt;

  Arena& arena = *extent->arena;
  const int64_t per_vector = kVectorBytes / size_of(store.value->type);
  const bool is_steady =
      known_divisor(variable_part(store.offset) - arena.axis(last, extent->range.high)) % per_vector == 0;
  const int64_t head = is_steady ? floor_mod(-store.offset->number, per_vector) : 0;
  const Expr lower = minimum(arena.index(head), extent);
  const Expr length = quotient(extent - lower, kVectorBytes) * kVectorBytes;
  if (length == extent) return std::nullopt;

  // Where the axis is shorter than the head, the core is empty, and may as well start past it.
  Trimmed trimmed{part_of(box, last, arena.index(head), length + head)};
  if (head > 0) trimmed.borders.push_back(part_of(box, last, arena.index(0), lower));
  if (lower + length != extent) trimmed.borders.push_back(part_of(box, last, lower + length, extent));
  return trimmed;
}

std::optional<Trimmed> trim_to_piece(const Box& box) {
  const int last = box.rank() - 1;
  if (box.pieces.empty() || constant_of(box.extents[last]) || loads_affinely(box.stores, last))
    return std::nullopt;
  const Piece& piece = box.pieces[0];
  double share = 1;
  for (int axis = 0; axis < box.rank(); ++axis)
    share *= static_cast<double>(estimate(piece.upper[axis] - piece.lower[axis])) /
             static_cast<double>(estimate(box.extents[axis]));
  if (!is_true(piece.condition) || !loads_affinely(piece.stores, last) || share < kLeastCore)
    return std::nullopt;

  Trimmed trimmed{{box.extents, piece.stores}};
  Box rest{box.extents, box.stores};
  for (int axis = 0; axis < box.rank(); ++axis) {
    narrow(rest, axis, piece.lower[axis], piece.upper[axis], trimmed.borders);
    trimmed.core = part_of(trimmed.core, axis, piece.lower[axis], piece.upper[axis]);
  }
  return trimmed;
}

Box without_lone_bytes(const Nest& nest, Box box, std::set<int>& buffers) {
  for (Store& store : box.stores) {
    const DType type = store.value->type;
    if (store.kind != StoreKind::Add || size_of(type) != 1 || type == DType::Bool) continue;
    const Buffer& memory = nest.buffers[store.buffer];
    if (has_aligned_bounds(memory, 2)) continue;
    const Expr is_paired = both(non_negative(store.offset - ceil_div(memory.begin, 2) * 2),
                                less(store.offset, quotient(memory.end, 2) * 2));
    store.condition = both(store.condition, is_paired);
    buffers.insert(store.buffer);
  }
  return box;
}

}  // namespace tvjit::cuda
