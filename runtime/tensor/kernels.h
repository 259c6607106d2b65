#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "compiler/fuse/nest.h"
#include "runtime/backend.h"

namespace tvjit {

/// A loaded kernel with the numbers of one nest filled in. A launch adds the addresses and scalars.
struct BoundKernel {
  /// The argument `position` comes from the plan's memory or scalar `slot`.
  struct Patch {
    int position;
    int slot;
    bool writes = false;
  };

  std::shared_ptr<LoadedKernel> code;
  LaunchShape shape;
  std::vector<uint64_t> arguments;
  std::vector<Patch> buffers, scalars;
  int fault_argument = -1;
  /// Whether a kernel for this nest alone would have fewer parameters.
  bool is_general = false;
  /// How many kernels of its structure have been specialised again.
  int specializations = 0;
};

enum class Fit : uint8_t {
  Shared,  ///< The kernel also serves the other shapes that have been seen with the nest's structure.
  Exact,
};

/// Finds or compiles the kernel for `nest`.
BoundKernel bind_kernel(const Nest& nest, Device device, Fit fit);

}  // namespace tvjit
