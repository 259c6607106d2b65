// Each kind of GPU, simulated, against the host. `tools/dev test-nvrtc` repeats this with other NVRTCs.
#include <numeric>

#include "tests/runtime/cuda_fixture.h"
#include "tvjit/program.h"

namespace tvjit {
namespace {

/// Between them, these use each instruction that depends on the architecture or on NVRTC's version. `n`
/// counts from 0 to 4095, and `x` spreads that over both signs, past the range of the smallest float.
constexpr std::array kOutputs{
    "x.astype(f8e4m3).bitcast(u8), x.astype(f8e5m2).bitcast(u8), (n % "
    "127).astype(u8).bitcast(f8e4m3).astype(f32)",
    "x.astype(f16) * x.flip(0).astype(f16), x.astype(bf16) - n.astype(bf16), x.astype(f64).astype(f16)",
    "maximum(x * 0, -0.0), minimum(x, 1), exp(x), sin(x * x), abs(x) ** (x / 100)",
    "n.reshape(64, 64).T.astype(u8), n.reshape(32, 128).T * 3",
    "x.take(n * 7 % 4096, 0), n.put(n * 5 % 1000, n)",
    "n.astype(f16).put_add(n.flip(0), x.astype(f16)), n.astype(i16).put_add(n % 9, n.astype(i16))",
};

std::vector<std::vector<uint8_t>> run(const std::string& outputs, Device device) {
  const Program program =
      Program::parse("n = input(i32, [4096]); x = (n - 2000).astype(f32) * 0.23; output(" + outputs + ")");
  std::vector<int> numbers(4096);
  std::iota(numbers.begin(), numbers.end(), 0);
  std::vector<std::vector<uint8_t>> results;
  for (const Tensor& output : program.record(std::vector{Tensor::from(numbers, device)}))
    output.to_host(results.emplace_back(output.size() * size_of(output.dtype())).data());
  return results;
}

class Architecture : public testing::TestWithParam<int> {};

TEST_P(Architecture, ComputesAsTheHostDoes) {
  expect_with_new_simulator([](gpu_sim::Control& sim) {
    sim.configure({.architecture = GetParam()});
    for (const char* outputs : kOutputs)
      EXPECT_TRUE(run(outputs, Device::cuda()) == run(outputs, Device::cpu())) << outputs;
  });
}

// The last is newer than any NVRTC.
INSTANTIATE_TEST_SUITE_P(Each, Architecture,
                         testing::Values(75, 80, 86, 87, 88, 89, 90, 100, 101, 103, 107, 110, 120, 121, 190),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace tvjit
