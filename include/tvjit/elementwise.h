#pragma once

#include <array>
#include <concepts>
#include <optional>
#include <span>

#include "tvjit/tensor.h"

namespace tvjit {

/// Records one elementwise operation, with NumPy's broadcasting and type promotion.
TVJIT_API Tensor apply(Op op, std::span<const Operand> operands);

/// The type in which NumPy would add an `a` to a `b`.
TVJIT_API DType promote(DType a, DType b);

/// `minimum(maximum(x, low), high)`. A bound does not bind if it is missing, or is an integer that the
/// type of `x` cannot hold.
TVJIT_API Tensor clip(const Operand& x, const std::optional<Operand>& low,
                      const std::optional<Operand>& high);

/// Tensors and numbers, with a tensor among them.
template <class... T>
concept TensorOperands =
    (std::convertible_to<T, Operand> && ...) &&
    ((std::same_as<std::decay_t<T>, Tensor> || std::same_as<std::decay_t<T>, Operand>) || ...);

// These let go of temporaries at once, since a write must see to every live value that reads its destination.
// One function for each row of the table in "tvjit/op.h": `sqrt(x)`, `floor_divide(x, 2)`, `where(c, x, 0)`.
#define TVJIT_ROW(enumerator, name, symbol, arity, ...)                                     \
  template <class... T>                                                                     \
    requires(sizeof...(T) == (arity) && TensorOperands<T...>)                               \
  Tensor name(T&&... operands) {                                                            \
    return tvjit::apply(Op::enumerator, std::array{Operand(std::forward<T>(operands))...}); \
  }
TVJIT_ELEMENTWISE_OPS(TVJIT_ROW)
#undef TVJIT_ROW

#define TVJIT_OPERATOR(symbol, name)                            \
  template <class A, class B>                                   \
    requires TensorOperands<A, B>                               \
  Tensor operator symbol(A&& a, B&& b) {                        \
    return tvjit::name(std::forward<A>(a), std::forward<B>(b)); \
  }
TVJIT_OPERATOR(+, add)
TVJIT_OPERATOR(-, subtract)
TVJIT_OPERATOR(*, multiply)
TVJIT_OPERATOR(/, divide)
TVJIT_OPERATOR(%, remainder)
TVJIT_OPERATOR(&, bitwise_and)
TVJIT_OPERATOR(|, bitwise_or)
TVJIT_OPERATOR(^, bitwise_xor)
TVJIT_OPERATOR(<<, bitwise_left_shift)
TVJIT_OPERATOR(>>, bitwise_right_shift)
TVJIT_OPERATOR(<, less)
TVJIT_OPERATOR(<=, less_equal)
TVJIT_OPERATOR(>, greater)
TVJIT_OPERATOR(>=, greater_equal)
TVJIT_OPERATOR(==, equal)
TVJIT_OPERATOR(!=, not_equal)
#undef TVJIT_OPERATOR

inline Tensor operator-(const Tensor& x) { return negative(x); }
inline Tensor operator~(const Tensor& x) { return bitwise_invert(x); }

/// Writes `op(x, y)` into `x`. As in NumPy, a result of a higher kind than `x` is a TypeError.
TVJIT_API void update(const Tensor& x, Op op, const Operand& y);
inline void operator+=(const Tensor& x, const Operand& y) { update(x, Op::Add, y); }
inline void operator-=(const Tensor& x, const Operand& y) { update(x, Op::Subtract, y); }
inline void operator*=(const Tensor& x, const Operand& y) { update(x, Op::Multiply, y); }
inline void operator/=(const Tensor& x, const Operand& y) { update(x, Op::Divide, y); }

}  // namespace tvjit
