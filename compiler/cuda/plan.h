#pragma once

#include <variant>

#include "compiler/cuda/tuning.h"
#include "compiler/kernel/abi.h"
#include "compiler/kernel/ir.h"
#include "compiler/schedule/footprint.h"
#include "compiler/schedule/schedule.h"
#include "compiler/schedule/target.h"

/// A schedule worked out in full: what `choose/` hands to `emit/`. docs/gpu-kernels.md explains the words.
namespace tvjit::cuda {

/// The packs of a box, in row-major order, are dealt out to the threads. There is no shared memory.
struct DirectPlan {
  const char* method;  ///< `vectors` or `elements`.
  Dims pack;
  Coordinates counts;  ///< Of packs, on each axis.
  Stores stores;       ///< Of one pack.
  int64_t steps = 1;   ///< How many packs a thread takes.
};

/// `stores` at each point of the axes on which `counts` is more than 1. On each, a thread takes the
/// coordinates `lane + step * lanes`; its lanes are the digits of its number, with the last axis fastest.
struct Sweep {
  Stores stores;
  Dims counts;
  Dims lanes;
  int threads = kThreads;  ///< Of the block, which may be more than the lanes need.
  Expr condition;          ///< If not null, a block where it fails has nothing to store.

  [[nodiscard]] Dims steps() const {
    Dims steps = counts;
    for (int axis = 0; axis < steps.size(); ++axis) steps[axis] = ceil_div(counts[axis], lanes[axis]);
    return steps;
  }
};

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

  /// What a block copies into shared memory before it uses any, if that is most of what it loads, or else 0.
  int64_t staged_bytes = 0;
  double work = 0;  ///< About how many instructions its threads run, for each byte that it loads or stores.
  double cost = 0;  ///< About the cycles that a multiprocessor spends on each point.
  bool is_smooth = true;    ///< Whether no access is known to conflict badly or to waste sectors.
  std::vector<Dims> packs;  ///< All that suit the box.
};

/// A box with folds and no columns. A team of threads takes each row, in rounds of `team * steps * pack`
/// points.
struct RowPlan {
  Box box;
  int64_t pack;   ///< Neighbouring points that a thread takes together.
  int64_t steps;  ///< How many packs it takes in a round.
  int64_t team;
  /// If not, there is one round, and the row stays in registers from phase to phase.
  bool loops;
  /// If there is one, the box is a block's rows, the axis 2 counts the blocks, and some of its accesses go to
  /// the stages of this tile.
  std::optional<TilePlan> tile;
};

/// A box with folds and columns. A team of threads takes each pack of columns, and each member a stretch of
/// its points, in rounds of `steps`. The teams of a block lie side by side.
struct ColumnPlan {
  Box box;
  int64_t pack, steps, team;

  /// The most that a member may take. It is a power of two.
  [[nodiscard]] int64_t most_rounds() const {
    const int64_t length = std::min(box.extents[1]->range.high, kLongestColumn);
    return static_cast<int64_t>(llvm::PowerOf2Ceil(ceil_div(length, team * steps)));
  }
};

/// Two blocks sum what is added to the first and the last byte of a buffer. See `without_lone_bytes`.
struct LoneBytesPlan {
  int buffer;
};

/// A box, or a part of one, with a range of the blocks.
struct Part {
  std::variant<DirectPlan, TilePlan, RowPlan, ColumnPlan, LoneBytesPlan> plan;
  Expr blocks;
  int64_t shared_bytes = 0;
};

struct KernelPlan {
  std::vector<Part> parts;  ///< The largest comes last.
  int threads;
  Schedule schedule;
  /// Whether the blocks of the last two parts are mixed, so that the later finds its source in L2.
  bool takes_turns = false;
};

// What every target has. See compiler/driver/lower.cpp.

/// The best plan that follows as much of `wish` as is legal.
KernelPlan plan_kernel(const Nest& nest, const CudaTarget& target, const Schedule& wish);
llvm::ArrayRef<Rule> rules_of(const CudaTarget& target);
/// Other wishes for the largest box.
std::vector<BoxSchedule> alternatives_to(const KernelPlan& plan);
/// Of the largest box, in cycles for each point.
double cost_of(const Nest& nest, const KernelPlan& plan);
ir::Kernel emit_kernel(const Nest& nest, const KernelPlan& plan, const CudaTarget& target);
KernelSource print_kernel(const ir::Kernel& kernel, const CudaTarget& target);

}  // namespace tvjit::cuda
