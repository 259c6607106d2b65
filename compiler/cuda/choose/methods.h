#pragma once

#include "compiler/cuda/plan.h"

/// The methods by which a box can run.
namespace tvjit::cuda {

/// What a box may spend, and what the user wishes for it.
struct Effort {
  /// About how many bytes a block should store, for there to be enough blocks to fill the chip.
  int64_t block_bytes = 0;
  int64_t shared_bytes = 0;
  int threads = kThreads;
  BoxSchedule wish;
};

/// Each thread moves vectors from memory to memory. Unless it is wished for, this gives nothing if the map
/// does not let it do so well. No store may be atomic.
std::optional<Part> plan_vectors(const Nest& nest, const Box& box, const Effort& effort);

/// The same with single elements, for any box at all.
Part plan_elements(const Nest& nest, const Box& box, const Effort& effort);

/// Each block passes a tile through shared memory. Gives nothing if no access is worth staging.
std::optional<Part> plan_tiles(const Nest& nest, const Box& box, const Effort& effort);

/// The stages of one tile for a method that spreads its threads itself, as `sample` shows for the given
/// stores. The `compute` of the plan has only the stores. Gives nothing if no stage is worth it.
std::optional<TilePlan> plan_stages(const Nest& nest, const Box& box, const Dims& sizes, const Dims& pack,
                                    int threads, llvm::function_ref<Sweep(const Stores&)> sample);

/// The one method for a box with folds, and that for one with columns too.
Part plan_rows(const Nest& nest, const Box& box, const Effort& effort);
Part plan_columns(const Nest& nest, const Box& box, const Effort& effort);

/// As `TilePlan::cost`.
double cost_of(const Nest& nest, const DirectPlan& plan);

}  // namespace tvjit::cuda
