#pragma once

#include <vector>

#include "compiler/kernel/abi.h"
#include "runtime/stages/subject.h"

namespace tvjit::inspect {

/// A kernel as an evaluation would first compile it.
struct ShownKernel {
  Step step;
  Schedule schedule;
  std::string description;
  KernelSource source;
  LaunchShape launch;  ///< Its shared memory includes what the kernel declares.
};

std::vector<ShownKernel> gpu_kernels(const Subject& subject);
std::vector<ShownKernel> host_kernels(const Subject& subject);

/// As "1024 blocks of 256 threads, 4096 bytes of shared memory".
std::string gpu_launch_text(const LaunchShape& launch);

}  // namespace tvjit::inspect
