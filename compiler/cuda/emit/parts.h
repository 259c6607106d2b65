#pragma once

#include "compiler/cuda/plan.h"
#include "compiler/kernel/emitter.h"

namespace tvjit::cuda {

/// Where the code of a Part goes.
struct PartSite {
  ir::Builder& builder;
  ir::Value block;  ///< Its number within the part.
  ir::Value shared;
  int threads;
};

void emit_part(const PartSite& site, const DirectPlan& plan);
void emit_part(const PartSite& site, const TilePlan& plan);
void emit_part(const PartSite& site, const RowPlan& plan);
void emit_part(const PartSite& site, const ColumnPlan& plan);
void emit_part(const PartSite& site, const LoneBytesPlan& plan);

/// Starts to fill the stages of a tile. Gives an emitter that has the axes which count tiles.
ir::Emitter start_fills(const PartSite& site, const TilePlan& plan);
void await_fills(const PartSite& site, const TilePlan& plan);
void emit_drains(const PartSite& site, const TilePlan& plan, ir::Emitter& emit);

}  // namespace tvjit::cuda
