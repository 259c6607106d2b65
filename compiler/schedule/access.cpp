#include "compiler/schedule/access.h"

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

int alignment_of(const Buffer& buffer, Expr offset, DType type) {
  const int64_t elements = std::gcd<int64_t>(known_divisor(offset), buffer.alignment);
  return std::min(static_cast<int>(elements) * size_of(type), buffer.alignment);
}

}  // namespace tvjit
