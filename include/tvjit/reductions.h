#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "tvjit/tensor.h"

/// The reductions and products of Tensor as functions, and `einsum`.
namespace tvjit {

/// A sum of products in Einstein's notation, such as "bij,bj->bi", with NumPy's rules for `...` and for a
/// missing `->`. The operands are contracted from left to right.
TVJIT_API Tensor einsum(std::string_view subscripts, const std::vector<Tensor>& operands);

inline Tensor matmul(const Tensor& a, const Tensor& b) { return a.matmul(b); }
inline Tensor vecdot(const Tensor& a, const Tensor& b, int axis = -1) { return a.vecdot(b, axis); }
inline Tensor tensordot(const Tensor& a, const Tensor& b, int64_t count = 2) { return a.tensordot(b, count); }
inline Tensor tensordot(const Tensor& a, const Tensor& b, const Dims& a_axes, const Dims& b_axes) {
  return a.tensordot(b, a_axes, b_axes);
}

inline Tensor softmax(const Tensor& x, const ReducedAxes& axes = -1) { return x.softmax(axes); }
inline Tensor log_softmax(const Tensor& x, const ReducedAxes& axes = -1) { return x.log_softmax(axes); }

// `sum(x, {0, 2})` is `x.sum({0, 2})`.
#define TVJIT_REDUCTION(name)                                                                              \
  template <class... Rest>                                                                                 \
  Tensor name(const Tensor& x, const ReducedAxes& axes = {}, bool keepdims = false, const Rest&... rest) { \
    return x.name(axes, keepdims, rest...);                                                                \
  }
TVJIT_REDUCTION(sum)
TVJIT_REDUCTION(prod)
TVJIT_REDUCTION(min)
TVJIT_REDUCTION(max)
TVJIT_REDUCTION(argmin)
TVJIT_REDUCTION(argmax)
TVJIT_REDUCTION(any)
TVJIT_REDUCTION(all)
TVJIT_REDUCTION(count_nonzero)
TVJIT_REDUCTION(mean)
TVJIT_REDUCTION(var)
TVJIT_REDUCTION(std)
TVJIT_REDUCTION(logsumexp)
#undef TVJIT_REDUCTION

}  // namespace tvjit
