#pragma once

#include <bit>
#include <cmath>
#include <limits>
#include <random>
#include <vector>

#include "tvjit/elementwise.h"

/// Arguments for the maths functions, which are the same on every machine.
namespace tvjit {

inline constexpr std::array kUnaryMaths{Op::Exp, Op::Log, Op::Tanh,    Op::Sin,
                                        Op::Cos, Op::Erf, Op::Sigmoid, Op::Rsqrt};

template <class T>
using BitsOf = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;

/// With one NaN for all.
template <class T>
std::vector<BitsOf<T>> bits_of_floats(const Tensor& tensor) {
  std::vector<BitsOf<T>> bits;
  for (const T value : tensor.to_vector<T>())
    bits.push_back(std::bit_cast<BitsOf<T>>(std::isnan(value) ? std::numeric_limits<T>::quiet_NaN() : value));
  return bits;
}

/// The special cases of C99, and the numbers at which a formula changes, in both signs.
template <class T>
std::vector<T> special_values() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> sizes{
      Limits::quiet_NaN(),   Limits::infinity(),       Limits::max(), Limits::min(), Limits::denorm_min(),
      1 + Limits::epsilon(), 1 - Limits::epsilon() / 2};
  for (int halves = 0; halves <= 12; ++halves) sizes.push_back(static_cast<T>(halves) / 2);
  for (const double size :
       {0.3, 20.0, 87.33655, 88.72283, 88.72284, 103.9, 104.0, 708.3964185322641, 709.782712893384,
        709.7827128933841, 745.1, 746.0, 0x1p17, 0x1p24 - 1, 0x1p40, 0x1p53 - 1})
    sizes.push_back(static_cast<T>(size));
  // Of all doubles, this is the nearest to a multiple of pi / 2.
  if constexpr (sizeof(T) == 8) sizes.push_back(std::ldexp(6381956970095103.0, 797));
  std::vector<T> values;
  for (const T size : sizes) values.insert(values.end(), {size, -size});
  return values;
}

template <class T>
class Sampler {
 public:
  T any_bits() { return std::bit_cast<T>(static_cast<BitsOf<T>>(random_())); }
  /// Spread evenly between -2^scale and 2^scale.
  T within(int scale) { return std::ldexp(static_cast<T>(static_cast<int64_t>(random_())), scale - 63); }
  /// The same, for a scale from `least` to `most`.
  T within(int least, int most) { return within(least + static_cast<int>(random_() % (most - least + 1))); }

 private:
  std::mt19937_64 random_{1};  // NOLINT(bugprone-random-generator-seed): a test must repeat
};

/// Neighbours differ in kind, so that each vector mixes the usual path with the rare ones.
template <class T>
std::vector<T> unary_samples(int rounds) {
  std::vector<T> values = special_values<T>();
  Sampler<T> sampler;
  for (int round = 0; round < rounds; ++round) {
    const double quarter_turns = std::round(sampler.within(1, 50));
    values.insert(values.end(), {sampler.any_bits(), sampler.within(-6, 3), sampler.within(3, 10),
                                 1 + sampler.within(-12, 0), sampler.within(10, 45),
                                 static_cast<T>(quarter_turns * 1.5707963267948966),
                                 sampler.within(std::numeric_limits<T>::min_exponent + 2)});
  }
  return values;
}

template <class T>
struct Powers {
  std::vector<T> bases, exponents;
};

template <class T>
Powers<T> power_samples(int rounds) {
  Powers<T> powers;
  const auto add = [&](T base, T exponent) {
    powers.bases.push_back(base);
    powers.exponents.push_back(exponent);
  };
  for (const T base : special_values<T>())
    for (const T exponent : special_values<T>()) add(base, exponent);
  Sampler<T> sampler;
  const int range = sizeof(T) == 4 ? 7 : 10;
  for (int round = 0; round < rounds; ++round) {
    const T any = sampler.any_bits(), usual = sampler.within(-2, 4), near_one = 1 + sampler.within(-20, -1);
    add(any, sampler.within(-3, 2));
    add(any, std::round(sampler.within(3)) / 2);
    add(usual, std::round(sampler.within(3, 6)) / 2);
    add(std::abs(usual), sampler.within(0, range));
    // Results near the ends of the range magnify the logarithm's error the most.
    add(near_one, sampler.within(range) / (near_one - 1));
    const T in_one_binade = 1 + sampler.within(-1);
    add(in_one_binade, sampler.within(range + 1));
  }
  return powers;
}

inline Tensor apply_to(Op op, const Tensor& x) { return tvjit::apply(op, std::array{Operand(x)}); }

}  // namespace tvjit
