#pragma once

#include "compiler/host/emit/memory.h"
#include "compiler/host/plan.h"

namespace tvjit::host {

/// Emits the loop over the chunks `[first, last)` of one box.
void emit_chunks(ir::Builder& builder, Memories& memories, const Tiling& tiling, const HostTarget& target,
                 ir::Value first, ir::Value last);

/// The same for a box with folds, and for one that has columns too.
void emit_rows(ir::Builder& builder, Memories& memories, const Tiling& tiling, const HostTarget& target,
               ir::Value first, ir::Value last);
void emit_columns(ir::Builder& builder, Memories& memories, const Tiling& tiling, const HostTarget& target,
                  ir::Value first, ir::Value last);

}  // namespace tvjit::host
