#include "compiler/host/choose/regions.h"

#include <numeric>

#include "compiler/host/choose/straighten.h"
#include "compiler/index/value.h"

namespace tvjit::host {
namespace {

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

/// The tile is still to be chosen.
Region region_of(const Piece& piece) {
  return {piece.lower, piece.upper, without_adds(piece.stores), piece.condition};
}

std::optional<Regions> by_pieces(const Box& box, double pointwise, TileLimits limits) {
  limits.wished.reset();
  const auto points = static_cast<double>(product_over(estimates_of(box.extents)));
  Regions pieces{"pieces", {}, pointwise};
  for (const Piece& piece : box.pieces) {
    double share = 1 / points;
    for (auto [lower, upper] : llvm::zip(piece.lower, piece.upper))
      share *= static_cast<double>(estimate(upper - lower));
    if (share * kLeastShare < 1 || pieces.regions.size() == kMostTiledPieces) continue;
    pieces.instructions +=
        choose_tile(pieces.regions.emplace_back(region_of(piece)), limits).tiled - share * pointwise;
  }
  return pieces.regions.empty() ? std::nullopt : std::optional(pieces);
}

std::optional<Regions> straightened(const Region& whole, double pointwise, TileLimits limits) {
  const int last = whole.tile.size() - 1;
  // The search needs some start, and the length comes of the search.
  const std::optional<Straightened> sample = straighten(whole.stores, last, whole.lower[last], 1);
  if (!sample) return std::nullopt;
  Region straight = whole;
  straight.stores = sample->stores;
  limits.fixed |= sample->axes;
  const double tiled = choose_tile(straight, limits).tiled;
  const std::optional<Straightened> exact =
      straighten(whole.stores, last, straight.start(), straight.tile[last]);
  if (!exact || (exact->axes & ~sample->axes) != 0) return std::nullopt;
  straight.stores = exact->stores;
  straight.condition = exact->condition;
  return Regions{"straightened", {straight}, kCostOfStraightening * tiled + exact->misses * pointwise};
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

Regions regions_of(const Nest& nest, const Box& box, const TileLimits& limits, const BoxSchedule& wish) {
  Region whole = region_of(
      {Coordinates(box.rank(), nest.arena->index(0)), box.extents, nest.arena->truth(true), box.stores});
  const TileCosts general = choose_tile(whole, limits);
  Regions best{"whole", {whole}, general.tiled};
  if (!nest.is_ordered && box.rank() > 0) {
    const auto pieces = by_pieces(box, general.pointwise, limits);
    for (const auto& other : {straightened(whole, general.pointwise, limits), pieces})
      if (other && wish.allows(other->method) &&
          (!wish.allows(best.method) || other->instructions < best.instructions))
        best = *other;
  }
  if (wish.method == "points" ||
      (best.method != std::string_view("pieces") && product_over(best.regions[0].tile) == 1))
    return {"points", {}, general.pointwise};
  for (Region& region : best.regions) region = with_grain(std::move(region), box);
  return best;
}

}  // namespace tvjit::host
