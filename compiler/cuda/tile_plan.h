#pragma once

#include "compiler/cuda/box_schedule.h"
#include "compiler/cuda/stage.h"

namespace tvjit::cuda {

/// How a block works through one tile: it fills the stages of loads, computes, and empties those of stores.
struct TilePlan {
  Dims sizes;
  Dims pack;
  Overlap overlap;
  Coordinates tiles;  ///< On each axis.
  std::vector<Sweep> fills;
  Sweep compute;
  std::vector<Sweep> drains;
  int64_t shared_bytes = 0;
  /// As in BoxSchedule.
  int64_t staged_bytes = 0;
  double work = 0;
  /// About the cycles that a multiprocessor spends on each point.
  double cost = 0;
  /// Whether no access is known to conflict badly or to waste sectors.
  bool is_smooth = true;
};

/// The best plan in which each thread computes whole packs. Gives nothing if no stream is worth staging.
std::optional<TilePlan> plan_tile(const Nest& nest, const Box& box, const Dims& pack, const Effort& effort);

}  // namespace tvjit::cuda
