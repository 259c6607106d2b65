// The maths functions give the host's bits.
#include <gtest/gtest.h>

#include "tests/maths_samples.h"

namespace tvjit {
namespace {

class MathsOnCuda : public testing::Test {
 protected:
  void SetUp() override {
    if (cuda_device_count() == 0) GTEST_SKIP() << "there is no CUDA device";
  }

  template <class T>
  static void expect_as_on_host(Op op, const std::vector<std::vector<T>>& inputs) {
    const auto run = [&](Device device) {
      std::vector<Operand> operands;
      operands.reserve(inputs.size());
      for (const std::vector<T>& input : inputs) operands.emplace_back(Tensor::from(input, device));
      return bits_of_floats<T>(tvjit::apply(op, operands));
    };
    EXPECT_TRUE(run(Device::cuda()) == run(Device::cpu())) << info_of(op).name;
  }

  template <class T>
  static void expect_all_as_on_host() {
    for (const Op op : kUnaryMaths) expect_as_on_host<T>(op, {unary_samples<T>(10'000)});
    const auto [bases, exponents] = power_samples<T>(10'000);
    for (const Op op : {Op::Pow, Op::Minimum, Op::Maximum}) expect_as_on_host<T>(op, {bases, exponents});
  }
};

TEST_F(MathsOnCuda, SinglesHaveTheHostsBits) { expect_all_as_on_host<float>(); }
TEST_F(MathsOnCuda, DoublesHaveTheHostsBits) { expect_all_as_on_host<double>(); }

}  // namespace
}  // namespace tvjit
