#pragma once

#include "compiler/host/tuning.h"
#include "compiler/kernel/abi.h"
#include "compiler/kernel/ir.h"
#include "compiler/nest/folds.h"
#include "compiler/schedule/schedule.h"
#include "compiler/schedule/target.h"

/// A schedule worked out in full: what `choose/` hands to `emit/`. A box is cut into chunks, which are the
/// work items and suit the caches, and a chunk into tiles, which are straight-line vector code.
namespace tvjit::host {

/// A part of a box that has vector code.
struct Region {
  Coordinates lower, upper;
  Stores stores;
  Expr condition;        ///< Under which `stores` are right. It is the same all over a tile.
  Dims tile;             ///< On each axis a power of two, or the region's whole constant extent.
  Dims grain;            ///< On each axis, a power of two that divides the first coordinate of every tile.
  int lanes = 1;         ///< Of the vectors in which it computes.
  int vector_bytes = 0;  ///< The width of its loads and shuffles.
  int unpickable_bytes = 0;  ///< Tables of wider elements may be held in registers.
  /// Whether each vector keeps to one place on the last axis, which a tile spans.
  bool is_planar = false;

  [[nodiscard]] bool is_whole(int axis) const { return constant_of(upper[axis] - lower[axis]) == tile[axis]; }
  /// The lanes of its loads and shuffles.
  [[nodiscard]] int width_of(DType type) const { return std::max(lanes, vector_bytes / size_of(type)); }
  /// The first coordinate of a tile, in terms of an axis that counts in grains.
  [[nodiscard]] Expr origin(int axis) const;
  /// The first coordinate of a tile on the last axis, for `stores` and `condition` to use. It is an axis of
  /// its own, numbered after those of a StagedOutput.
  [[nodiscard]] Expr start() const;
  [[nodiscard]] int start_axis() const { return 2 * static_cast<int>(upper.size()) + 1; }
};

enum class Writing : uint8_t {
  Cached,    ///< Ordinary stores.
  Streamed,  ///< Tiles store whole, aligned cache lines past the cache.
  Staged,    ///< A chunk is made in a buffer, and streamed from there.
};

/// A buffer that is fetched before it is needed.
struct Prefetch {
  int buffer;
  Expr lead;  ///< By how many chunks, or with folds how far along `Tiling::lead_axis`. It is uniform.
  /// If not negative, chunks pick elements from a table along this axis, and fetch the next table in order.
  int scanned_axis = -1;
};

struct Tiling {
  /// A chunk of this size spans its axis, however long that is.
  static constexpr int64_t kWhole = 0;
  /// With folds, the axis that counts the rows of a batch. It follows those of a Region.
  static constexpr int kMemberAxis = 6;

  const char* method = "points";
  Coordinates extents;
  Stores stores;  ///< Each is a Set or a Discard.
  /// If there are any, the method is `rows` or `columns`, and a chunk spans the axis 1. The tile of the one
  /// region gives the rows of a batch, the points that are folded at a time, and any columns.
  std::vector<Fold> folds;
  /// Their passes over a row. These may keep values for later ones, in the first `kept_bytes` of scratch.
  std::vector<Phase> phases;
  int64_t kept_bytes = 0;
  int fold_lanes = 1;                     ///< Of the vectors in which they fold.
  std::vector<Region> regions;            ///< Disjoint. What they leave runs one point at a time.
  Dims chunk;                             ///< On each axis a multiple of `least`, unless it spans the axis.
  Dims least;                             ///< The smallest chunk that holds a tile of every region.
  llvm::SmallVector<int, 8> order;        ///< Of the chunks, outermost axis first.
  llvm::SmallVector<int, 8> inner_order;  ///< Of the tiles in a chunk.
  /// Whether a point may run twice, so that a tile at an edge can move back over its neighbour.
  bool may_repeat = false;
  Writing writing = Writing::Cached;
  /// A staged chunk computes this many more points along the last axis, which finish its last cache lines.
  int64_t halo = 0;
  std::vector<Prefetch> prefetches;
  int lead_axis = 0;
  int64_t work = 1;  ///< For each point, about as many bytes as could be copied in its time.
  double cost = 0;   ///< The same for all points, as the searches estimate it.

  [[nodiscard]] int rank() const { return static_cast<int>(extents.size()); }
  [[nodiscard]] bool spans(int axis) const {
    return chunk[axis] == kWhole || constant_of(extents[axis]) == chunk[axis];
  }
  /// The most points that a chunk computes along `axis`.
  [[nodiscard]] int64_t room(int axis) const { return chunk[axis] + (axis == rank() - 1 ? halo : 0); }
  /// How many chunks there are along each axis, in their `order`.
  [[nodiscard]] Coordinates chunk_counts() const;
};

struct KernelPlan {
  std::vector<Tiling> tilings;  ///< One for each box.
  int largest = -1;
  /// If not negative, the boxes take turns, one for each chunk of this box.
  int pacemaker = -1;
  Schedule schedule;
};

// What every target has. See compiler/driver/lower.cpp.

/// The best plan that follows as much of `wish` as is legal.
KernelPlan plan_kernel(const Nest& nest, const HostTarget& target, const Schedule& wish);
llvm::ArrayRef<Rule> rules_of(const HostTarget& target);
/// Other wishes for the largest box.
std::vector<BoxSchedule> alternatives_to(const KernelPlan& plan);
/// Of the largest box.
inline double cost_of(const Nest& /*nest*/, const KernelPlan& plan) {
  return plan.tilings[plan.largest].cost;
}
ir::Kernel emit_kernel(const Nest& nest, const KernelPlan& plan, const HostTarget& target);
KernelSource print_kernel(const ir::Kernel& kernel, const HostTarget& target);

}  // namespace tvjit::host
