#pragma once

#include "runtime/device/cache/kernel_cache.h"

namespace tvjit {

struct HostKernel : LoadedKernel {
  HostEntry entry = nullptr;
};

/// Makes a HostKernel of LLVM IR, for `host_target()`. Loads the LLVM module.
KernelBuilder host_kernel_builder();

}  // namespace tvjit
