#include "tools/common/timing.h"

#include <algorithm>
#include <chrono>
#include <vector>

#include "compiler/support/fail.h"

namespace tvjit::tools {
namespace {

constexpr int kWarmUpCalls = 3;
constexpr size_t kFewestSamples = 5;
constexpr size_t kMostSamples = 200;
constexpr double kSecondsInAll = 0.4;
/// A batch this long hides the cost of reading the clock or of synchronising.
constexpr double kSecondsInHostBatch = 1e-4;
constexpr double kSecondsInGpuBatch = 5e-3;

}  // namespace

double warm_median(Device device, llvm::function_ref<void()> call) {
  const auto time = [&](int calls) {
    const auto start = std::chrono::steady_clock::now();
    for (int k = 0; k < calls; ++k) call();
    synchronize(device);
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  time(kWarmUpCalls);
  int batch = 1;
  while (time(batch) < (device.is_cuda() ? kSecondsInGpuBatch : kSecondsInHostBatch)) batch *= 2;

  std::vector<double> samples;
  for (double spent = 0;
       samples.size() < kFewestSamples || (spent < kSecondsInAll && samples.size() < kMostSamples);)
    spent += samples.emplace_back(time(batch));
  std::ranges::sort(samples);
  return samples[samples.size() / 2] / batch;
}

int64_t bytes_of(std::span<const Tensor> tensors) {
  int64_t bytes = 0;
  for (const Tensor& tensor : tensors) bytes += tensor.size() * size_of(tensor.dtype());
  return bytes;
}

std::string speed_text(double seconds, int64_t bytes) {
  return format(seconds < 1e-4 ? "{0:f6} ms, {1:f1} GB/s" : "{0:f3} ms, {1:f1} GB/s", 1e3 * seconds,
                1e-9 * static_cast<double>(bytes) / seconds);
}

}  // namespace tvjit::tools
