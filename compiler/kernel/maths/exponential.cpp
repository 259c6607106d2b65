// `exp`, and the functions that are made from it.
#include <cmath>
#include <numbers>
#include <optional>

#include "compiler/kernel/maths/parts.h"

namespace tvjit::ir::maths {
namespace {

/// (e^r - 1 - r) / r^2, for |r| <= 0.347.
Polynomial exp_tail() {
  return {{0.49999997, 0.16666546, 0.041667435, 0.008366277, 0.0013870725},
          {0.5000000000000006, 0.16666666666666638, 0.041666666666575536, 0.008333333333366028,
           0.0013888888931706382, 0.000198412697596143, 2.480150518781795e-05, 2.7557377458514826e-06,
           2.7626066443305654e-07, 2.506192015847155e-08}};
}

/// -log(1 - erf(a)) / a - 1, up to where `erf` rounds to 1.
Polynomial erf_exponent() {
  return {{0.12837921, 0.63661623, 0.10281739, -0.01933354, 0.00022703367, 0.001232863, -0.00037303072,
           3.9433893e-05},
          {0.1283791670955125,      0.6366197723676105,      0.10277260330009963,     -0.019128446963725787,
           -0.00020919522404615068, 0.0016962104925024532,   -0.0005901466608405621,  2.5954766076946876e-05,
           6.429095203124467e-05,   -2.9325055683826343e-05, 2.79774462683732e-06,    3.5628666594684766e-06,
           -2.4284135379487584e-06, 8.528816837027576e-07,   -1.7369582797665266e-07, 8.221028559180477e-09,
           7.826970299422175e-09,   -3.1633227064685493e-09, 6.828609847988875e-10,   -9.570532287800193e-11,
           8.74040570863208e-12,    -4.765161073194235e-13,  1.1825357065898273e-14}};
}

/// x = n * ln(2) + rest, where ln(2) is rounded to the type.
struct Reduction {
  Formula n, rest;
  Formula power_bits;  ///< Those of 2^(n + offset), which wrap around if the type does not hold that.

  /// What the rounding of ln(2) leaves out, for each unit of `n`.
  [[nodiscard]] double error() const { return is_single(n) ? 1.9046542e-09 : -2.3190468138462996e-17; }
  [[nodiscard]] Formula precise_rest() const { return n.fma(error(), rest); }
};

Reduction reduce(Formula x, int offset) {
  const Layout layout = layout_of(x);
  const double rounder = layout.rounder() + layout.bias + offset;
  const Formula rounded = x.fma(std::numbers::log2e, rounder), n = rounded - rounder;
  return {n, n.fma(-std::numbers::ln2, x), bits_of(rounded) << layout.fraction_bits};
}

/// `factor` times e^r. With a factor of 2, the greatest finite results need no power of two beyond the
/// type's.
Formula times_exp(double factor, Formula r) {
  std::vector<double> coefficients{factor, factor};
  const Polynomial tail = exp_tail();
  for (const double coefficient : tail.for_type_of(r)) coefficients.push_back(factor * coefficient);
  return evaluate(coefficients, r);
}

/// e^x - 1, where 2^n is a normal number.
Formula exp_minus_one(Formula x) {
  const Reduction reduced = reduce(x, 0);
  const Formula r = reduced.rest, power = reduced.power_bits.bits_as(x.type());
  const Formula of_rest = (evaluate(exp_tail(), r) * r).fma(r, r);
  return power.fma(of_rest, power - 1);
}

/// Many CPUs take a hundred cycles over a product that underflows. So for a negative argument, the result is
/// worked out 2^kLift times too large, and brought down by integer arithmetic.
constexpr int kLift = 64;

/// What lifting adds to the bits of a float: kLift in the exponent where `x` is negative, else 0.
Formula lift_for(Formula x) {
  const Layout layout = layout_of(x);
  const Formula lift = x.with(x.builder->constant({layout.bits}, int64_t{kLift} << layout.fraction_bits));
  return lift.like(0).unless(x < 0, lift);
}

/// As a float, `lift` is a power of two whose last place, doubled, is the lifted spacing of subnormals.
/// Adding it rounds a subnormal result, and that sum is the greater of the two for no other result.
Formula bring_down(Formula lifted, Formula lift) {
  const Formula rounded = lifted.fma(0.5, lift.bits_as(lifted.type()));
  return (bits_of(lifted.unless(lifted < rounded, rounded)) - lift).bits_as(lifted.type());
}

/// Past these bounds `exp` is 0 or infinite.
double underflow_of(Formula x) { return is_single(x) ? -104 : -746; }
Formula above_underflow(Formula x) { return at_least(x, underflow_of(x)); }
Formula below_overflow(Formula x) { return at_most(x, is_single(x) ? 89 : 710); }

/// Scaling rounds once, as lifting does, so the two give the same bits.
Formula exp_of_sum(Formula x, std::optional<Formula> low) {
  const bool scales = x.builder->can_scale();
  const Reduction reduced = reduce(below_overflow(scales ? x : above_underflow(x)), -1);
  const Formula r = low ? reduced.rest + reduced.n.fma(reduced.error(), *low) : reduced.precise_rest();
  if (scales) {
    const Formula of_rest = times_exp(1, r), is_wanted = !(x < underflow_of(x));
    return x.with(
        x.builder->intrinsic(kScale, r.value->type, {of_rest.value, reduced.n.value, is_wanted.value}));
  }
  const Formula lift = lift_for(x), power = (reduced.power_bits + lift).bits_as(x.type());
  return bring_down(times_exp(2, r) * power, lift);
}

}  // namespace

Formula exp(Formula x) { return exp_of_sum(x, std::nullopt); }
Formula exp_of_pair(Pair x) { return exp_of_sum(x.high, x.low); }

// With e = exp(-|x|), which cannot overflow, it is e / (1 + e) below zero and 1 / (1 + e) above.
Formula sigmoid(Formula x) {
  if (x.builder->can_scale()) {
    const Formula e = exp(-x.apply(Code::Abs)), sum = e + 1;
    return x.like(1).unless(x < 0, e) / sum;
  }
  const Reduction reduced = reduce(above_underflow(-x.apply(Code::Abs)), kLift - 1);
  const Formula power = reduced.power_bits.bits_as(x.type());
  const Formula lifted = times_exp(2, reduced.precise_rest()) * power;
  const Formula sum = lifted.fma(std::ldexp(1.0, -kLift), 1), lift = lift_for(x);
  return bring_down(x.like(1).unless(x < 0, lifted) / sum, lift);
}

// With m = exp(2|x|) - 1, it is m / (m + 2), in which nothing cancels.
Formula tanh(Formula x) {
  const Formula a = at_most(x.apply(Code::Abs), 20), m = exp_minus_one(a + a);
  return times_sign_of(x, m / (m + 2));
}

// It is 1 - exp(-g), where g is smooth enough for one polynomial over the whole range.
Formula erf(Formula x) {
  const Formula a = at_most(x.apply(Code::Abs), is_single(x) ? 4 : 6);
  const Formula g = evaluate(erf_exponent(), a).fma(a, a);
  return times_sign_of(x, exp_minus_one(-g).apply(Code::Abs));
}

}  // namespace tvjit::ir::maths
