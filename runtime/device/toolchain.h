#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "compiler/kernel/abi.h"
#include "compiler/schedule/target.h"

/// The two compilers, for looking at what they make. None of this needs a GPU.
namespace tvjit {

/// The usual limits of an architecture, named as "sm_90". Throws ValueError for any other spelling.
CudaTarget cuda_target(std::string_view arch);
/// The compute capabilities that NVRTC can compile for.
std::vector<int> cuda_architectures();

struct CudaBinary {
  std::string cubin;
  std::string ptx;
  /// What ptxas reports.
  int registers = 0;
  int shared_bytes = 0;
  int local_bytes = 0;  ///< Stack and spills.
  bool spills = false;  ///< Whether some of those hold registers.
};

/// Compiles with the options that launches use, past all caches. Throws DeviceError with NVRTC's log.
CudaBinary compile_cuda(const KernelSource& source, int arch);

/// This machine, or the CPU that `TVJIT_CPU` names.
const HostTarget& host_target();
/// The assembly that LLVM makes of a kernel.
std::string host_assembly(const KernelSource& source, const HostTarget& target);

}  // namespace tvjit
