// `sin` and `cos`.
#include <array>
#include <bit>
#include <cmath>
#include <numbers>

#include "compiler/kernel/maths/parts.h"

namespace tvjit::ir::maths {
namespace {

/// The binary digits of 2 / pi after the point, as far as the greatest F64 needs them.
constexpr std::array<uint64_t, 19> kTwoOverPi{
    0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561, 0xb7246e3a424dd2e0,
    0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4,
    0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d,
    0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab};

/// pi / 2 as a sum of three numbers of the type of `x`.
std::array<double, 3> half_pi(Formula x) {
  if (is_single(x)) return {1.5707964, -4.371139e-08, -1.7151245e-15};
  return {1.5707963267948966, 6.123233995736766e-17, -1.4973849048591698e-33};
}

/// a = quadrant * pi / 2 + rest, where only the two low bits of the quadrant count.
struct Angle {
  Formula quadrant, rest;
};

/// Cody and Waite's reduction, which serves up to `huge_angle`.
Angle reduce(Formula a) {
  const double rounder = layout_of(a).rounder();
  const Formula rounded = a.fma(2 * std::numbers::inv_pi, rounder), n = rounded - rounder;
  Formula rest = a;
  for (const double part : half_pi(a)) rest = n.fma(-part, rest);
  return {bits_of(rounded), rest};
}

double huge_angle(Formula a) { return is_single(a) ? 0x1p17 : 0x1p40; }

/// Three words of the digits of 2 / pi from the bit `first` on, counting a word of zeros before the point.
std::array<Formula, 3> digits_from(Formula first, int width) {
  std::vector words{first.like(0)};
  for (int k = 0; k < (width == 32 ? 7 : 19); ++k)
    words.push_back(first.like(width == 32 ? kTwoOverPi[k / 2] >> (k % 2 == 0 ? 32 : 0) : kTwoOverPi[k]));
  // A kernel has no tables, so each bit of `first` moves the words along or leaves them.
  for (size_t step = std::bit_floor(words.size() - 4); step > 0; step /= 2) {
    const Formula moves = (first & (step * width)).differs(0);
    for (size_t k = 0; k < step + 3 && k + step < words.size(); ++k)
      words[k] = words[k].unless(moves, words[k + step]);
  }
  const Formula left = first & (width - 1), right = left ^ (width - 1);
  const auto joined = [&](int k) {
    const Formula upper = words[k] << left;
    return upper | (words[k + 1] >> 1 >> right);
  };
  return {joined(0), joined(1), joined(2)};
}

/// Payne and Hanek's reduction: the mantissa, as an integer, times just those digits of 2 / pi that neither
/// give whole turns nor are too small to matter.
Angle reduce_huge(Formula a) {
  const Layout layout = layout_of(a);
  const int width = layout.width, point = width - 2;
  const Formula bits = bits_of(a), mantissa = (bits & layout.fraction()) | (layout.fraction() + 1);
  const auto digits =
      digits_from((bits >> layout.fraction_bits) - (layout.bias + layout.fraction_bits - point), width);

  // The two upper words of the product have two bits before the point.
  const Formula carried = mantissa.apply(Code::MultiplyHigh, digits[2]), low = mantissa * digits[1] + carried;
  Formula high = mantissa.apply(Code::MultiplyHigh, digits[1]);
  high = high + mantissa * digits[0];
  high = high + (low < carried).to(layout.bits);
  // Both words become signed, so that a small negative rest does not cancel.
  high = high + (low >> (width - 1));
  const Formula quadrant = (high + (uint64_t{1} << (point - 1))) >> point;
  const Formula upper = (high - (quadrant << point)).bits_as(layout.signed_bits).to(a.type());
  const Formula lower = low.bits_as(layout.signed_bits).to(a.type());

  const double unit = std::ldexp(half_pi(a)[0], -point), unit_low = std::ldexp(half_pi(a)[1], -point);
  return {quadrant, upper.fma(unit, upper.fma(unit_low, lower * std::ldexp(unit, -width)))};
}

Angle angle_of(Formula a) {
  Builder& builder = *a.builder;
  const Angle usual = reduce(a);
  const Formula is_finite = a < kInfinity, is_huge = is_finite & (a > huge_angle(a));
  Value quadrant = builder.variable(usual.quadrant.value), rest = builder.variable(usual.rest.value);
  builder.when(builder.any(is_huge.value), [&] {
    const Angle huge = reduce_huge(a);
    builder.write(quadrant, usual.quadrant.unless(is_huge, huge.quadrant).value);
    builder.write(rest, usual.rest.unless(is_huge, huge.rest).value);
  });
  return {a.with(builder.read(quadrant)), a.with(builder.read(rest))};
}

Formula sine(Angle angle) {
  // (sin(r) / r - 1) / r^2 and cos(r), in r^2, for |r| a little over pi / 4
  const Polynomial sine_tail{{-0.16666654, 0.008332101, -0.00019506698},
                             {-0.1666666666666663, 0.00833333333332184, -0.0001984126982935854,
                              2.7557313538522603e-06, -2.5050734391294214e-08, 1.5895433447411042e-10}};
  const Polynomial cosine{{1, -0.5, 0.041666646, -0.0013887291, 2.4428762e-05},
                          {1, -0.5, 0.041666666666666595, -0.0013888888888873316, 2.480158728897439e-05,
                           -2.7557314206533466e-07, 2.087570369553701e-09, -1.1358649464883032e-11}};
  // The addend is too small to show, and keeps the square from underflowing, which is slow.
  const Formula r = angle.rest, z = r.fma(r, 0x1p-80);
  const Formula if_even = (evaluate(sine_tail, z) * z).fma(r, r), if_odd = evaluate(cosine, z);
  const Formula magnitude = if_even.unless((angle.quadrant & 1).differs(0), if_odd);
  return times_sign_of((angle.quadrant << (layout_of(r).width - 2)).bits_as(r.type()), magnitude);
}

}  // namespace

Formula sin(Formula x) { return times_sign_of(x, sine(angle_of(x.apply(Code::Abs)))); }

Formula cos(Formula x) {
  const Angle angle = angle_of(x.apply(Code::Abs));
  return sine({angle.quadrant + 1, angle.rest});
}

}  // namespace tvjit::ir::maths
