#pragma once

#include "compiler/kernel/builder.h"
#include "compiler/schedule/host/tiling.h"

namespace tvjit::host {

/// Emits the loop over the chunks `[first, last)` of one box.
void emit_chunks(ir::Builder& builder, const Tiling& tiling, const HostTarget& target, ir::Value first,
                 ir::Value last);

}  // namespace tvjit::host
