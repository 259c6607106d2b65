#pragma once

#include <array>
#include <cstdint>
#include <string>

/// What generated code and the runtime agree on.
///
/// A kernel's arguments are 64-bit words, each holding its value in the low bytes. A CUDA kernel declares one
/// parameter for each. A host kernel is a `HostEntry`.
namespace tvjit {

/// The text of one kernel: CUDA C++ or LLVM IR.
struct KernelSource {
  std::string name;  ///< The entry point.
  std::string text;
};

/// Runs the work items `[first, last)`, which are independent of all others.
using HostEntry = void (*)(const uint64_t* arguments, int64_t first, int64_t last);

struct LaunchShape {
  /// Thread blocks along x on a GPU; work items on the host.
  int64_t blocks = 1;
  /// The threads of a block on a GPU; on the host, the most threads that are worth waking.
  int threads = 1;
  /// Dynamic shared memory.
  int shared_bytes = 0;
  /// Along y and z, which only a user's kernel has.
  std::array<unsigned, 2> more_blocks{1, 1}, more_threads{1, 1};
};

/// Where a kernel reports the first index that it finds out of range.
struct FaultRecord {
  /// A kernel swaps `Clear` for `Claimed`, fills the fields, and after a fence stores `Ready`.
  enum State : uint32_t { Clear, Claimed, Ready };
  /// Flags of `kind`.
  enum Kind : uint32_t { Write = 1, UnsignedIndex = 2 };

  uint32_t state = Clear;
  uint32_t kind = 0;
  int64_t index = 0;
  int64_t extent = 0;
};

}  // namespace tvjit
