#pragma once

#include "compiler/host/tiling.h"
#include "compiler/host/walk.h"

/// Sizes of tiles and chunks, found by growing them while an estimate of their cost falls.
namespace tvjit::host {

Dims estimates_of(llvm::ArrayRef<Expr> uniforms);
int64_t product_of(const Dims& sizes);

/// About how many instructions compute one point, or one register of points.
int64_t operations_of(llvm::ArrayRef<Store> stores);

struct TileLimits {
  bool streams;   ///< Whether stores should fill whole cache lines.
  AxisSet fixed;  ///< The axes along which a tile holds one point.
};

/// In instructions for the whole region.
struct TileCosts {
  double tiled;
  double pointwise;
};

/// Sets the tile and the lanes of `region`, for its width of vectors.
TileCosts choose_tile(Region& region, const TileLimits& limits);

struct ChunkLimits {
  int64_t points;          ///< The most that a chunk may hold, for any values of the parameters.
  int64_t bytes;           ///< The most that a chunk should load and store.
  int64_t store_run_cost;  ///< Of starting a run of stores, in bytes that could have been moved instead.
};

struct Chunk {
  Dims sizes;
  double cost;  ///< For the whole box, in bytes.
};

/// Grows the chunk `least` until `walks` touch memory in long runs.
Chunk choose_chunk(llvm::ArrayRef<Expr> extents, const Dims& least, llvm::ArrayRef<Walk> walks,
                   const ChunkLimits& limits);

}  // namespace tvjit::host
