#pragma once

#include "compiler/nest/nest.h"
#include "tvjit/shape.h"

namespace tvjit {

/// A box with known extents, on its way to the simplest axes.
struct Draft {
  Dims extents;
  Stores stores;

  [[nodiscard]] Arena& arena() const { return *stores[0].offset->arena; }
  [[nodiscard]] int64_t volume() const { return count_elements(extents); }
};

/// `draft` over new extents, where its old axis `k` is `coordinates[k]`.
Draft remap(const Draft& draft, Dims extents, llvm::ArrayRef<Expr> coordinates);

/// The part of `draft` with `first <= axis < last`, starting at 0 again.
Draft restrict_axis(const Draft& draft, int axis, int64_t first, int64_t last);

/// Reorders and reverses the axes so that the first store walks its memory forwards.
Draft in_store_order(const Draft& draft);

/// The same points in the same order, over the axes that leave the fewest divisions, and then the fewest
/// axes.
Draft with_simplest_axes(Draft draft);

/// Whether a Quotient takes so few values that it is better seen as a guard.
inline bool is_switch(Expr quotient) { return quotient->range.width() <= 3; }

/// The quotients that are no switches.
int count_divisions(const Draft& draft);

/// If the divisions along the axis 0 repeat within a few steps, gives each point the stores of all those.
Draft with_period_unrolled(const Draft& draft);

}  // namespace tvjit
