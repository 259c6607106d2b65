#pragma once

#include "compiler/kernel/builder.h"

namespace tvjit::ir {

/// A value with operators, for writing formulas. A plain number beside it takes its type.
struct Formula {
  Builder* builder;
  Value value;

  [[nodiscard]] DType type() const { return value->type.element; }
  [[nodiscard]] Formula with(Value other) const { return {builder, other}; }
  [[nodiscard]] Formula like(Formula other) const { return other; }
  [[nodiscard]] Formula like(std::integral auto number) const {
    return is_float(type()) ? like(static_cast<double>(number))
                            : with(builder->constant({type()}, static_cast<int64_t>(number)));
  }
  [[nodiscard]] Formula like(double number) const { return with(builder->real({type()}, number)); }

  [[nodiscard]] Formula apply(Code code) const { return with(builder->unary(code, value)); }
  [[nodiscard]] Formula apply(Code code, auto other) const {
    return with(builder->binary(code, value, like(other).value));
  }
  /// An intrinsic of the target's, with this value as its first operand.
  [[nodiscard]] Formula call(std::string_view callee, DType result, auto... others) const {
    return with(builder->intrinsic(callee, {result}, {value, like(others).value...}));
  }
  [[nodiscard]] Formula to(DType element) const { return with(builder->convert(value, element)); }
  [[nodiscard]] Formula bits_as(DType element) const {
    return with(builder->bitcast(value, value->type.with(element)));
  }
  /// This value, except where `condition` holds.
  [[nodiscard]] Formula unless(Formula condition, auto other) const {
    return with(builder->select(condition.value, like(other).value, value));
  }
  /// As `unless`, but `other()` is worked out only if some lane needs it. This value has all the lanes.
  [[nodiscard]] Formula branch(Formula condition, llvm::function_ref<Formula()> other) const {
    Value result = builder->variable(value);
    builder->when(builder->any(condition.value),
                  [&] { builder->write(result, unless(condition, other()).value); });
    return with(builder->read(result));
  }
  /// This value times `factor` plus `addend`, rounded once.
  [[nodiscard]] Formula fma(auto factor, auto addend) const {
    const Formula second = like(factor), third = like(addend);
    return with(builder->multiply_add(value, second.value, third.value));
  }

  Formula operator-() const { return apply(Code::Negate); }
  Formula operator!() const { return with(builder->negation(value)); }
  Formula operator+(auto other) const { return apply(Code::Add, other); }
  Formula operator-(auto other) const { return apply(Code::Subtract, other); }
  Formula operator*(auto other) const { return apply(Code::Multiply, other); }
  Formula operator/(auto other) const { return apply(Code::Divide, other); }
  Formula operator%(auto other) const { return apply(Code::Remainder, other); }
  Formula operator&(auto other) const { return apply(Code::And, other); }
  Formula operator|(auto other) const { return apply(Code::Or, other); }
  Formula operator^(auto other) const { return apply(Code::Xor, other); }
  Formula operator<<(auto other) const { return apply(Code::ShiftLeft, other); }
  Formula operator>>(auto other) const { return apply(Code::ShiftRight, other); }
  Formula operator<(auto other) const { return apply(Code::Less, other); }
  Formula operator<=(auto other) const { return apply(Code::LessEqual, other); }
  Formula operator>(auto other) const { return like(other) < *this; }
  Formula operator>=(auto other) const { return like(other) <= *this; }
  [[nodiscard]] Formula equals(auto other) const { return apply(Code::Equal, other); }
  [[nodiscard]] Formula differs(auto other) const { return apply(Code::NotEqual, other); }
  [[nodiscard]] Formula is_nan() const { return differs(*this); }
};

/// A float of any type as the F32 or F64 in which arithmetic on it is done. Other values stay as they are.
Formula widen(Formula value, DType type);
/// Rounds an F32 or F64 to the float type `type`. Other values stay as they are.
Formula narrow(Formula value, DType type);

}  // namespace tvjit::ir
