#pragma once

#include "runtime/device/cuda/nvrtc.h"
#include "tests/runtime/cuda_fixture.h"
#include "tests/tensor/device_fixture.h"

namespace tvjit {

using Tensors = std::vector<Tensor>;

/// The NVRTC that the runtime calls, whose functions a test may replace in a process of its own.
inline cu::Nvrtc& nvrtc_in_use() {
  return const_cast<cu::Nvrtc&>(*cu::choose_toolchain(90, cu::any_driver).nvrtc);
}

/// Runs `check` in a new process that has no disk cache, so that every kernel is compiled.
inline void expect_with_cold_caches(const std::function<void(gpu_sim::Control&)>& check) {
  expect_with_new_simulator([&](gpu_sim::Control& sim) {
    setenv("TVJIT_CACHE_MB", "0", 1);
    check(sim);
  });
}

/// Gives the GPU `count` kernels that it has not seen, and runs each. To save minutes they differ only in a
/// comment, and NVRTC compiles them once.
inline void run_new_gpu_kernels(int count) {
  static const std::string cubin = compile_cuda(increment_source, 90).cubin;
  static int serial = 0;
  cu::Nvrtc& nvrtc = nvrtc_in_use();
  const cu::Nvrtc sound = nvrtc;
  nvrtc.CompileProgram.unchecked = [](auto...) { return cu::success; };
  nvrtc.GetCUBINSize.unchecked = [](cu::Program, size_t* size) { return *size = cubin.size(), cu::success; };
  nvrtc.GetCUBIN.unchecked = [](cu::Program, char* to) { return cubin.copy(to, cubin.size()), cu::success; };
  const Numbers total(0);
  for (int k = 0; k < count; ++k)
    total.increment_into(total, 0, {"increment", increment_source.text + "//" + std::to_string(++serial)});
  EXPECT_EQ(total.first(), count);
  nvrtc = sound;
}

/// A chain whose structure, and so whose kernel, spells the lowest `bits` of `number`. It serves numbers too.
template <class T>
T spelling(T x, int number, int bits) {
  for (int bit = 0; bit < bits; ++bit) x = number >> bit & 1 ? x + 3 : x ^ 5;
  return x;
}

}  // namespace tvjit
