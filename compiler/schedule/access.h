#pragma once

#include <optional>
#include <vector>

#include "compiler/fuse/nest.h"

/// How the points of a box walk through memory: the analysis that the schedules of all targets share.
namespace tvjit {

/// One load or store.
struct Access {
  Expr load;  ///< Null for a store.
  int buffer;
  DType type;
  Expr offset;
  Expr condition;
  /// For each axis, the uniform step in elements, or nothing where the step varies.
  llvm::SmallVector<std::optional<Expr>, 8> strides;

  [[nodiscard]] bool is_store() const { return !load; }
  /// The step along `axis` if it is a constant.
  [[nodiscard]] std::optional<int64_t> constant_stride(int axis) const {
    return strides[axis] ? constant_of(*strides[axis]) : std::nullopt;
  }
};

/// The stores that have a buffer, then each distinct load, those that indices need coming first.
std::vector<Access> accesses_of(llvm::ArrayRef<Store> stores, int rank);

/// The axes along which an access moves, by increasing size of step. Those with varying steps are left out.
llvm::SmallVector<int, 8> axes_by_stride(const Access& access);

/// The axes that together walk one unbroken run of memory, in either direction, fastest first. It holds for
/// all values of the parameters.
llvm::SmallVector<int, 8> contiguous_axes(const Access& access, llvm::ArrayRef<Expr> extents);

/// The power of two, up to the buffer's own alignment, that divides the address of `offset` elements of
/// `type`.
int alignment_of(const Buffer& buffer, Expr offset, DType type);

/// Grows `tile`, which has a size for each axis, along the fastest axes of `access` until that covers about
/// `bytes` of neighbouring memory. An axis is taken whole, or else in a power of two.
void grow_tile(Dims& tile, const Access& access, llvm::ArrayRef<Expr> extents, int64_t bytes);

}  // namespace tvjit
