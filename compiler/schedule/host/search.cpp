#include "compiler/schedule/host/search.h"

#include <bit>
#include <limits>

#include <llvm/Support/MathExtras.h>

namespace tvjit::host {
namespace {

constexpr double kForbidden = std::numeric_limits<double>::infinity();

/// A tile's values must fit in registers, and its code must compile in a few milliseconds.
constexpr int kMostRegisters = 16;
constexpr int kMostMoves = 112;
/// In instructions.
constexpr double kLoopCost = 2;
constexpr double kLoadCost = 2.5;  ///< With its share of the shuffles.
/// In bytes that could have been moved instead.
constexpr double kChunkCost = 256;
constexpr int64_t kMostStoredBytes = 64 << 10;

using Cost = llvm::function_ref<double(const Dims&)>;
/// The sizes to try next on an axis.
using Options = llvm::function_ref<llvm::SmallVector<int64_t, 2>(int axis, int64_t size)>;

/// Takes the best step while that saves the fraction `least_gain` of the cost.
Dims climb(Dims sizes, Options options, Cost cost, Cost least_gain) {
  for (double current = cost(sizes);;) {
    Dims best = sizes;
    double lowest = current * (1 - least_gain(sizes));
    for (int axis = sizes.size() - 1; axis >= 0; --axis)
      for (const int64_t size : options(axis, sizes[axis])) {
        Dims trial = sizes;
        trial[axis] = size;
        if (const double value = cost(trial); value < lowest)
          std::tie(best, lowest) = std::pair(trial, value);
      }
    if (best == sizes) return sizes;
    sizes = best;
    current = lowest;
  }
}

int64_t doubled(int64_t size) { return static_cast<int64_t>(llvm::NextPowerOf2(size)); }

double count_blocks(const Dims& extents, const Dims& block) {
  double count = 1;
  for (int axis = 0; axis < block.size(); ++axis)
    count *= static_cast<double>(ceil_div(extents[axis], block[axis]));
  return count;
}

bool is_computed(Expr node) { return node->kind == Kind::Apply || node->kind == Kind::Cast; }

class TileSearch {
 public:
  TileSearch(const Region& region, const TileLimits& limits)
      : limits_{limits.vector_bytes, limits.streams, limits.fixed | region.condition->axes},
        walks_(walks_of(region.stores, region.lower, region.upper)),
        operations_(static_cast<double>(operations_of(region.stores))) {
    for (auto [lower, upper] : llvm::zip(region.lower, region.upper)) extents_.push_back(upper - lower);
    typical_ = estimates_of(extents_);

    for (const Store& store : region.stores)
      narrowest_store_ = std::min(narrowest_store_, size_of(store.value->type));
    for (const Walk& walk : walks_) widest_ = std::max(widest_, size_of(walk.type));

    for (const Expr node : nodes_under(roots_of(region.stores)))
      if (is_computed(node)) widest_computed_ = std::max(widest_computed_, size_of(node->type));
    // Stores fill their registers, unless a value on the way would then take more than four.
    lanes_ = std::min(limits.vector_bytes / narrowest_store_,
                      4 * limits.vector_bytes / std::max(widest_, widest_computed_));
  }

  TileCosts run(Region& region) const {
    const Dims point = Dims::filled(typical_.size(), 1);
    const Dims free = grow(point);
    const Dims along_rows = grow(row_of_stores());
    // Whole lines of stores can be streamed as they are, which is worth some more instructions.
    const double bonus = limits_.streams ? knob("BONUS", 130) / 100.0 : 1;
    region.tile = cost(along_rows) <= bonus * cost(free) ? along_rows : free;
    region.lanes = lanes_;
    return {cost(region.tile), cost(point)};
  }

 private:
  [[nodiscard]] Dims grow(const Dims& start) const {
    return climb(
        start, [&](int axis, int64_t size) { return options(axis, size); },
        [&](const Dims& tile) { return cost(tile); },
        [&](const Dims& tile) { return product_of(tile) < lanes_ ? 0.01 : knob("TGAIN", 12) / 100.0; });
  }

  [[nodiscard]] int store_bytes() const { return limits_.streams ? kLineBytes : limits_.vector_bytes; }

  /// The tile that fills one store from the last axes.
  [[nodiscard]] Dims row_of_stores() const {
    Dims tile = Dims::filled(typical_.size(), 1);
    for (int axis = tile.size() - 1; axis >= 0; --axis)
      while (product_of(tile) * narrowest_store_ < store_bytes()) {
        const auto sizes = options(axis, tile[axis]);
        if (sizes.empty()) break;
        tile[axis] = sizes.front();
      }
    return tile;
  }

  [[nodiscard]] llvm::SmallVector<int64_t, 2> options(int axis, int64_t size) const {
    const int64_t extent = typical_[axis];
    const int64_t next = doubled(size);
    if ((limits_.fixed & axis_bit(axis)) != 0 || size >= extent) return {};
    // A later, shorter extent that a tile does not fit in would run one point at a time.
    if (!constant_of(extents_[axis]))
      return next * (next > lanes_ ? 8 : 1) <= extent ? llvm::SmallVector<int64_t, 2>{next}
                                                      : llvm::SmallVector<int64_t, 2>{};
    if (next >= extent) return {extent};
    // Guards and clamps on an axis that a tile spans are settled at compile time.
    const bool is_irregular =
        llvm::any_of(walks_, [&](const Walk& walk) { return walk.motions[axis] == Walk::Motion::Irregular; });
    if (extent < 2 * next || is_irregular) return {next, extent};
    return {next};
  }

  [[nodiscard]] double cost(const Dims& tile) const {
    const int64_t points = product_of(tile);
    if (points > kMostRegisters * limits_.vector_bytes / widest_) return kForbidden;
    AxisSet whole = 0;
    for (int axis = 0; axis < tile.size(); ++axis)
      if (constant_of(extents_[axis]) == tile[axis]) whole |= axis_bit(axis);
    const auto vectors = static_cast<double>(
        std::max(ceil_div(points, lanes_), ceil_div(points * widest_computed_, limits_.vector_bytes)));
    double total = kLoopCost + vectors * operations_;
    for (const Walk& walk : walks_) {
      const int64_t moves = walk.moves(tile, whole, walk.is_store() ? store_bytes() : limits_.vector_bytes);
      if (moves > kMostMoves) return kForbidden;
      total += static_cast<double>(moves) * (walk.is_store() ? knob("SCOST", 25) / 10.0 : kLoadCost);
    }
    return total * count_blocks(typical_, tile);
  }

  TileLimits limits_;
  std::vector<Walk> walks_;
  double operations_;
  Coordinates extents_;
  Dims typical_;
  int widest_ = 1;  ///< The largest element in memory.
  int lanes_;
  int widest_computed_ = 1;
  int narrowest_store_ = 8;
};

}  // namespace

Dims estimates_of(llvm::ArrayRef<Expr> uniforms) {
  Dims values;
  for (const Expr uniform : uniforms) values.push_back(std::max<int64_t>(estimate(uniform), 1));
  return values;
}

int64_t product_of(const Dims& sizes) {
  uint64_t product = 1;
  for (const int64_t size : sizes) product = llvm::SaturatingMultiply<uint64_t>(product, size);
  return static_cast<int64_t>(std::min<uint64_t>(product, INT64_MAX));
}

int64_t operations_of(llvm::ArrayRef<Store> stores) {
  int64_t count = 0;
  for (const Expr node : nodes_under(roots_of(stores))) {
    const bool is_maths =
        node->kind == Kind::Apply &&
        (node->number == static_cast<int>(Op::Pow) ||
         (node->number >= static_cast<int>(Op::Exp) && node->number <= static_cast<int>(Op::Cos)));
    if (is_maths) count += 20;
    if (is_computed(node) || node->kind == Kind::Choose) count += 1;
    if (node->kind == Kind::Lookup || node->kind == Kind::Quotient) count += node->is_uniform() ? 0 : 4;
  }
  return count;
}

TileCosts choose_tile(Region& region, const TileLimits& limits) {
  return TileSearch(region, limits).run(region);
}

Chunk choose_chunk(llvm::ArrayRef<Expr> extents, const Dims& least, llvm::ArrayRef<Walk> walks,
                   const ChunkLimits& limits) {
  const Dims typical = estimates_of(extents);
  int64_t stored_bytes = 0;
  for (const Walk& walk : walks) stored_bytes += walk.is_store() ? size_of(walk.type) : 0;
  const auto options = [&](int axis, int64_t size) -> llvm::SmallVector<int64_t, 2> {
    const int64_t next = doubled(size);
    if (size >= typical[axis]) return {};
    if (!constant_of(extents[axis]) || 2 * next <= typical[axis]) return {next};
    if (next >= typical[axis]) return {typical[axis]};
    return {next, typical[axis]};
  };
  const auto cost = [&](Dims chunk) {
    // A staged chunk needs room on the stack for the largest extents that it could meet.
    if (product_of(chunk) > kMostStoredBytes / std::max<int64_t>(stored_bytes, 1)) return kForbidden;
    double count = 1;
    for (int axis = 0; axis < chunk.size(); ++axis) {
      // The last chunk along an axis is smaller, so the typical one is too.
      const int64_t along = ceil_div(typical[axis], chunk[axis]);
      chunk[axis] = ceil_div(typical[axis], along);
      count *= static_cast<double>(along);
    }
    double bytes = 0;
    double starts = kChunkCost;
    for (const Walk& walk : walks) {
      const Walk::Runs runs = walk.runs(chunk);
      bytes += static_cast<double>(runs.count * runs.bytes);
      starts +=
          static_cast<double>(runs.count * (walk.is_store() ? limits.store_run_cost : knob("LRUN", 128)));
    }
    return bytes > static_cast<double>(limits.bytes) ? kForbidden : (bytes + starts) * count;
  };
  const Dims sizes = climb(least, options, cost, [](const Dims&) { return knob("CGAIN", 20) / 1000.0; });
  return {sizes, cost(sizes)};
}

}  // namespace tvjit::host
