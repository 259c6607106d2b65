#pragma once

#include <bit>

#include "compiler/nest/draft.h"

/// The order of a fold, and the passes that a box with folds takes.
namespace tvjit {

/// The one order of every fold: it combines neighbours in pairs, again and again, and an odd last one waits
/// for the next round. Each aligned block of a power of two is a subtree. So a schedule may fold such blocks
/// anywhere, and then their results in the same way.
template <class T>
T pair_tree(llvm::SmallVector<T> items, const auto& combine) {
  for (size_t count = items.size(); count > 1; count = (count + 1) / 2)
    for (size_t k = 0; k < count; k += 2)
      items[k / 2] = k + 1 < count ? combine(items[k], items[k + 1]) : items[k];
  return items.empty() ? T() : items[0];
}

/// How many bits the number of points in a column can have.
inline int levels_of(Expr length) {
  return std::bit_width<uint64_t>(std::min(length->range.high, kLongestColumn));
}

/// One pass over the points of a row.
struct Phase {
  llvm::SmallVector<int, 2> folds;  ///< Their numbers. The last phase has none.
  Stores stores;                    ///< A Discard of each fold's value, or else the stores of each point.
};

/// Folds that need nothing of each other share a phase.
std::vector<Phase> phases_of(const Box& box);

/// The stores that are done once for each row, or each of its columns.
Stores stores_of_row(const Box& box);

/// The values and indices under `stores` that are the same all along a row, operands first.
llvm::SmallVector<Expr> row_invariants(llvm::ArrayRef<Store> stores);

/// Gives a box folds and stores of its own for each coordinate of an axis 3, over which its expressions run.
Box with_strands_unrolled(const Box& box, int64_t strands);

/// A box with short rows as one with no folds, and no axis 1: it has stores of its own for each point.
Draft with_points_unrolled(const Box& box);

}  // namespace tvjit
