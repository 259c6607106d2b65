#pragma once

#include "compiler/kernel/emitter.h"

/// The parts of a scatter whose points may collide.
namespace tvjit::cuda {

/// The value of a Winner.
ir::Value find_winner(ir::Builder& builder, ir::Emitter& emit, Expr winner);

/// A store of any kind, for one element.
void store_element(ir::Builder& builder, ir::Emitter& emit, const Store& store);

}  // namespace tvjit::cuda
