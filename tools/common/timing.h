#pragma once

#include <cstdint>
#include <span>
#include <string>

#include <llvm/ADT/STLFunctionalExtras.h>

#include "tvjit/tensor.h"

namespace tvjit::tools {

/// The median time of a warm `call` in seconds. Calls that are short, or queued on a GPU, are timed in
/// batches.
double warm_median(Device device, llvm::function_ref<void()> call);

int64_t bytes_of(std::span<const Tensor> tensors);

/// As "1.234 ms, 56.7 GB/s".
std::string speed_text(double seconds, int64_t bytes);

}  // namespace tvjit::tools
