#pragma once

#include <optional>

#include "compiler/kernel/builder.h"
#include "compiler/schedule/access.h"
#include "compiler/schedule/target.h"

namespace tvjit::host {

/// A load whose offset is that of the access `first`, plus `step` elements for each of the `lookup`.
struct Table {
  Access first;
  Expr lookup;
  Expr step;  ///< Uniform.

  /// The elements from its first entry to its last, if that is a constant, the entries are at most a cache
  /// line apart, and all of them may be read.
  [[nodiscard]] std::optional<int64_t> span() const;
};

/// The table from which `access` picks along some of `axes`.
std::optional<Table> table_of(const Access& access, AxisSet axes);

/// The widest element, in bytes, that `pick` cannot take on this target.
int unpickable_bytes(const HostTarget& target);
/// The most elements of `type` from which `pick` beats a gather.
int most_picked(DType type);

/// The elements at `positions` among those of `registers`, which are 64 bytes each. There are no more
/// positions than one register has lanes.
ir::Value pick(ir::Builder& builder, llvm::ArrayRef<ir::Value> registers, ir::Value positions);

}  // namespace tvjit::host
