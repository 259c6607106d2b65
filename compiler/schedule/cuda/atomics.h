#pragma once

#include "compiler/kernel/emitter.h"

/// The parts of a scatter whose points may collide.
namespace tvjit::cuda {

/// Looks up each Winner under `roots`, and binds it in `emit`.
void bind_winners(ir::Builder& builder, ir::Emitter& emit, llvm::ArrayRef<Expr> roots);

/// A store of any kind, for one element.
void store_element(ir::Builder& builder, ir::Emitter& emit, const Store& store);

}  // namespace tvjit::cuda
