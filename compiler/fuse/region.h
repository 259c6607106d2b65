#pragma once

#include "compiler/fuse/nest.h"
#include "tvjit/shape.h"

namespace tvjit {

/// A box with known extents, on its way to the simplest axes.
struct Region {
  Dims extents;
  Stores stores;

  [[nodiscard]] Arena& arena() const { return *stores[0].offset->arena; }
  [[nodiscard]] int64_t volume() const { return count_elements(extents); }
};

/// `region` over new extents, where its old axis `k` is `coordinates[k]`.
Region remap(const Region& region, Dims extents, llvm::ArrayRef<Expr> coordinates);

/// The part of `region` with `first <= axis < last`, starting at 0 again.
Region restrict_axis(const Region& region, int axis, int64_t first, int64_t last);

/// Reorders and reverses the axes so that the first store walks its memory forwards.
Region in_store_order(const Region& region);

/// The same points in the same order, over the axes that leave the fewest divisions, and then the fewest
/// axes.
Region with_simplest_axes(Region region);

/// Whether a Quotient takes so few values that it is better seen as a guard.
inline bool is_switch(Expr quotient) { return quotient->range.width() <= 3; }

/// The quotients that are no switches.
int count_divisions(const Region& region);

}  // namespace tvjit
