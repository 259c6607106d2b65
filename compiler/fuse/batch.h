#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/STLFunctionalExtras.h>

#include "compiler/fuse/plan.h"

/// Code that serves every batch size. The simplifier sees only concrete shapes, so a program qualifies if, at
/// its own size, it does the same to each item along the leading axis. It then means that for any number of
/// items.
namespace tvjit {

/// The axis that counts items.
inline constexpr int kBatchAxis = kMaxAxes - 1;

/// The coordinates of `shape`, with its leading axis split into kBatchAxis and the axis 0 of one item.
/// Throws ValueError if it is no multiple of `batch`.
Coordinates item_coordinates(Arena& arena, const Dims& shape, int64_t batch);

/// As "[3 * batch, 4]" for `[6, 4]` with 2 items.
std::string batched_shape(const Dims& shape, int64_t batch);

using BufferName = llvm::function_ref<std::string(int buffer)>;

/// For each buffer that `values` load from, the bytes from one item to the next, or 0 if all share it.
/// `item_bytes` gives those that a buffer's own layout has. Throws ValueError if the values depend on the
/// item in any other way.
llvm::DenseMap<int, int64_t> batch_strides(llvm::ArrayRef<Expr> values,
                                           llvm::function_ref<std::optional<int64_t>(int buffer)> item_bytes,
                                           BufferName name_of);

/// A graph's kernels for any number of items.
struct BatchedPlan {
  /// Each nest has parameters, of which the last is the number of items. Sizes are those of one item.
  Plan plan;
  std::vector<std::vector<int64_t>> parameters;  ///< For each step, the values of all but the last.
  int64_t batch = 0;                             ///< The number of items in the graph.
  llvm::DenseMap<int, int64_t> strides{0};       ///< In bytes, by slot; 0 where all items share it.
};

/// The batch is the leading extent of the first input for which that works. Each buffer must be one Input.
BatchedPlan plan_any_batch(const Graph& graph, BufferName name_of);

}  // namespace tvjit
