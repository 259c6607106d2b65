#pragma once

#include <optional>

#include <llvm/ADT/STLFunctionalExtras.h>

#include "compiler/nest/nest.h"

namespace tvjit {

/// Where to cut an axis so that a guard, a minimum or a quotient of few values is settled on either side.
struct Cut {
  int axis;
  /// It stays open in `[first, last)`, which is empty if it depends on this axis alone.
  int64_t first;
  int64_t last;

  [[nodiscard]] bool is_exact() const { return first == last; }
  /// The two or three parts of the axis' `range`.
  [[nodiscard]] llvm::SmallVector<Range, 3> parts_of(Range range) const;
};

/// The cut that settles the largest share of the points, and of those the outermost, that `accepts` allows.
/// At most `most_open` of them stay open.
std::optional<Cut> best_cut(llvm::ArrayRef<Store> stores, llvm::function_ref<bool(const Cut&)> accepts,
                            double most_open = 0.5);

}  // namespace tvjit
