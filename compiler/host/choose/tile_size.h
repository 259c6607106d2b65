#pragma once

#include "compiler/host/choose/walk.h"
#include "compiler/host/plan.h"

/// The size of a tile, found by growing it while an estimate of its instructions falls.
namespace tvjit::host {

/// About how many instructions compute one point, or one register of points.
/// It counts those that depend on all of `axes`.
int64_t operations_of(llvm::ArrayRef<Expr> roots, AxisSet axes);
inline int64_t operations_of(llvm::ArrayRef<Store> stores) { return operations_of(roots_of(stores), 0); }

struct TileLimits {
  int vector_bytes, unpickable_bytes;  ///< As in a Region.
  bool streams;                        ///< Whether stores should fill whole cache lines.
  AxisSet fixed;                       ///< The axes along which a tile holds one point.
  std::optional<Dims> wished;
};

/// In instructions for the whole region.
struct TileCosts {
  double tiled;
  double pointwise;
};

/// Sets the tile of `region` and its vectors.
TileCosts choose_tile(Region& region, const TileLimits& limits);

}  // namespace tvjit::host
