#pragma once

#include "tvjit/tensor.h"

namespace tvjit {

/// The type in which elements of `type` are folded: `f32` for the 16-bit floats.
constexpr DType widened(DType type) { return is_float(type) && size_of(type) == 2 ? DType::F32 : type; }

/// Some axes of a shape, checked, and what every reduction does with them.
class Reduction {
 public:
  Reduction(const char* operation, Dims shape, const ReducedAxes& axes);

  /// How many elements go into each result.
  [[nodiscard]] int64_t count() const { return count_; }
  /// Throws ValueError if that is none, for an operation that has no identity.
  void require_elements() const;

  /// Combines the elements of `x` with Add, Multiply, Minimum or Maximum, and leaves the axes with extent 1,
  /// so that the result broadcasts straight back. `x` has the shape, and a type that `widened` leaves alone.
  [[nodiscard]] Tensor fold(Op op, const Tensor& x) const;
  /// Each element's place in the row-major flattening of the axes. It broadcasts to the shape.
  [[nodiscard]] Tensor positions(DType type) const;
  /// What the user gets for `folded`: a value of `type`, without the axes unless they are to be kept.
  [[nodiscard]] Tensor finish(const Tensor& folded, DType type, bool keepdims) const;

 private:
  [[nodiscard]] Tensor identities(Op op, const Tensor& x) const;

  const char* operation_;
  Dims shape_;
  Dims axes_;  ///< In rising order.
  int64_t count_ = 1;
};

}  // namespace tvjit
