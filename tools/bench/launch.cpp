// What a warm Function call on a GPU costs the calling thread, beside a bare cuLaunchKernel.
#include <cuda.h>
#include <dlfcn.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>

#include "tvjit/function.h"

namespace {

using namespace tvjit;

#define TVJIT_QUOTE(name) #name
#define DRIVER(name) \
  reinterpret_cast<decltype(&(name))>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), TVJIT_QUOTE(name)))

constexpr const char* kEmptyKernel =
    ".version 7.0\n.target sm_75\n.address_size 64\n.entry empty(.param .u64 a, .param .u64 b) { ret; }";

void check(CUresult result) {
  if (result == CUDA_SUCCESS) return;
  std::fprintf(stderr, "the driver gave the error %d\n", result);
  std::exit(1);
}

/// The median, in microseconds, over batches too short to fill the driver's queue.
template <class Call>
double time_of(const Call& call) {
  constexpr int kCalls = 100;
  std::vector<double> times(200);
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    for (int k = 0; k < kCalls; ++k) call();
    time =
        std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() / kCalls;
    check(DRIVER(cuCtxSynchronize)());
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace

int main() {
  const Device gpu = Device::cuda();
  const std::array<Operand, 1> arguments{Tensor::from(std::vector<float>(200), gpu).reshape({10, 20})};
  const std::array outputs{Tensor::empty(DType::F32, {8, 20}, gpu)};
  const Function function(
      [](std::span<const Tensor> x) { return std::vector{x[0].T().slice(0, {2, 18}).reshape({8, -1})}; });

  CUcontext context = nullptr;
  CUmodule module = nullptr;
  CUfunction empty = nullptr;
  check(DRIVER(cuDevicePrimaryCtxRetain)(&context, 0));
  check(DRIVER(cuCtxSetCurrent)(context));
  check(DRIVER(cuModuleLoadData)(&module, kEmptyKernel));
  check(DRIVER(cuModuleGetFunction)(&empty, module, "empty"));
  uint64_t word = 0;
  std::array<void*, 2> words{&word, &word};
  auto* const launch = DRIVER(cuLaunchKernel);

  const double bare =
      time_of([&] { check(launch(empty, 1, 1, 1, 256, 1, 1, 0, nullptr, words.data(), nullptr)); });
  const double into = time_of([&] { function.call(arguments, outputs); });
  const double fresh = time_of([&] { function(arguments); });
  std::printf("bare %.2f us, into an output %.2f us, into fresh memory %.2f us\n", bare, into, fresh);
}
