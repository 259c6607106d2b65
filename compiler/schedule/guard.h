#pragma once

#include "compiler/nest/nest.h"

/// Threads and lanes come in round numbers, so some of their points lie past the end of an axis.
namespace tvjit {

/// An axis that a schedule walks further than it goes.
struct Overrun {
  int axis;
  int64_t excess;  ///< By how much, at most.
  Expr extent;

  /// The axis, with the longer range.
  [[nodiscard]] Expr coordinate() const;
  [[nodiscard]] Expr condition() const { return less(coordinate(), extent); }
};

/// `stores` over longer axes. Past an extent they store nothing and report no index, and they load only what
/// does not depend on that axis.
Stores guarded(llvm::ArrayRef<Store> stores, llvm::ArrayRef<Overrun> overruns);

/// The box, with each index loaded and checked once for a whole row, rather than only at the points of the
/// row that use it. The same elements are read and the same errors found.
Box with_row_indices(const Box& box);

/// The conditions that must all hold for `condition` to hold. None is a Both, or always true.
llvm::SmallVector<Expr, 4> conjuncts_of(Expr condition);

}  // namespace tvjit
