#include "compiler/host/regions.h"

#include <numeric>

#include "compiler/host/straighten.h"
#include "compiler/index/value.h"

namespace tvjit::host {
namespace {

constexpr int kMostTiledPieces = 4;
/// Each tile tests its condition.
constexpr double kCostOfStraightening = 1.5;

Region with_grain(Region region, const Box& box) {
  for (int axis = 0; axis < box.rank(); ++axis) {
    // A tile starts a whole number of tiles from one of these edges.
    int64_t grain = region.tile[axis] & -region.tile[axis];
    for (const Expr edge : {region.lower[axis], region.upper[axis], box.extents[axis]})
      grain = std::gcd(grain, known_divisor(edge));
    region.grain.push_back(grain);
  }
  return region;
}

/// Gives the cost of `whole`, which it straightens if that is cheaper than `costs`.
double try_straightening(Region& whole, TileCosts costs, const TileLimits& limits) {
  const int last = whole.tile.size() - 1;
  // The search needs some start, and the length comes of the search.
  const std::optional<Straightened> sample = straighten(whole.stores, last, whole.lower[last], 1);
  if (!sample) return costs.tiled;
  Region straight = whole;
  straight.stores = sample->stores;
  const double tiled = choose_tile(straight, {limits.streams, limits.fixed | sample->axes}).tiled;
  const std::optional<Straightened> exact =
      straighten(whole.stores, last, straight.start(), straight.tile[last]);
  if (!exact || (exact->axes & ~sample->axes) != 0) return costs.tiled;
  const double cost = kCostOfStraightening * tiled + exact->misses * costs.pointwise;
  if (cost >= costs.tiled) return costs.tiled;
  straight.stores = exact->stores;
  straight.condition = exact->condition;
  whole = std::move(straight);
  return cost;
}

}  // namespace

Stores without_adds(Stores stores) {
  for (Store& store : stores) {
    if (store.kind != StoreKind::Add) continue;
    const Expr old = load(store.buffer, store.value->type, store.offset, store.condition);
    store = {StoreKind::Set, store.buffer, store.offset, apply(Op::Add, {old, store.value}), store.condition};
  }
  return stores;
}

std::vector<Region> regions_of(const Nest& nest, const Box& box, const TileLimits& limits, int vector_bytes,
                               int unpickable_bytes) {
  const auto region_of = [&](const Piece& piece) {
    return Region{.lower = piece.lower,
                  .upper = piece.upper,
                  .stores = without_adds(piece.stores),
                  .condition = piece.condition,
                  .vector_bytes = vector_bytes,
                  .unpickable_bytes = unpickable_bytes};
  };
  Region whole = region_of(
      {Coordinates(box.rank(), nest.arena->index(0)), box.extents, nest.arena->truth(true), box.stores});
  const TileCosts general = choose_tile(whole, limits);

  if (!nest.is_ordered && box.rank() > 0) {
    const auto points = static_cast<double>(product_of(estimates_of(box.extents)));
    std::vector<Region> pieces;
    double by_pieces = general.pointwise;
    for (const Piece& piece : box.pieces) {
      double share = 1 / points;
      for (auto [lower, upper] : llvm::zip(piece.lower, piece.upper))
        share *= static_cast<double>(estimate(upper - lower));
      if (share * kLeastShare < 1 || pieces.size() == kMostTiledPieces) continue;
      Region region = region_of(piece);
      by_pieces += choose_tile(region, limits).tiled - share * general.pointwise;
      pieces.push_back(with_grain(std::move(region), box));
    }
    const double as_one = try_straightening(whole, general, limits);
    if (!pieces.empty() && by_pieces < as_one) return pieces;
  }
  if (product_of(whole.tile) == 1) return {};
  return {with_grain(std::move(whole), box)};
}

}  // namespace tvjit::host
