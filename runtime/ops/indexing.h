#pragma once

#include <span>

#include "runtime/lazy/record.h"

namespace tvjit {

/// `source[:, ..., indices]`: index tensors, which broadcast together, for the axes from `axis` on.
struct Selection {
  Tensor source;
  int axis = 0;
  llvm::SmallVector<Tensor, 2> indices;

  [[nodiscard]] attribute::Indexing indexing(IndexMode mode, bool adds = false, bool unique = false) const {
    return {axis, static_cast<int>(indices.size()), mode, adds, unique};
  }
};

/// Applies the integers, slices and new axes, and brings the axes that tensors index together where NumPy
/// puts them.
Selection select(const Tensor& x, std::span<const Subscript> subscripts);

Tensor record_gather(const Selection& selection, IndexMode mode, const Scalar& fill = {});
Tensor record_put(const Selection& selection, const Operand& values, PutMode mode, bool adds, bool unique);

/// `values` as `type`, with a shape that broadcasts to `shape`. Leading axes of extent 1 may be in excess.
Tensor fitted(const char* operation, const Operand& values, DType type, const Dims& shape);

}  // namespace tvjit
