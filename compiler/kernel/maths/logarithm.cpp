// `log`, and the more precise one that `pow` needs.
#include <array>
#include <cmath>
#include <numbers>

#include "compiler/kernel/maths/parts.h"

namespace tvjit::ir::maths {
namespace {

/// x = 2^exponent * mantissa, with the mantissa between the roots of 1/2 and of 2.
struct Split {
  Formula exponent, mantissa;
};

Split split(Formula x) {
  const Layout layout = layout_of(x);
  const Formula is_subnormal = x < std::ldexp(1.0, 1 - layout.bias);
  const Formula bits = bits_of(x.unless(is_subnormal, x * std::ldexp(1.0, layout.fraction_bits)));
  const Formula above = bits - bits_of(x.like(std::numbers::sqrt2 / 2));
  const Formula whole = above.bits_as(layout.signed_bits) >> layout.fraction_bits;
  const Formula exponent = whole.to(DType::I32).to(x.type());
  return {exponent.unless(is_subnormal, exponent - layout.fraction_bits),
          (bits - (above & ~layout.fraction())).bits_as(x.type())};
}

Formula log_of_single(Split x) {
  // (log(1 + f) - f) / f^2
  constexpr std::array kTail{-0.49999988, 0.33333325, -0.2500161, 0.20002013, -0.1660843,
                             0.14180596,  -0.132475,  0.12914729, -0.0762317};
  const Formula f = x.mantissa - 1;
  return x.exponent.fma(std::numbers::ln2, (evaluate(kTail, f) * f).fma(f, f));
}

/// A polynomial in f would need twenty terms. With s = f / (2 + f), log(1 + f) is 2 atanh(s), and 2s is f -
/// sf.
Formula log_of_double(Split x) {
  // (2 atanh(s) - 2s) / s^3, in s^2
  constexpr std::array kTail{0.6666666666666734,  0.3999999999941655,  0.28571428742062244,
                             0.22222198600378454, 0.18183563146540938, 0.15314076108448338,
                             0.14795731394127323};
  const Formula f = x.mantissa - 1, s = f / (f + 2), z = s * s;
  const Formula beyond_ln2 = x.exponent * 2.3190468138462996e-17, negated = -f;
  const Formula tail = evaluate(kTail, z).fma(z, negated).fma(s, beyond_ln2);
  return x.exponent.fma(std::numbers::ln2, f + tail);
}

/// Exact, if `a` is zero or the greater in magnitude.
Pair exact_sum(Formula a, Formula b) {
  const Formula sum = a + b;
  return {sum, b - (sum - a)};
}

Pair product(Pair a, Formula b) {
  const Formula high = a.high * b;
  return {high, a.low.fma(b, a.high.fma(b, -high))};
}

/// 2 (m - 1) / (m + 1)
Pair twice_ratio(Formula m) {
  const Pair divisor = exact_sum(m.like(1), m);
  const Formula dividend = m.fma(2, -2), inverse = m.like(1) / divisor.high;
  const Formula high = dividend * inverse, negated = -high;
  return {high, negated.fma(divisor.low, negated.fma(divisor.high, dividend)) * inverse};
}

/// 2 atanh(u / 2) - u, which is u^3 (1/12 + ...).
Pair atanh_tail(Formula u) {
  // What follows the 1/12, over u^2, in u^2
  const Polynomial rest{
      {0.012500048, 0.002230242, 0.00045740997},
      {0.012500000000000705, 0.00223214285703903, 0.0004340277835922519, 8.877824397948563e-05,
       1.8782662767855643e-05, 4.045659642482585e-06, 1.0068001651122159e-06}};
  const Formula z = u * u, twelfth = u.like(1.0 / 12), p = evaluate(rest, z);
  const Formula factor = p.fma(z, twelfth);
  const Formula factor_low =
      p.fma(z, twelfth - factor) + (is_single(u) ? -2.483527e-09 : 4.625929269271485e-18);
  const Pair cube = product({z, u.fma(u, -z)}, u), tail = product(cube, factor);
  return {tail.high, cube.high.fma(factor_low, tail.low)};
}

}  // namespace

Formula log(Formula x) {
  Formula result = is_single(x) ? log_of_single(split(x)) : log_of_double(split(x));
  result = x.unless(x < kInfinity, result);
  result = result.unless(x < 0, kNan);
  return result.unless(x.equals(0), -kInfinity);
}

// The logarithm of the mantissa is 2 atanh(u / 2), for u = 2 (m - 1) / (m + 1).
Pair precise_log(Formula x) {
  const auto [exponent, mantissa] = split(x);
  const Pair u = twice_ratio(mantissa), tail = atanh_tail(u.high);
  // So few bits of ln(2) that its product with any exponent is exact, and the rest of it.
  const double ln2_high = is_single(x) ? 0x1.62e4p-1 : 0x1.62e42fefa38p-1;
  const double ln2_low = is_single(x) ? 1.4286068203094173e-06 : 5.497923018708371e-14;
  const Pair first = exact_sum(exponent * ln2_high, u.high), second = exact_sum(first.high, tail.high);
  const Formula slope = evaluate(std::array{1.0, 1.0 / 4, 1.0 / 16}, u.high * u.high);
  const Formula low = u.low.fma(slope, first.low + second.low + tail.low);
  return {second.high, exponent.fma(ln2_low, low)};
}

}  // namespace tvjit::ir::maths
