#include "compiler/cuda/choose/tile_size.h"

#include <bit>
#include <cmath>
#include <numeric>

#include "compiler/cuda/choose/tile_cost.h"
#include "compiler/cuda/requests.h"
#include "compiler/index/value.h"

namespace tvjit::cuda {
namespace {

/// The sizes to try next on one axis: some multiples, or all of it where that is near.
SizesToTry larger_sizes(int64_t size, int64_t pack, Expr extent) {
  SizesToTry sizes;
  const int64_t whole = llvm::alignTo(estimate(extent), pack);
  if (size >= whole) return sizes;
  for (const int64_t factor : {2, 8})
    if (!constant_of(extent) ? size * factor < 2 * whole : size * factor < whole)
      sizes.push_back(size * factor);
  if (constant_of(extent)) sizes.push_back(whole);
  return sizes;
}

/// About how much code a tile unrolls to, over all threads, if they share what they can.
int64_t code_size(llvm::ArrayRef<Expr> nodes, const Dims& tile) {
  int64_t size = 0;
  for (const Expr node : nodes) {
    const bool is_step = node->kind == Kind::Load || node->kind == Kind::Apply || node->kind == Kind::Cast ||
                         node->kind == Kind::Lookup;
    if (is_step) size += product_over(tile, node->axes) * (can_fail(node) ? kLookupOperations : 1);
  }
  return size;
}

double useful_points(const Dims& tile, llvm::ArrayRef<Expr> extents, const Dims& estimates) {
  double inside = 1, worth = 1;
  for (int axis = 0; axis < tile.size(); ++axis) {
    inside *= static_cast<double>(estimates[axis]) /
              static_cast<double>(llvm::alignTo(estimates[axis], tile[axis]));
    const int64_t divisor = known_divisor(extents[axis]);
    if (!constant_of(extents[axis]) && divisor > 1 && divisor % tile[axis] != 0) worth *= kWorthWhenGuarded;
  }
  return static_cast<double>(product_over(tile)) * worth * std::pow(inside, kWeightOfOverhang);
}

/// The least size that takes no more tiles, and keeps a good part of the alignment.
int64_t balanced(int64_t size, int64_t pack, int64_t extent) {
  const int64_t granule = size >= 32 ? std::lcm(pack, std::min<int64_t>(size / 4, kSectorBytes)) : pack;
  return std::min<int64_t>(size, evened(size, granule, extent));
}

class TileSearch {
 public:
  TileSearch(const Nest& nest, const Box& box, const Dims& pack, const Effort& effort)
      : box_(box),
        pack_(pack),
        effort_(effort),
        flows_(flows_of(nest, box.stores, pack, box.extents)),
        nodes_(nodes_under(roots_of(box.stores))),
        extents_(estimates_of(box.extents)) {}

  Dims best() && {
    Dims tile = seeded(grown(pack_));
    if (is_wasteful(tile)) {
      operations_ *= 2;
      if (const Dims longer = seeded(tile); gains_clearly(longer, tile))
        tile = longer;
      else
        operations_ = kMostOperations;
    }
    if (straighten(tile)) tile = better(tile, grown(pack_));
    return traded(tile);
  }

 private:
  /// The traffic for each point.
  [[nodiscard]] double per_point(const Dims& tile) const { return per_point(tile, cost_of(flows_, tile)); }

  [[nodiscard]] Dims better(const Dims& a, const Dims& b) const {
    return per_point(b) < per_point(a) ? b : a;
  }

  [[nodiscard]] bool gains_clearly(const Dims& a, const Dims& over) const {
    return per_point(a) < kClearGain * per_point(over);
  }

  [[nodiscard]] bool is_wasteful(const Dims& tile) const {
    int64_t bytes = 0;
    for (const Flow& flow : flows_) bytes += flow.group.size * flow.group.count();
    return per_point(tile) > kWasteful * static_cast<double>(bytes);
  }

  [[nodiscard]] double per_point_if_fits(const Dims& tile) const {
    if (!fits_threads(tile)) return kForbidden;
    const TileCost cost = cost_of(flows_, tile);
    return cost.shared_bytes <= effort_.shared_bytes ? per_point(tile, cost) : kForbidden;
  }

  /// From now on, judges by its usual course each load through a division that has no runs in `tile`. Says
  /// whether there is one.
  bool straighten(const Dims& tile) {
    bool is_any = false;
    for (Flow& flow : flows_) {
      const bool divides =
          llvm::any_of(flow.group.terms, [](Term term) { return term.atom->kind == Kind::Quotient; });
      if (!divides || flow.group.is_store || footprint_of(flow.group, tile).row_bytes >= kSectorBytes)
        continue;
      flow = usual_course(flow.group, extents_);
      is_any = true;
    }
    return is_any;
  }

  /// Takes the step that saves the most for its size, as long as any fits. The `fixed` axis stays.
  [[nodiscard]] Dims grown(const Dims& start, int fixed = -1) const {
    return grow(
        start,
        [&](const Dims& tile, int axis) {
          return axis == fixed ? SizesToTry{} : larger_sizes(tile[axis], pack_[axis], box_.extents[axis]);
        },
        [&](const Dims& tile) { return tile == start ? per_point(tile) : per_point_if_fits(tile); },
        [](const Growth& step) -> std::optional<double> {
          if (step.after >= kMostLoss * step.before) return std::nullopt;
          return (step.before - step.after) /
                 std::log2(static_cast<double>(step.size) / static_cast<double>(step.from[step.axis]));
        });
  }

  /// An early step may take room that a later one needs. So this gives up part of one axis for the others,
  /// for as long as that clearly gains.
  [[nodiscard]] Dims traded(const Dims& tile) const {
    Dims best = tile;
    for (int axis = 0; axis < box_.rank(); ++axis) {
      const auto half =
          static_cast<int64_t>(llvm::alignTo(std::bit_ceil<uint64_t>(tile[axis]) / 2, pack_[axis]));
      for (const int64_t size : {half, pack_[axis]}) {
        Dims smaller = tile;
        smaller[axis] = size;
        if (size > 0 && size < tile[axis]) best = better(best, grown(smaller, axis));
      }
    }
    return gains_clearly(best, tile) ? traded(best) : tile;
  }

  /// An axis may pay only once it is long, as when its indices come to cover the rows that they pick from.
  [[nodiscard]] Dims seeded(Dims best) const {
    for (const int64_t packs : {kWarp, kThreads, 4 * kThreads}) {
      for (int axis = 0; axis < box_.rank() && is_wasteful(best); ++axis) {
        Dims seed = pack_;
        seed[axis] *= packs;
        if (seed[axis] <= extents_[axis] && per_point_if_fits(seed) < kForbidden)
          best = better(best, grown(seed));
      }
    }
    return best;
  }

  [[nodiscard]] double per_point(const Dims& tile, const TileCost& cost) const {
    return static_cast<double>(cost.traffic) / useful_points(tile, box_.extents, extents_);
  }

  [[nodiscard]] bool fits_threads(const Dims& tile) const {
    const int64_t limit = most_points(box_, effort_);
    if (*llvm::max_element(tile) > limit || product_over(tile) > limit) return false;
    return product_over(tile) <= kThreads * product_over(pack_) ||
           code_size(nodes_, tile) <= kThreads * operations_;
  }

  const Box& box_;
  const Dims& pack_;
  const Effort& effort_;
  std::vector<Flow> flows_;
  llvm::SmallVector<Expr, 32> nodes_;
  Dims extents_;
  int64_t operations_ = kMostOperations;
};

}  // namespace

int64_t most_points(const Box& box, const Effort& effort) {
  int64_t stored = 0;
  for (const Store& store : box.stores) stored += size_of(store.value->type);
  // The room past a power of two is for axes that are taken whole.
  return effort.block_bytes / stored * 3 / 2;
}

Overlap choose_overlap(const Nest& nest, const Box& box, const Dims& pack, const Dims& tile,
                       const BoxSchedule& wish) {
  const Store& store = box.stores[0];
  if (box.stores.size() > 1 || !is_true(store.condition) || nest.buffers[store.buffer].is_read) return {};
  const Group group = groups_of(box.stores, kMemory)[0];
  const Footprint footprint = footprint_of(group, tile);
  const Overlap overlap = overlap_for(group, footprint, pack);
  const auto [axis, halo] = overlap;
  // The first axis may be empty, and overlapping tiles are never none.
  if (axis <= 0 || estimate(box.extents[axis]) <= tile[axis] || halo >= tile[axis]) return {};
  if (const auto wished = wish.flag("overlap")) return *wished ? overlap : Overlap{};
  // The tiles that are added, for each that there was. A short axis may round up to more.
  const auto ratio = [](int64_t a, int64_t b) { return static_cast<double>(a) / static_cast<double>(b); };
  const int64_t extent = estimate(box.extents[axis]), step = tile[axis] - halo;
  const double added =
      std::max(ratio(tile[axis], step), ratio(ceil_div(extent - halo, step), ceil_div(extent, tile[axis]))) -
      1;
  const int64_t loaded =
      cost_of(flows_of(nest, box.stores, pack, box.extents), tile).traffic - footprint.cost;
  const int64_t saved = footprint.row_count * footprint.unused_bytes * kMemory.partial_store;
  return added < std::min(kMostAddedTiles, ratio(saved, std::max<int64_t>(loaded, 1))) ? overlap : Overlap{};
}

std::optional<Dims> wished_tile(const Box& box, const Dims& pack, const BoxSchedule& wish) {
  std::optional<Dims> tile = wish.numbers("tile", box.rank());
  if (!tile || product_over(*tile) > most_points(box, {2 * kMostBlockBytes})) return std::nullopt;
  for (const auto [size, unit, extent] : llvm::zip(*tile, pack, box.extents))
    if (size == 0 || size % unit != 0 || size - unit >= constant_of(extent).value_or(size))
      return std::nullopt;
  return tile;
}

Dims choose_tile(const Nest& nest, const Box& box, const Dims& pack, const Effort& effort) {
  if (const auto wished = wished_tile(box, pack, effort.wish)) return *wished;
  Dims best = TileSearch(nest, box, pack, effort).best();
  for (int axis = 0; axis < box.rank(); ++axis)
    if (const int64_t extent = estimate(box.extents[axis]);
        constant_of(box.extents[axis]) || (0 < extent && extent < best[axis]))
      best[axis] = balanced(best[axis], pack[axis], extent);
  return best;
}

}  // namespace tvjit::cuda
