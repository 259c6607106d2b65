#pragma once

#include <optional>
#include <vector>

#include "compiler/nest/nest.h"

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

/// The power of two, up to the buffer's own alignment, that divides the address of `offset` elements of
/// `type`.
int alignment_of(const Buffer& buffer, Expr offset, DType type);

/// How far an offset moves along each axis, near the point `middle`, with typical parameters. None is
/// negative.
Dims usual_steps(Expr offset, const Dims& middle);

/// The affine offset with those steps. Estimates use it in place of one that divides, clamps or gathers.
Expr course_of(Arena& arena, const Dims& steps, const Dims& extents);

}  // namespace tvjit
