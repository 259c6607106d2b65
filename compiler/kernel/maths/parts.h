#pragma once

#include <limits>

#include "compiler/kernel/maths/maths.h"

/// What the maths functions are made of.
namespace tvjit::ir::maths {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

/// The fields of a float.
struct Layout {
  DType bits, signed_bits;
  int width, fraction_bits, bias;

  [[nodiscard]] uint64_t sign() const { return uint64_t{1} << (width - 1); }
  [[nodiscard]] uint64_t fraction() const { return (uint64_t{1} << fraction_bits) - 1; }
  /// Adding this rounds a small number to an integer, and leaves that in the low bits.
  [[nodiscard]] double rounder() const { return 1.5 * static_cast<double>(fraction() + 1); }
};

inline bool is_single(Formula x) { return x.type() == DType::F32; }

inline Layout layout_of(Formula x) {
  return is_single(x) ? Layout{DType::U32, DType::I32, 32, 23, 127}
                      : Layout{DType::U64, DType::I64, 64, 52, 1023};
}

inline Formula bits_of(Formula x) { return x.bits_as(layout_of(x).bits); }

/// NaN stays NaN in these two, which are one instruction on most targets.
inline Formula at_least(Formula x, double bound) { return x.unless(x < bound, bound); }
inline Formula at_most(Formula x, double bound) { return x.unless(x > bound, bound); }

/// `x`, negated where `source` has its sign bit set.
inline Formula times_sign_of(Formula source, Formula x) {
  const Formula sign = bits_of(source) & layout_of(source).sign();
  return (bits_of(x) ^ sign).bits_as(x.type());
}

/// The coefficients of a polynomial for each type, from the constant term up.
struct Polynomial {
  std::vector<double> f32, f64;

  [[nodiscard]] const std::vector<double>& for_type_of(Formula x) const { return is_single(x) ? f32 : f64; }
};

inline Formula evaluate(llvm::ArrayRef<double> coefficients, Formula x) {
  Formula total = x.like(coefficients.back());
  for (const double coefficient : llvm::reverse(coefficients.drop_back())) total = total.fma(x, coefficient);
  return total;
}
inline Formula evaluate(const Polynomial& polynomial, Formula x) {
  return evaluate(polynomial.for_type_of(x), x);
}

/// A number with about twice the bits of its type: `high + low`.
struct Pair {
  Formula high, low;
};

/// Of a positive, finite number.
Pair precise_log(Formula x);
Formula exp_of_pair(Pair x);

}  // namespace tvjit::ir::maths
