#pragma once

#include "compiler/kernel/abi.h"
#include "compiler/kernel/ir.h"
#include "compiler/nest/nest.h"
#include "compiler/schedule/schedule.h"
#include "compiler/schedule/target.h"

/// From a nest to source text, for any target.
namespace tvjit {

struct Lowered {
  Schedule schedule;  ///< With nothing left open.
  ir::Kernel kernel;  ///< Right for all values of the nest's parameters.
};

/// Chooses whatever `wish` leaves open, and emits the kernel. Throws ValueError if the wish is not legal. It
/// may build in the nest's arena.
Lowered lower(const Nest& nest, const Target& target, const Schedule& wish = {});

/// The schedule that `lower` would choose, and then others that are worth a try, by their estimated cost.
std::vector<Schedule> candidates(const Nest& nest, const Target& target);

/// CUDA C++ that needs no header, or LLVM IR.
KernelSource print(const ir::Kernel& kernel, const Target& target);

}  // namespace tvjit
