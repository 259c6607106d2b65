#pragma once

#include <llvm/ADT/ArrayRef.h>

#include "ptx/program.h"

namespace gpu_sim {

/// Replaces the labels in a kernel's branches by their `positions`, and ranks its steps.
void link(Kernel& kernel, llvm::ArrayRef<uint32_t> positions);

}  // namespace gpu_sim
