#pragma once

#include "compiler/host/print/writer.h"
#include "compiler/schedule/target.h"

namespace tvjit::llvm_ir {

/// Writes a pure instruction that has operands. The intrinsic `address` (memory) gives the low bits of one.
Typed write_pure(Writer& out, const HostTarget& target, const ir::Instruction& instruction,
                 llvm::ArrayRef<Typed> operands);

/// `static_cast`, lane by lane.
Typed convert(Writer& out, const Typed& a, DType to);

}  // namespace tvjit::llvm_ir
