#pragma once

#include "compiler/host/emit/values.h"

/// Puts values into memory. Whatever they need is loaded before the first store.
namespace tvjit::host {

/// Does the stores of the tile's region. If it `streams`, aligned vectors go past the cache.
void store_tile(TileValues tile, bool streams);

/// Does `stores` at the point, or the vector of points, to which the axes of `emitter` are bound.
void store_points(ir::Builder& builder, ir::Emitter& emitter, const Memories& memories,
                  llvm::ArrayRef<Store> stores);

}  // namespace tvjit::host
