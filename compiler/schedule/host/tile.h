#pragma once

#include "compiler/kernel/emitter.h"
#include "compiler/schedule/host/memory.h"
#include "compiler/schedule/host/tiling.h"

namespace tvjit::host {

/// Where and how one tile runs.
struct TileSite {
  llvm::ArrayRef<ir::Value> origin;
  /// The origin of a later tile of the region, whose loads from the buffers `prefetched` start now.
  llvm::ArrayRef<ir::Value> ahead;
  llvm::ArrayRef<int> prefetched;
  bool streams = false;  ///< Whether aligned vectors are stored past the cache.
};

/// Emits one tile of `region` as straight-line code. All its loads come before its stores.
void emit_tile(ir::Builder& builder, const ir::Emitter& emitter, const Memories& memories,
               const Region& region, const TileSite& site, int vector_bytes);

/// Emits `stores` at the point, or the vector of points, to which the axes of `emitter` are bound.
void emit_stores(ir::Builder& builder, ir::Emitter& emitter, const Memories& memories,
                 llvm::ArrayRef<Store> stores);

}  // namespace tvjit::host
