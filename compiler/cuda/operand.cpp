#include "compiler/cuda/operand.h"

#include "compiler/cuda/pack.h"
#include "compiler/cuda/requests.h"
#include "compiler/schedule/access.h"

namespace tvjit::cuda {
namespace {

constexpr size_t kMostStages = 8;
/// A load of less than this part of a tile's bytes is left to the cache.
constexpr int64_t kLeastShare = 20;
/// A row of less than a sector pays for its copy only if this many points pick from it.
constexpr int64_t kManyPicks = 8;

}  // namespace

Operand usual_course(const Stream& load, llvm::ArrayRef<int64_t> extents) {
  const auto middle = llvm::to_vector<8>(llvm::map_range(extents, [](int64_t extent) { return extent / 2; }));
  SumBuilder offset(*load.offset->arena, load.offset->number);
  for (const Expr axis : nodes_under(load.offset, Kind::Axis))
    offset.add(axis, middle_step(load.offset, static_cast<int>(axis->number), middle));
  return {with_offset(load, offset.build()), /*moves_in_vectors=*/true};
}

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
    const bool is_thin =
        footprint.row_bytes < kSectorBytes && accessed < kManyPicks * footprint.row_count * stream.size;
    if ((operand.moves_in_vectors && !is_read_again) || is_thin ||
        std::max(footprint.bytes(), requested) * kLeastShare < total || cost.staged.size() == kMostStages)
      continue;
    cost.staged.push_back(static_cast<int>(number));
    cost.shared_bytes += footprint.row_count / product_over(tile, stream.repeats & footprint.rows) *
                         (footprint.row_bytes + kVectorBytes);
  }
  return cost;
}

}  // namespace tvjit::cuda
