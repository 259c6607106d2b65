#include "compiler/schedule/cuda/tile_size.h"

#include <cmath>
#include <numeric>

#include "compiler/schedule/cuda/pack.h"
#include "compiler/schedule/cuda/requests.h"

namespace tvjit::cuda {
namespace {

constexpr size_t kMostStages = 8;
/// A load of less than this part of a tile's bytes is left to the cache.
constexpr int64_t kLeastShare = 20;
/// Of arithmetic, unrolled in each thread.
constexpr int64_t kMostOperations = 512;
/// What a check of an index counts as, since its branch is slow to compile.
constexpr int64_t kLookupOperations = 56;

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
    const bool is_step = node->kind == Kind::Load || node->kind == Kind::Apply || node->kind == Kind::Cast;
    if (is_step || node->kind == Kind::Lookup)
      size += product_over(tile, node->axes) * (is_step ? 1 : kLookupOperations);
  }
  return size;
}

/// The part of a tile that hangs over the end of an axis moves no memory, so it counts against it only a
/// little.
double useful_points(const Dims& tile, llvm::ArrayRef<int64_t> extents) {
  constexpr double kWeightOfOverhang = 0.125;
  double inside = 1;
  for (int axis = 0; axis < tile.size(); ++axis)
    inside *=
        static_cast<double>(extents[axis]) / static_cast<double>(llvm::alignTo(extents[axis], tile[axis]));
  return static_cast<double>(product_over(tile)) * std::pow(inside, kWeightOfOverhang);
}

/// The least size that takes no more tiles, and keeps a good part of the alignment.
int64_t balanced(int64_t size, int64_t pack, int64_t extent) {
  const int64_t granule = size >= 32 ? std::lcm(pack, std::min<int64_t>(size / 4, kSectorBytes)) : pack;
  return std::min<int64_t>(size, llvm::alignTo(ceil_div(extent, ceil_div(extent, size)), granule));
}

}  // namespace

std::vector<Operand> operands_of(const Nest& nest, llvm::ArrayRef<Store> stores, const Dims& pack,
                                 llvm::ArrayRef<Expr> extents) {
  std::vector<Operand> operands;
  for (const Stream& stream : streams_of(stores))
    operands.push_back({stream, moves_in_vectors(nest, stream, pack, extents)});
  return operands;
}

TileCost cost_of(llvm::ArrayRef<Operand> operands, const Dims& tile) {
  TileCost cost;
  llvm::SmallVector<Footprint, 4> footprints;
  int64_t total = 0;
  for (const Operand& operand : operands) {
    total += footprints.emplace_back(footprint_of(operand.stream, tile)).bytes();
    cost.traffic += footprints.back().cost;
  }
  for (const auto [number, operand, footprint] : llvm::enumerate(operands, footprints)) {
    const Stream& stream = operand.stream;
    const int64_t accessed = product_over(tile, stream.offset->axes) * stream.count() * stream.size;
    // Each warp asks for what varies along the last axis, even if other warps have done so.
    const bool is_asked_again = stream.offset->depends_on(tile.size() - 1);
    const int64_t requested = std::min(accessed * (is_asked_again ? kThreads / kWarp : 1),
                                       product_over(tile) * stream.count() * stream.size);
    const bool is_read_again = 4 * accessed > 5 * footprint.bytes();
    if ((operand.moves_in_vectors && !is_read_again) || footprint.row_bytes < kSectorBytes ||
        std::max(footprint.bytes(), requested) * kLeastShare < total || cost.staged.size() == kMostStages)
      continue;
    cost.staged.push_back(static_cast<int>(number));
    cost.shared_bytes += footprint.row_count * (footprint.row_bytes + kVectorBytes);
  }
  return cost;
}

int64_t most_points(const Box& box, const Effort& effort) {
  int64_t stored = 0;
  for (const Store& store : box.stores) stored += size_of(store.value->type);
  // The room past a power of two is for axes that are taken whole.
  return effort.block_bytes / stored * 3 / 2;
}

Dims choose_tile(const Nest& nest, const Box& box, const Dims& pack, const Effort& effort) {
  const std::vector<Operand> operands = operands_of(nest, box.stores, pack, box.extents);
  const int64_t limit = most_points(box, effort);
  const auto nodes = nodes_under(roots_of(box.stores));
  const auto extents = llvm::to_vector<8>(llvm::map_range(box.extents, estimate));

  const auto per_point = [&](const Dims& tile, const TileCost& cost) {
    return static_cast<double>(cost.traffic) / useful_points(tile, extents);
  };

  for (Dims tile = pack;;) {
    const double current = per_point(tile, cost_of(operands, tile));
    Dims best;
    double best_gain = -INFINITY;
    for (int axis = box.rank() - 1; axis >= 0; --axis) {
      for (const int64_t size : larger_sizes(tile[axis], pack[axis], box.extents[axis])) {
        Dims larger = tile;
        larger[axis] = size;
        if (size > limit || product_over(larger) > limit) continue;
        if (product_over(larger) > kThreads * product_over(pack) &&
            code_size(nodes, larger) > kThreads * kMostOperations)
          continue;
        const TileCost cost = cost_of(operands, larger);
        const double gain = (current - per_point(larger, cost)) /
                            std::log2(static_cast<double>(size) / static_cast<double>(tile[axis]));
        if (cost.shared_bytes <= effort.shared_bytes && gain > best_gain)
          std::tie(best, best_gain) = std::pair(larger, gain);
      }
    }
    if (!best.empty()) {
      tile = best;
      continue;
    }
    for (int axis = 0; axis < box.rank(); ++axis)
      if (constant_of(box.extents[axis])) tile[axis] = balanced(tile[axis], pack[axis], extents[axis]);
    return tile;
  }
}

}  // namespace tvjit::cuda
