#pragma once

#include "compiler/kernel/abi.h"
#include "compiler/kernel/ir.h"
#include "compiler/nest/nest.h"
#include "compiler/schedule/target.h"

/// A back end is a schedule and a printer.
namespace tvjit {

/// The kernel is right for all values of the nest's parameters. It may build in the nest's arena.
ir::Kernel schedule(const Nest& nest, const CudaTarget& target);
ir::Kernel schedule(const Nest& nest, const HostTarget& target);

/// CUDA C++ that needs no header.
KernelSource print(const ir::Kernel& kernel, const CudaTarget& target);
/// LLVM IR.
KernelSource print(const ir::Kernel& kernel, const HostTarget& target);

}  // namespace tvjit
