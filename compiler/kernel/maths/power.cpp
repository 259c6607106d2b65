// `pow`: a root and products for a small exponent, and exp(y log(x)) for any other.
#include "compiler/kernel/maths/parts.h"

namespace tvjit::ir::maths {
namespace {

Formula is_whole(Formula y) { return y.equals(y.apply(Code::RoundEven)); }

Formula is_small(Formula y) {
  const Formula is_whole_or_half = is_whole(y + y), is_above = y >= kLeastSmallPower;
  const Formula is_below = y <= kGreatestSmallPower;
  return is_whole_or_half & is_above & is_below;
}

/// `total` times `base`, once for each whole unit in a small, positive `y`.
Formula times_power(Formula total, Formula base, Formula y) {
  for (int k = 1; k <= kGreatestSmallPower; ++k) total = total * base.like(1).unless(y >= k, base);
  return total;
}

/// `small_power` in runtime/ops/elementwise.cpp records the same steps for an exponent that it knows. `one`
/// has the lanes of the result.
Formula small_power(Formula x, Formula y, Formula one) {
  const Formula is_half = !is_whole(y);
  // A half power takes no notice of the sign of a zero or an infinity.
  const Formula base = x.branch(is_half, [&] {
    const Formula is_least = x.equals(-kInfinity);
    return (x + 0).unless(is_least, kInfinity);
  });
  Formula total = one.branch(is_half, [&] {
    const Formula root = base.apply(Code::Sqrt);
    return root.branch(y < 0, [&] { return one / root; });
  });
  total = times_power(total, base, y);
  for (int k = -1; k >= kLeastSmallPower; --k) total = total.branch(y <= k, [&] { return total / base; });
  return total;
}

/// |x|^y. Where that is near the end of the range, the last bit of y log(x) is worth hundreds of the
/// result's, so it is kept as a pair.
Formula power_of_magnitude(Formula x, Formula y) {
  const Formula a = x.apply(Code::Abs);
  Pair logarithm = precise_log(a);
  logarithm.high = a.unless(a < kInfinity, logarithm.high);
  logarithm.high = logarithm.high.unless(a.equals(0), -kInfinity);
  const Formula high = y * logarithm.high, low = y.fma(logarithm.low, y.fma(logarithm.high, -high));
  // Far out of range, the low part may be large or NaN.
  return exp_of_pair({high, x.like(0).unless(high.apply(Code::Abs) < 1000, low)});
}

Formula any_power(Formula x, Formula y) {
  const Formula whole = is_whole(y), is_odd = whole & !is_whole(y * 0.5);
  Formula result = power_of_magnitude(x, y);
  result = result.unless(is_odd, times_sign_of(x, result));

  const Formula is_negative = x < 0, is_negative_number = is_negative & x.differs(-kInfinity);
  result = result.unless(is_negative_number & !whole, kNan);
  const Formula is_one = x.equals(1), is_minus_one = x.equals(-1);
  return result.unless(is_one | (is_minus_one & y.apply(Code::Abs).equals(kInfinity)), 1);
}

}  // namespace

Formula pow(Formula x, Formula y) {
  Builder& builder = *x.builder;
  const int lanes = std::max(x.value->type.lanes, y.value->type.lanes);
  x = x.with(builder.splat(x.value, lanes));
  const Formula one = x.with(builder.real(x.value->type, 1));

  const Formula small = is_small(y), whole = is_whole(y), is_natural = whole & (y >= 0);
  const Formula only_multiplies = small & is_natural;

  // The usual exponents take the fewest branches.
  const Formula product = one.branch(only_multiplies, [&] { return times_power(one, x, y); });
  return product.branch(!only_multiplies, [&] {
    const Formula if_small = one.branch(small, [&] { return small_power(x, y, one); });
    return if_small.branch(!small, [&] { return any_power(x, y); });
  });
}

}  // namespace tvjit::ir::maths
