#pragma once

#include <vector>

#include "compiler/schedule/access.h"
#include "compiler/schedule/host/memory.h"

namespace tvjit::host {

/// An access with a typical step along every axis, even where it has no stride. It serves estimates alone.
struct Walk : Access {
  enum class Motion : uint8_t {
    None,
    Constant,
    Parameter,
    Irregular,  ///< Guarded, clamped or divided: known once the coordinate is.
    Loaded,     ///< Through an index in memory.
  };

  llvm::SmallVector<Motion, 8> motions;
  Dims steps;                       ///< In elements, and never negative.
  llvm::SmallVector<int, 8> order;  ///< The axes by increasing step.
  /// For a store, how many share its cache lines, and so may fill its gaps. It counts itself.
  int siblings = 1;

  /// Of the distinct elements in a block of points.
  [[nodiscard]] int64_t bytes(const Dims& block) const;
  /// How many vector loads or stores a register tile needs. `whole` has the axes that it spans.
  [[nodiscard]] int64_t moves(const Dims& tile, AxisSet whole, int vector_bytes) const;

  struct Runs {
    int64_t count;
    int64_t bytes;  ///< Of each.
  };
  /// The stretches of neighbouring cache lines that a block of points touches.
  [[nodiscard]] Runs runs(const Dims& block) const;
};

/// The accesses of `stores` between the coordinates `lower` and `upper`.
std::vector<Walk> walks_of(llvm::ArrayRef<Store> stores, llvm::ArrayRef<Expr> lower,
                           llvm::ArrayRef<Expr> upper);

}  // namespace tvjit::host
