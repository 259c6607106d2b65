#pragma once

#include "compiler/schedule/host/memory.h"
#include "compiler/schedule/host/tiling.h"

namespace tvjit::host {

/// Emits the loop over the chunks `[first, last)` of one box.
void emit_chunks(ir::Builder& builder, Memories& memories, const Tiling& tiling, const HostTarget& target,
                 ir::Value first, ir::Value last);

}  // namespace tvjit::host
