#pragma once

#include <numeric>

#include "tests/gpu_sim/control.h"
#include "tests/runtime/support.h"
#include "tvjit/elementwise.h"
#include "tvjit/function.h"

namespace tvjit {

using Ints = std::vector<int32_t>;

/// Runs on the host and on the GPU, simulated or real. A test also fails if it leaks or the simulator
/// objects.
class OnEveryDevice : public testing::TestWithParam<Device> {
 protected:
  void SetUp() override {
    if (device.is_cuda() && cuda_device_count() == 0) GTEST_SKIP() << "there is no GPU";
    live_bytes_ = stats().live_bytes;
  }

  void TearDown() override {
    if (IsSkipped()) return;
    synchronize(device);
    EXPECT_EQ(stats().live_bytes, live_bytes_);
    if (gpu_sim::Control* sim = device.is_cuda() ? gpu_sim::control() : nullptr) {
      EXPECT_THAT(sim->take_violations(), testing::IsEmpty());
    }
  }

  template <class T = int32_t>
  [[nodiscard]] Tensor of(const std::vector<T>& values) const {
    return Tensor::from(values, device);
  }

  /// 0, 1, 2, ... in memory.
  [[nodiscard]] Tensor counting(const Dims& shape) const {
    Ints values(count_elements(shape));
    std::iota(values.begin(), values.end(), 0);
    return Tensor::from_host(values.data(), DType::I32, shape, device);
  }

  /// What `work` adds to the counts.
  static Stats cost_of(const std::function<void()>& work) {
    const Stats before = stats();
    work();
    const Stats after = stats();
    // A kernel counts whether it was compiled or an earlier run left it on disk.
    return {.compiles = after.compiles + after.disk_hits - before.compiles - before.disk_hits,
            .launches = after.launches - before.launches,
            .allocations = after.allocations - before.allocations,
            .live_bytes = after.live_bytes - before.live_bytes};
  }

  const Device device = GetParam();

 private:
  int64_t live_bytes_ = 0;
};

inline Ints ints(const Tensor& tensor) { return tensor.to_vector<int32_t>(); }

/// Checks each element against `expected(position)`, and reports only the first that differs.
template <class Expected>
void expect_each(const Tensor& tensor, const Expected& expected) {
  const Ints values = ints(tensor);
  for (int64_t k = 0; k < std::ssize(values); ++k)
    if (values[k] != expected(k)) FAIL() << "element " << k << " is " << values[k] << ", not " << expected(k);
}

}  // namespace tvjit
