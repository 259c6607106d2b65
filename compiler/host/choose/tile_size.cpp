#include "compiler/host/choose/tile_size.h"

#include <bit>
#include <map>

#include <llvm/ADT/Sequence.h>

#include "compiler/host/table.h"

namespace tvjit::host {
namespace {

double count_blocks(const Dims& extents, const Dims& block) {
  double count = 1;
  for (int axis = 0; axis < block.size(); ++axis)
    count *= static_cast<double>(ceil_div(extents[axis], block[axis]));
  return count;
}

bool is_computed(Expr node) { return node->kind == Kind::Apply || node->kind == Kind::Cast; }

int operations_in(Expr node) {
  if (node->kind == Kind::Lookup || node->kind == Kind::Quotient) return node->is_uniform() ? 0 : kIndexCost;
  if (node->kind == Kind::Apply && info_of(static_cast<Op>(node->number)).cost == OpCost::Maths)
    return kMathsCost;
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
      : vector_bytes_(limits.vector_bytes),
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
      table_registers_.push_back(size_of(walk.type) > limits.unpickable_bytes ? table_registers(walk) : 0);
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

  TileCosts run(Region& region, const std::optional<Dims>& wished) const {
    const Dims point = Dims::filled(typical_.size(), 1);
    const Dims free = grown(point), along_rows = grown(row_of_stores());
    region.tile = cost(along_rows) <= (streams_ ? kWorthOfWholeLines : 1) * cost(free) ? along_rows : free;
    if (const Dims lines = row_of_stores(/*fills_lines=*/true); streams_ && cost(lines) < cost(region.tile))
      region.tile = lines;
    if (wished && is_legal(*wished)) region.tile = *wished;
    region.lanes = lanes_;
    region.is_planar = suits_planes(region.tile);
    return {cost(region.tile), cost(point)};
  }

 private:
  [[nodiscard]] bool is_legal(const Dims& tile) const {
    return product_over(tile) <= int64_t{kMostRegisters} * kLineBytes &&
           llvm::all_of(llvm::seq(tile.size()), [&](int axis) {
             const int64_t size = tile[axis], extent = constant_of(extents_[axis]).value_or(INT64_MAX);
             if ((fixed_ & axis_bit(axis)) != 0) return size == 1;
             return size == extent || (size < extent && std::has_single_bit<uint64_t>(size));
           });
  }

  [[nodiscard]] Dims grown(const Dims& start) const {
    return grow(
        start, [&](const Dims& tile, int axis) { return options(axis, tile[axis]); },
        [&](const Dims& tile) { return cost(tile); },
        [&](const Growth& step) {
          return step.if_it_saves(product_over(step.from) < lanes_ ? kLeastGainOfLanes : kLeastGainOfTile);
        });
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

  /// The tile that fills one store from the last axes, or as many as make whole lines.
  [[nodiscard]] Dims row_of_stores(bool fills_lines = false) const {
    Dims tile = Dims::filled(typical_.size(), 1);
    for (int axis = tile.size() - 1; axis >= 0; --axis)
      while (fills_lines ? product_over(tile) * narrowest_store_ % kLineBytes != 0
                         : product_over(tile) * narrowest_store_ < store_bytes()) {
        const auto sizes = options(axis, tile[axis]);
        if (sizes.empty()) break;
        tile[axis] = sizes.front();
      }
    return tile;
  }

  [[nodiscard]] SizesToTry options(int axis, int64_t size) const {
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
    const int64_t points = product_over(tile);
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

int64_t operations_of(llvm::ArrayRef<Expr> roots, AxisSet axes) {
  int64_t count = 0;
  for (const Expr node : nodes_under(roots)) count += (node->axes & axes) == axes ? operations_in(node) : 0;
  return count;
}

TileCosts choose_tile(Region& region, const TileLimits& limits) {
  region.vector_bytes = limits.vector_bytes;
  region.unpickable_bytes = limits.unpickable_bytes;
  return TileSearch(region, limits).run(region, limits.wished);
}

}  // namespace tvjit::host
