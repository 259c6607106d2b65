#include "compiler/host/search.h"

#include <bit>
#include <limits>
#include <map>

#include <llvm/ADT/Sequence.h>
#include <llvm/Support/MathExtras.h>

#include "compiler/host/table.h"

namespace tvjit::host {
namespace {

constexpr double kForbidden = std::numeric_limits<double>::infinity();

/// A tile's values must fit in registers, and its code must compile in a few milliseconds.
constexpr int kMostRegisters = 16;
constexpr int kMostMoves = 112;
constexpr int kMostPlanes = 8;
/// In instructions.
constexpr double kLoopCost = 2;
constexpr double kMoveCost = 2.5;  ///< Of a load or a store, with its share of the shuffles.
/// In bytes that could have been moved instead.
constexpr double kChunkCost = 256;
constexpr int64_t kLoadRunCost = 128;
/// The fractions of the cost that a larger size must save.
constexpr double kLeastGainOfLanes = 0.01;
constexpr double kLeastGainOfTile = 0.12;
constexpr double kLeastGainOfChunk = 0.02;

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

int operations_in(Expr node) {
  if (node->kind == Kind::Lookup || node->kind == Kind::Quotient) return node->is_uniform() ? 0 : 4;
  const bool is_maths =
      node->kind == Kind::Apply &&
      (node->number == static_cast<int>(Op::Pow) ||
       (node->number >= static_cast<int>(Op::Exp) && node->number <= static_cast<int>(Op::Cos)));
  if (is_maths) return 21;
  return is_computed(node) || node->kind == Kind::Choose ? 1 : 0;
}

/// The registers that hold the table from which a load picks along the last axis, or 0 if there is none.
int64_t table_registers(const Walk& walk) {
  if (walk.is_store() || walk.strides.empty()) return 0;
  const std::optional<Table> table = table_of(walk, axis_bit(static_cast<int>(walk.strides.size()) - 1));
  const int64_t span = table && table->first.strides.back() ? table->span().value_or(0) : 0;
  return span > most_picked(walk.type) ? 0 : ceil_div(span * size_of(walk.type), kLineBytes);
}

class TileSearch {
 public:
  TileSearch(const Region& region, const TileLimits& limits)
      : vector_bytes_(region.vector_bytes),
        streams_(limits.streams),
        fixed_(limits.fixed | region.condition->axes),
        walks_(walks_of(region.stores, region.lower, region.upper)) {
    for (auto [lower, upper] : llvm::zip(region.lower, region.upper)) extents_.push_back(upper - lower);
    typical_ = estimates_of(extents_);

    for (const Store& store : region.stores)
      narrowest_store_ = std::min(narrowest_store_, size_of(store.value->type));
    int widest = 1;
    for (const Walk& walk : walks_) {
      widest = std::max(widest, size_of(walk.type));
      table_registers_.push_back(size_of(walk.type) > region.unpickable_bytes ? table_registers(walk) : 0);
    }

    for (const Expr node : nodes_under(roots_of(region.stores))) {
      if (is_computed(node)) widest_computed_ = std::max(widest_computed_, size_of(node->type));
      last_axis_chooses_ |= node->kind == Kind::Choose && extents_.size() > 1 &&
                            node[0]->axes == axis_bit(static_cast<int>(extents_.size()) - 1);
      // Sharing the work on indices is not worth a tile that cuts across rows.
      operations_[is_computed(node) ? node->axes : ~AxisSet{0}] += operations_in(node);
    }
    // Stores fill their registers, unless a value on the way would then take more than four.
    lanes_ =
        std::min(vector_bytes_ / narrowest_store_, 4 * vector_bytes_ / std::max(widest, widest_computed_));
  }

  TileCosts run(Region& region) const {
    const Dims point = Dims::filled(typical_.size(), 1);
    const Dims free = grow(point);
    const Dims along_rows = grow(row_of_stores());
    // Whole lines of stores can be streamed as they are, which is worth some more instructions.
    const double bonus = streams_ ? 1.3 : 1;
    region.tile = cost(along_rows) <= bonus * cost(free) ? along_rows : free;
    region.lanes = lanes_;
    region.is_planar = suits_planes(region.tile);
    return {cost(region.tile), cost(point)};
  }

 private:
  [[nodiscard]] Dims grow(const Dims& start) const {
    return climb(
        start, [&](int axis, int64_t size) { return options(axis, size); },
        [&](const Dims& tile) { return cost(tile); },
        [&](const Dims& tile) { return product_of(tile) < lanes_ ? kLeastGainOfLanes : kLeastGainOfTile; });
  }

  /// Where the last axis chooses between formulas, as in a stack, a vector across it would compute them all.
  [[nodiscard]] bool suits_planes(const Dims& tile) const {
    const int last = tile.size() - 1;
    if (!last_axis_chooses_ || constant_of(extents_[last]) != tile[last] || tile[last] > kMostPlanes)
      return false;
    return llvm::all_of(walks_, [&](const Walk& walk) {
      return llvm::all_of(llvm::seq(last), [&](int axis) {
        return tile[axis] == 1 || walk.motions[axis] < Walk::Motion::Irregular;
      });
    });
  }

  [[nodiscard]] int store_bytes() const { return streams_ ? kLineBytes : vector_bytes_; }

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
    if ((fixed_ & axis_bit(axis)) != 0 || size >= extent) return {};
    // A later, shorter extent that a tile does not fit in would run one point at a time.
    if (!constant_of(extents_[axis])) {
      if (next * (next > lanes_ ? 8 : 1) > extent) return {};
      return {next};
    }
    if (next >= extent) return {extent};
    // Guards and clamps on an axis that a tile spans are settled at compile time.
    const bool is_irregular =
        llvm::any_of(walks_, [&](const Walk& walk) { return walk.motions[axis] == Walk::Motion::Irregular; });
    if (extent < 2 * next || is_irregular) return {next, extent};
    return {next};
  }

  /// How many of a tile's vectors share each value that depends on `axes` alone.
  [[nodiscard]] double repeats(const Dims& tile, AxisSet axes) const {
    int64_t count = 1;
    for (int64_t axis = tile.size() - 1, pitch = 1; axis >= 0; pitch *= tile[axis--])
      if (pitch >= lanes_ && (axes & axis_bit(axis)) == 0) count *= tile[axis];
    return static_cast<double>(count);
  }

  [[nodiscard]] double cost(const Dims& tile) const {
    const int64_t points = product_of(tile);
    if (points > kMostRegisters * vector_bytes_ / widest_computed_) return kForbidden;
    AxisSet whole = 0;
    for (int axis = 0; axis < tile.size(); ++axis)
      if (constant_of(extents_[axis]) == tile[axis]) whole |= axis_bit(axis);
    // Each operation of a planar tile belongs to about one plane.
    const int64_t computed = suits_planes(tile) ? points / tile.back() : points;
    const auto vectors = static_cast<double>(
        std::max(ceil_div(computed, lanes_), ceil_div(computed * widest_computed_, vector_bytes_)));
    double total = kLoopCost;
    for (const auto& [axes, count] : operations_) total += count * vectors / repeats(tile, axes);
    for (auto [walk, registers] : llvm::zip(walks_, table_registers_)) {
      int64_t moves = walk.moves(tile, whole, walk.is_store() ? store_bytes() : vector_bytes_);
      if (registers > 0)
        moves = std::min(moves, points / tile.back() * ceil_div(tile.back(), lanes_) * registers);
      if (moves > kMostMoves || walk.bytes(tile) > int64_t{kMostRegisters} * vector_bytes_) return kForbidden;
      total += static_cast<double>(moves) * kMoveCost;
    }
    return total * count_blocks(typical_, tile);
  }

  int vector_bytes_;
  bool streams_;
  AxisSet fixed_;
  std::vector<Walk> walks_;
  llvm::SmallVector<int64_t> table_registers_;  ///< For each walk.
  std::map<AxisSet, int> operations_;           ///< By the axes that they depend on.
  Coordinates extents_;
  Dims typical_;

  bool last_axis_chooses_ = false;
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
  for (const Expr node : nodes_under(roots_of(stores))) count += operations_in(node);
  return count;
}

TileCosts choose_tile(Region& region, const TileLimits& limits) {
  return TileSearch(region, limits).run(region);
}

Chunk choose_chunk(llvm::ArrayRef<Expr> extents, const Dims& least, llvm::ArrayRef<Walk> walks,
                   const ChunkLimits& limits) {
  const Dims typical = estimates_of(extents);

  const auto options = [&](int axis, int64_t size) -> llvm::SmallVector<int64_t, 2> {
    const int64_t next = doubled(size);
    if (size >= typical[axis]) return {};
    if (!constant_of(extents[axis]) || 2 * next <= typical[axis]) return {next};
    if (next >= typical[axis]) return {typical[axis]};
    return {next, typical[axis]};
  };
  const auto cost = [&](Dims chunk) {
    if (product_of(chunk) > limits.points) return kForbidden;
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
      bytes += runs.footprint();
      starts += runs.count * static_cast<double>(walk.is_store() ? limits.store_run_cost : kLoadRunCost);
    }
    return bytes > static_cast<double>(limits.bytes) ? kForbidden : (bytes + starts) * count;
  };
  Dims sizes = climb(least, options, cost, [](const Dims&) { return kLeastGainOfChunk; });
  const double total = cost(sizes);
  // Each chunk prefetches as much of the next as it has itself, so they had best be alike.
  for (auto [size, unit, extent] : llvm::zip(sizes, least, typical)) {
    if (size >= extent) continue;
    const int64_t step = std::max(unit, std::min<int64_t>(size / 4, kLineBytes));
    size = ceil_div(extent, ceil_div(extent, size) * step) * step;
  }
  return {sizes, total};
}

}  // namespace tvjit::host
