// The GPU's instructions for small floats against the host's formulas.
#include <bit>
#include <cmath>
#include <numeric>
#include <random>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "compiler/support/fail.h"
#include "tvjit/program.h"

namespace tvjit {
namespace {

/// The bits of an output, widened on the host, with one NaN for all.
template <class Bits>
std::vector<uint32_t> run(const Program& program, const std::vector<Bits>& input, Device device) {
  const Tensor output = program.record(std::vector{Tensor::from(input, device)})[0].to(Device::cpu());
  std::vector<uint32_t> bits;
  for (const float value : output.astype(DType::F32).to_vector<float>())
    bits.push_back(std::bit_cast<uint32_t>(std::isnan(value) ? NAN : value));
  return bits;
}

class SmallFloats : public testing::Test {
 protected:
  void SetUp() override {
    if (cuda_device_count() == 0) GTEST_SKIP() << "there is no CUDA device";
  }

  /// `text` reads the input as `bits`.
  template <class Bits>
  static void expect_as_on_host(const std::string& text, const std::vector<Bits>& input) {
    const Program program =
        Program::parse(format("bits = input(u{0}, [{1}]); {2}", 8 * sizeof(Bits), input.size(), text));
    EXPECT_TRUE(run(program, input, Device::cuda()) == run(program, input, Device::cpu())) << text;
  }
};

// Every value meets a random one, a near one, itself and its negative.
TEST_F(SmallFloats, ComputeInPairsAsTheyDoAlone) {
  std::mt19937 random(1);
  std::vector<uint16_t> bits(4 << 16);
  std::iota(bits.begin(), bits.end(), 0);
  for (uint32_t k = 0; k < 4 << 16; ++k)
    bits.push_back(std::array<uint64_t, 4>{random(), k + random() % 600 - 300, k, k ^ 0x8000}[k >> 16]);
  for (const char* type : {"f16", "bf16"})
    for (const char* formula : {"x + y", "x - y", "x * y", "abs(x) * -y - x", "x / y + y", "(x * y)[1:]"})
      expect_as_on_host(
          format("both = bits.bitcast({0}).reshape(2, -1); x = both[0]; y = both[1]; output({1})", type,
                 formula),
          bits);
}

// The low bits put values on each type's ties, and just beside them.
TEST_F(SmallFloats, RoundAndOverflow) {
  std::vector<uint32_t> bits;
  for (const uint32_t low : {0, 1, 0x1000, 0x3000, 0x7fff, 0x8000, 0xffff})
    for (uint32_t high = 0; high < 1 << 16; ++high) bits.push_back(high << 16 | low);
  for (const char* type : {"f16", "bf16", "f8e4m3", "f8e5m2"})
    expect_as_on_host(format("output(bits.bitcast(f32).astype({0}))", type), bits);
}

TEST_F(SmallFloats, WidenEveryByte) {
  std::vector<uint8_t> bits(4096);
  std::iota(bits.begin(), bits.end(), 0);
  for (const char* type : {"f8e4m3", "f8e5m2"})
    expect_as_on_host(format("output(bits.bitcast({0}).astype(bf16))", type), bits);
}

TEST_F(SmallFloats, TakeOneInstructionForEachPair) {
  const auto ptx_of = [](const char* text) { return Program::parse(text).dump("ptx", {"sm_90"}); };
  EXPECT_THAT(ptx_of("x = input(bf16, [64, 128]); output(x * x.flip(0) - x)"),
              testing::AllOf(testing::HasSubstr("fma.rn.bf16x2"), testing::Not(testing::HasSubstr(".f32"))));
  EXPECT_THAT(ptx_of("output(input(f32, [8192]).astype(f16))"), testing::HasSubstr("cvt.rn.f16x2.f32"));
}

}  // namespace
}  // namespace tvjit
