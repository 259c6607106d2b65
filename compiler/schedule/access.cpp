#include "compiler/schedule/access.h"

#include <bit>
#include <numeric>

namespace tvjit {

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

llvm::SmallVector<int, 8> axes_by_stride(const Access& access) {
  llvm::SmallVector<std::pair<int64_t, int>, 8> steps;
  for (int axis = static_cast<int>(access.strides.size()) - 1; axis >= 0; --axis)
    if (const std::optional<Expr> stride = access.strides[axis]; stride && constant_of(*stride) != 0)
      steps.emplace_back(std::abs(estimate(*stride)), axis);
  llvm::stable_sort(steps, llvm::less_first());
  return llvm::to_vector<8>(llvm::make_second_range(steps));
}

llvm::SmallVector<int, 8> contiguous_axes(const Access& access, llvm::ArrayRef<Expr> extents) {
  llvm::SmallVector<int, 8> run;
  Expr length = access.offset->arena->index(1);
  for (int axis : axes_by_stride(access)) {
    if (access.strides[axis] != length && access.strides[axis] != -length) continue;
    run.push_back(axis);
    length = length * extents[axis];
  }
  return run;
}

int alignment_of(const Buffer& buffer, Expr offset, DType type) {
  const int64_t elements = std::gcd<int64_t>(known_divisor(offset), buffer.alignment);
  return std::min(static_cast<int>(elements) * size_of(type), buffer.alignment);
}

void grow_tile(Dims& tile, const Access& access, llvm::ArrayRef<Expr> extents, int64_t bytes) {
  int64_t wanted = ceil_div(bytes, size_of(access.type));
  for (int axis : axes_by_stride(access)) {
    if (wanted <= 1) return;
    const auto part = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(wanted)));
    // An extent just past the wanted size is taken whole, since a second tile would be nearly empty.
    const std::optional<int64_t> extent = constant_of(extents[axis]);
    tile[axis] = std::max(tile[axis], extent && *extent < part + part / 2 ? *extent : part);
    if (tile[axis] != extent) return;
    wanted = ceil_div(wanted, tile[axis]);
  }
}

}  // namespace tvjit
