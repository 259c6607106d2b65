#pragma once

#include "compiler/host/tuning.h"

namespace tvjit::host {

/// Stores in which quotients and guards keep, all along a tile, the values that they have at its first point.
/// Most tiles of a long row see no carry, and so load plain runs.
struct Straightened {
  Stores stores;
  Expr condition;     ///< Under which `stores` are right for the tile.
  AxisSet axes = 0;   ///< The other axes on which those values depend.
  double misses = 0;  ///< About what share of the tiles fails the condition.
};

/// For a tile of `length` points from `start`, along `axis`. Nothing if no quotient moves along it.
std::optional<Straightened> straighten(llvm::ArrayRef<Store> stores, int axis, Expr start, int64_t length);

}  // namespace tvjit::host
