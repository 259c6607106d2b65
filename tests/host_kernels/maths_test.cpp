// The maths functions against the C library's, in a wider type.
#include <iostream>

#include <gmock/gmock.h>

#include "tests/maths_samples.h"
#include "tvjit/function.h"

namespace tvjit {
namespace {

template <class Wide>
Wide exact(Op op, Wide x) {
  switch (op) {
    case Op::Exp: return std::exp(x);
    case Op::Log: return std::log(x);
    case Op::Tanh: return std::tanh(x);
    case Op::Sin: return std::sin(x);
    case Op::Cos: return std::cos(x);
    case Op::Erf: return std::erf(x);
    case Op::Sigmoid: return 1 / (1 + std::exp(-x));
    default: return 1 / std::sqrt(x);
  }
}

double allowed_ulp(Op op) { return op == Op::Exp || op == Op::Log ? 2 : 4; }

/// In units of the last place of `exact`. A wrong sign, NaN, infinity or exact zero is infinitely wrong.
template <class T, class Wide>
double error_of(T result, Wide exact) {
  using Limits = std::numeric_limits<T>;
  if (std::isnan(result) || std::isnan(exact)) return std::isnan(result) && std::isnan(exact) ? 0 : HUGE_VAL;
  if (std::signbit(result) != std::signbit(exact)) return HUGE_VAL;
  if (std::isinf(result) || std::isinf(static_cast<T>(exact)) || exact == 0)
    return result == static_cast<T>(exact) ? 0 : HUGE_VAL;
  T rounded = std::abs(static_cast<T>(exact));
  if (rounded > std::abs(exact)) rounded = std::bit_cast<T>(std::bit_cast<BitsOf<T>>(rounded) - 1);
  const auto exponent_field = std::bit_cast<BitsOf<T>>(Limits::infinity());
  const Wide binade =
      std::max(std::bit_cast<T>(std::bit_cast<BitsOf<T>>(rounded) & exponent_field), Limits::min());
  return static_cast<double>(std::abs(result - exact) / (binade * Limits::epsilon()));
}

class LargestError {
 public:
  void note(double ulp, double x, double y = 0) {
    if (ulp > ulp_) std::tie(ulp_, x_, y_) = std::tuple(ulp, x, y);
  }

  void report(Op op, DType type) const {
    std::cout << info_of(op).name << " of " << name_of(type) << ": " << ulp_ << " ulp at " << std::hexfloat
              << x_;
    if (op == Op::Pow) std::cout << ", " << y_;
    std::cout << std::defaultfloat << '\n' << std::flush;
    EXPECT_LE(ulp_, allowed_ulp(op)) << info_of(op).name;
  }

 private:
  double ulp_ = 0, x_ = 0, y_ = 0;
};

template <class T>
void check_samples(int rounds) {
  const std::vector<T> values = unary_samples<T>(rounds);
  const Tensor x = Tensor::from(values);
  for (const Op op : kUnaryMaths) {
    const std::vector<T> results = apply_to(op, x).template to_vector<T>();
    LargestError largest;
    for (size_t k = 0; k < values.size(); ++k)
      largest.note(error_of(results[k], exact<long double>(op, values[k])), values[k]);
    largest.report(op, x.dtype());
  }

  const auto [bases, exponents] = power_samples<T>(rounds);
  const std::vector<T> results = pow(Tensor::from(bases), Tensor::from(exponents)).template to_vector<T>();
  LargestError largest;
  for (size_t k = 0; k < bases.size(); ++k) {
    // The C library tells a signalling NaN from a quiet one, but widening has made it quiet.
    const long double base = bases[k], exponent = exponents[k];
    largest.note(error_of(results[k], std::pow(base, exponent)), bases[k], exponents[k]);
  }
  largest.report(Op::Pow, x.dtype());
}

TEST(Maths, IsAccurate) {
  check_samples<float>(10'000);
  check_samples<double>(10'000);
}

template <class T>
uint64_t checksum() {
  uint64_t sum = 0;
  const auto add = [&](const Tensor& results) {
    for (const uint64_t bits : bits_of_floats<T>(results)) sum = std::rotl(sum, 5) * 31 + bits;
  };
  for (const Op op : kUnaryMaths) add(apply_to(op, Tensor::from(unary_samples<T>(10'000))));
  const auto [bases, exponents] = power_samples<T>(10'000);
  add(pow(Tensor::from(bases), Tensor::from(exponents)));
  return sum;
}

// A change of a formula changes these, and belongs in the changelog.
TEST(Maths, HasTheSameBitsOnEveryCpu) {
  EXPECT_EQ(checksum<float>(), 17602331846186267287U);
  EXPECT_EQ(checksum<double>(), 13756635140876038982U);
}

template <class T>
void check_scalars() {
  const Tensor x = Tensor::from(unary_samples<T>(20)), y = x.flip(0);
  for (const Op op : kUnaryMaths) {
    const auto together = bits_of_floats<T>(apply_to(op, x));
    for (int64_t k = 0; k < x.size(); ++k)
      ASSERT_EQ(bits_of_floats<T>(apply_to(op, x[k]))[0], together[k]) << info_of(op).name << " at " << k;
  }
  const auto together = bits_of_floats<T>(pow(x, y));
  for (int64_t k = 0; k < x.size(); ++k) ASSERT_EQ(bits_of_floats<T>(pow(x[k], y[k]))[0], together[k]) << k;
}

TEST(Maths, AScalarEqualsALane) {
  check_scalars<float>();
  check_scalars<double>();
}

TEST(Maths, SmallFloatsAreRoundedOnce) {
  const Tensor every = arange(1 << 16).astype(DType::U16);
  for (const DType type : {DType::F16, DType::BF16}) {
    const Tensor x = every.bitcast(type);
    for (const Op op : {Op::Sigmoid, Op::Rsqrt})
      EXPECT_TRUE(bits_of_floats<float>(apply_to(op, x).astype(DType::F32)) ==
                  bits_of_floats<float>(apply_to(op, x.astype(DType::F32)).astype(type).astype(DType::F32)));
  }
}

TEST(Maths, APowerIsTheSameHoweverItsExponentArrives) {
  const Function power([](std::span<const Tensor> given) { return std::vector{pow(given[0], given[1])}; });
  const auto bits = [](const Tensor& x) { return bits_of_floats<double>(x.astype(DType::F64).eval()); };
  for (const DType type : {DType::F16, DType::BF16, DType::F32, DType::F64}) {
    const Tensor x = Tensor::from(unary_samples<double>(300)).astype(type).eval();
    for (int halves = -7; halves <= 9; ++halves) {
      const double exponent = halves / 2.0;
      const Tensor each = Tensor::from(std::vector(x.size(), exponent)).astype(type).eval();
      const auto expected = bits(pow(x, each).eval());
      EXPECT_TRUE(bits(pow(x, exponent).eval()) == expected) << name_of(type) << " to " << exponent;
      EXPECT_TRUE(bits(power({x, exponent})[0]) == expected) << name_of(type) << " to " << exponent;
    }
    if (size_of(type) > 2) EXPECT_TRUE(bits(pow(x, 3)) == bits(x * x * x));
  }
}

// `tools/dev check-maths` runs these two, which take minutes.
TEST(Maths, DISABLED_IsAccurateOnMillionsOfSamples) {
  check_samples<float>(1'000'000);
  check_samples<double>(1'000'000);
}

TEST(Maths, DISABLED_IsAccurateOnEverySingle) {
  std::vector<float> values(1 << 16), above(values.size()), below(values.size());
  for (const Op op : kUnaryMaths) {
    const bool is_odd = op == Op::Tanh || op == Op::Sin || op == Op::Erf;
    LargestError largest;
    for (uint32_t bits = 0; bits < 1U << 31;) {
      for (float& value : values) value = std::bit_cast<float>(bits++);
      const Tensor x = Tensor::from(values);
      apply_to(op, x).to_host(above.data());
      apply_to(op, -x).to_host(below.data());
      for (size_t k = 0; k < values.size(); ++k) {
        const double value = values[k], result = exact(op, value);
        largest.note(error_of(above[k], result), value);
        largest.note(error_of(below[k], is_odd          ? -result
                                        : op == Op::Cos ? result
                                                        : exact(op, -value)),
                     -value);
      }
    }
    largest.report(op, DType::F32);
  }
}

}  // namespace
}  // namespace tvjit
