#include "compiler/cuda/tile_size.h"

#include <bit>
#include <cmath>
#include <numeric>

#include "compiler/cuda/operand.h"
#include "compiler/cuda/requests.h"
#include "compiler/index/value.h"

namespace tvjit::cuda {
namespace {

/// Of arithmetic, unrolled in each thread.
constexpr int64_t kMostOperations = 512;
/// What a check of an index counts as, since its branch is slow to compile.
constexpr int64_t kLookupOperations = 56;
/// A tile may grow at some loss in traffic, but not so far that its rows are too long to stage.
constexpr double kMostLoss = 1.5;
/// A tile whose traffic is this many times the bytes of its points is worth another search.
constexpr double kWasteful = 2;
/// The part of the traffic that must be left, at most, for a trade or for more code to be worth it.
constexpr double kClearGain = 0.85;
/// Longer rows store few sectors in parts.
constexpr int64_t kLongRowBytes = 1024;
/// By an overlap, as a part of those without it.
constexpr double kMostAddedTiles = 0.3;

/// The sizes to try next on one axis: some multiples, or all of it where that is near.
llvm::SmallVector<int64_t, 4> larger_sizes(int64_t size, int64_t pack, Expr extent) {
  llvm::SmallVector<int64_t, 4> sizes;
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

/// The part of a tile that hangs over the end of an axis moves no memory, so it counts against it only a
/// little. So does growing past the known factor of a parameter, which takes guards.
double useful_points(const Dims& tile, llvm::ArrayRef<Expr> extents, llvm::ArrayRef<int64_t> estimates) {
  constexpr double kWeightOfOverhang = 0.125, kWorthWhenGuarded = 0.95;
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
  return std::min<int64_t>(size, llvm::alignTo(ceil_div(extent, ceil_div(extent, size)), granule));
}

class TileSearch {
 public:
  TileSearch(const Nest& nest, const Box& box, const Dims& pack, const Effort& effort)
      : box_(box),
        pack_(pack),
        effort_(effort),
        operands_(operands_of(nest, box.stores, pack, box.extents)),
        nodes_(nodes_under(roots_of(box.stores))),
        extents_(llvm::map_range(box.extents, estimate)) {}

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
  [[nodiscard]] double per_point(const Dims& tile) const { return per_point(tile, cost_of(operands_, tile)); }

  [[nodiscard]] Dims better(const Dims& a, const Dims& b) const {
    return per_point(b) < per_point(a) ? b : a;
  }

  [[nodiscard]] bool gains_clearly(const Dims& a, const Dims& over) const {
    return per_point(a) < kClearGain * per_point(over);
  }

  [[nodiscard]] bool is_wasteful(const Dims& tile) const {
    int64_t bytes = 0;
    for (const Operand& operand : operands_) bytes += operand.stream.size * operand.stream.count();
    return per_point(tile) > kWasteful * static_cast<double>(bytes);
  }

  [[nodiscard]] bool fits(const Dims& tile) const {
    return fits_threads(tile) && cost_of(operands_, tile).shared_bytes <= effort_.shared_bytes;
  }

  /// From now on, judges by its usual course each load through a division that has no runs in `tile`. Says
  /// whether there is one.
  bool straighten(const Dims& tile) {
    bool is_any = false;
    for (Operand& operand : operands_) {
      const bool divides =
          llvm::any_of(operand.stream.terms, [](Term term) { return term.atom->kind == Kind::Quotient; });
      if (!divides || operand.stream.is_store || footprint_of(operand.stream, tile).row_bytes >= kSectorBytes)
        continue;
      operand = usual_course(operand.stream, extents_);
      is_any = true;
    }
    return is_any;
  }

  /// Takes the step that saves the most for its size, as long as any fits. The `fixed` axis stays.
  [[nodiscard]] Dims grown(Dims tile, int fixed = -1) const {
    for (;;) {
      const double current = per_point(tile);
      Dims best;
      double best_gain = -INFINITY;
      for (int axis = box_.rank() - 1; axis >= 0; --axis) {
        if (axis == fixed) continue;
        for (const int64_t size : larger_sizes(tile[axis], pack_[axis], box_.extents[axis])) {
          Dims larger = tile;
          larger[axis] = size;
          if (!fits_threads(larger)) continue;
          const TileCost cost = cost_of(operands_, larger);
          const double next = per_point(larger, cost);
          const double gain =
              (current - next) / std::log2(static_cast<double>(size) / static_cast<double>(tile[axis]));
          if (cost.shared_bytes <= effort_.shared_bytes && next < kMostLoss * current && gain > best_gain)
            std::tie(best, best_gain) = std::pair(larger, gain);
        }
      }
      if (best.empty()) return tile;
      tile = best;
    }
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
        if (seed[axis] <= extents_[axis] && fits(seed)) best = better(best, grown(seed));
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
  std::vector<Operand> operands_;
  llvm::SmallVector<Expr, 32> nodes_;
  llvm::SmallVector<int64_t, 8> extents_;
  int64_t operations_ = kMostOperations;
};

}  // namespace

int64_t most_points(const Box& box, const Effort& effort) {
  int64_t stored = 0;
  for (const Store& store : box.stores) stored += size_of(store.value->type);
  // The room past a power of two is for axes that are taken whole.
  return effort.block_bytes / stored * 3 / 2;
}

Overlap choose_overlap(const Nest& nest, const Box& box, const Dims& pack, const Dims& tile) {
  const Store& store = box.stores[0];
  if (box.stores.size() > 1 || !is_true(store.condition) || nest.buffers[store.buffer].is_read) return {};
  const Stream stream = streams_of(box.stores)[0];
  const Footprint footprint = footprint_of(stream, tile);
  if (footprint.inner.empty() || footprint.unused_bytes == 0 || footprint.row_bytes > kLongRowBytes)
    return {};
  const auto [stride, slowest] = footprint.inner.back();
  const auto axis = static_cast<int>(slowest->number);
  const int64_t extent = estimate(box.extents[axis]);
  // The first axis may be empty, and overlapping tiles are never none.
  if (stride < 0 || axis == 0 || extent <= tile[axis]) return {};
  const auto halo =
      static_cast<int64_t>(llvm::alignTo(ceil_div(kSectorBytes, stride * stream.size), pack[axis]));
  if (halo >= tile[axis]) return {};

  // The tiles that are added, for each that there was. A short axis may round up to more.
  const auto ratio = [](int64_t a, int64_t b) { return static_cast<double>(a) / static_cast<double>(b); };
  const int64_t step = tile[axis] - halo;
  const double added =
      std::max(ratio(tile[axis], step), ratio(ceil_div(extent - halo, step), ceil_div(extent, tile[axis]))) -
      1;
  const int64_t loaded =
      cost_of(operands_of(nest, box.stores, pack, box.extents), tile).traffic - footprint.cost;
  const int64_t saved = footprint.row_count * footprint.unused_bytes * kPartialStore;
  return added < std::min(kMostAddedTiles, ratio(saved, std::max<int64_t>(loaded, 1))) ? Overlap{axis, halo}
                                                                                       : Overlap{};
}

Dims choose_tile(const Nest& nest, const Box& box, const Dims& pack, const Effort& effort) {
  Dims best = TileSearch(nest, box, pack, effort).best();
  for (int axis = 0; axis < box.rank(); ++axis)
    if (const int64_t extent = estimate(box.extents[axis]);
        constant_of(box.extents[axis]) || (0 < extent && extent < best[axis]))
      best[axis] = balanced(best[axis], pack[axis], extent);
  return best;
}

}  // namespace tvjit::cuda
