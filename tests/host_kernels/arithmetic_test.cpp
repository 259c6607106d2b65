// The arithmetic that the host's printer spells in its own way.

#include <cfenv>
#include <cmath>
#include <limits>
#include <random>

#include <gmock/gmock.h>

#include "tests/maths_samples.h"
#include "tvjit/elementwise.h"

namespace tvjit {
namespace {

template <class T>
void check_division() {
  using Wide = __int128;
  using Limits = std::numeric_limits<T>;
  std::mt19937_64 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): a test must repeat
  std::vector<T> numerators, divisors, expected;
  for (int k = 0; k < 4001; ++k) {
    const auto divisor = static_cast<T>(static_cast<T>(random()) >> random() % Limits::digits);
    // Quotients that are just short of a whole number are the ones that rounding could spoil.
    const Wide near = static_cast<Wide>(k % 2 == 0 ? Limits::max() : Limits::min()) >>
                      (k % 5 == 0 ? random() % Limits::digits : 0);
    const auto numerator = static_cast<T>(divisor == 0 ? 1 : near / divisor * divisor - k % 3 + 1);
    numerators.push_back(numerator);
    divisors.push_back(divisor);
    const Wide wide = Wide{1} * numerator;
    const bool rounds_up =
        divisor != 0 && wide % divisor != 0 && (wide < 0) != (static_cast<Wide>(divisor) < 0);
    expected.push_back(static_cast<T>(divisor == 0 ? 0 : wide / divisor - (rounds_up ? 1 : 0)));
  }
  EXPECT_EQ(floor_divide(Tensor::from(numerators), Tensor::from(divisors)).template to_vector<T>(), expected);
}

TEST(HostArithmetic, IntegersDivideExactlyThroughFloats) {
  for (const int rounding : {FE_UPWARD, FE_DOWNWARD, FE_TONEAREST}) {
    ASSERT_EQ(std::fesetround(rounding), 0);
    check_division<int8_t>();
    check_division<uint16_t>();
    check_division<int32_t>();
    check_division<uint32_t>();
    check_division<int64_t>();
    check_division<uint64_t>();
  }
}

TEST(HostArithmetic, DoublesRoundOnceToHalves) {
  // Through the nearest `f32`, all three would become the tie between two halves.
  std::vector<double> values;
  std::vector<uint16_t> expected;
  for (int step = 0; step < 1000; ++step)
    for (const int side : {-1, 0, 1}) {
      values.push_back(1 + (step + 0.5) / 1024 + side * 1e-12);
      expected.push_back(0x3c00 + step + (side == 0 ? step % 2 : (side + 1) / 2));
    }
  EXPECT_EQ(Tensor::from(values).astype(DType::F16).bitcast(DType::U16).to_vector<uint16_t>(), expected);
}

template <class T>
void check_extremes() {
  const auto [a, b] = power_samples<T>(100);
  std::vector<T> least, greatest;
  for (size_t k = 0; k < a.size(); ++k) {
    const bool is_below = a[k] < b[k] || (a[k] == b[k] && std::signbit(a[k]));
    least.push_back(std::isunordered(a[k], b[k]) ? NAN : is_below ? a[k] : b[k]);
    greatest.push_back(std::isunordered(a[k], b[k]) ? NAN : is_below ? b[k] : a[k]);
  }
  const Tensor x = Tensor::from(a), y = Tensor::from(b);
  EXPECT_TRUE(bits_of_floats<T>(minimum(x, y)) == bits_of_floats<T>(Tensor::from(least)));
  EXPECT_TRUE(bits_of_floats<T>(maximum(x, y)) == bits_of_floats<T>(Tensor::from(greatest)));
}

TEST(HostArithmetic, ExtremesOrderZerosAndKeepNan) {
  check_extremes<float>();
  check_extremes<double>();
}

TEST(HostArithmetic, ABadLaneIsTheOneReported) {
  for (const int64_t entries : {20, 5000}) {
    const Tensor table = Tensor::from(std::vector<float>(entries));
    std::vector<int64_t> indices(100, 3);
    indices[45] = -77777;
    EXPECT_THAT([&] { table.take(Tensor::from(indices)).eval(); },
                testing::ThrowsMessage<IndexError>(testing::HasSubstr("-77777")));
  }
}

}  // namespace
}  // namespace tvjit
