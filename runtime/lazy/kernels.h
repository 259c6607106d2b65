#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "compiler/kernel/ir.h"
#include "compiler/nest/nest.h"
#include "compiler/schedule/schedule.h"
#include "runtime/device/backend.h"

namespace tvjit {

/// Memory for one slot, held by somebody else.
struct Bound {
  const StoragePtr* storage = nullptr;
  uintptr_t address = 0;
};

/// A loaded kernel with the numbers of one nest filled in. A launch adds the addresses and scalars.
struct BoundKernel {
  /// The argument `position` comes from the plan's memory or scalar `slot`.
  struct Patch {
    int position;
    int slot;
    bool writes = false;
  };

  /// `more_arguments` follow its own, and it also touches `more_uses`.
  void launch(Backend& backend, const LaunchShape& grid, llvm::ArrayRef<Bound> memory,
              llvm::ArrayRef<uint64_t> scalar_bits, llvm::ArrayRef<uint64_t> more_arguments,
              llvm::ArrayRef<Use> more_uses) const;

  std::shared_ptr<LoadedKernel> code;
  LaunchShape shape;
  std::vector<uint64_t> arguments;
  std::vector<Patch> buffers, scalars;
  int fault_argument = -1;
  int64_t parts = 1;  ///< See `Launch`.
  /// Whether a kernel for this nest alone would have fewer parameters.
  bool is_general = false;
  /// How many kernels of its structure have been specialised again.
  int specializations = 0;
};

enum class Fit : uint8_t {
  Shared,  ///< The kernel also serves the other shapes that have been seen with the nest's structure.
  Exact,
};

struct PrintedKernel {
  KernelSource source;
  std::vector<ir::Argument> arguments;
  Expr blocks, threads;
};

struct KernelRequest {
  /// If set, this makes the kernel in place of `lower`. The words of `key` tell it from all other such.
  llvm::function_ref<PrintedKernel(const Nest&)> print;
  llvm::ArrayRef<int64_t> key;
  Schedule wish;
  /// Unless this is 0, a shared kernel also serves offsets that differ by multiples of it.
  int64_t start_step = 0;
};

/// Finds or compiles the kernel for `nest`.
BoundKernel bind_kernel(const Nest& nest, Device device, Fit fit, const KernelRequest& request);

}  // namespace tvjit
