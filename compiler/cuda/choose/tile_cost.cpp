#include "compiler/cuda/choose/tile_cost.h"

#include "compiler/cuda/choose/pack.h"
#include "compiler/cuda/requests.h"
#include "compiler/schedule/access.h"

namespace tvjit::cuda {

Flow usual_course(const Group& load, const Dims& extents) {
  Dims middle = extents;
  for (int64_t& extent : middle) extent /= 2;
  const Expr course = course_of(*load.offset->arena, usual_steps(load.offset, middle), extents);
  return {with_offset(load, course + load.offset->number), /*moves_in_vectors=*/true};
}

std::vector<Flow> flows_of(const Nest& nest, llvm::ArrayRef<Store> stores, const Dims& pack,
                           llvm::ArrayRef<Expr> extents) {
  std::vector<Flow> flows;
  for (const Group& group : groups_of(stores, kMemory))
    flows.push_back({group, moves_in_vectors(nest, group, pack, extents)});
  return flows;
}

TileCost cost_of(llvm::ArrayRef<Flow> flows, const Dims& tile) {
  TileCost cost;
  llvm::SmallVector<Footprint, 4> footprints;
  int64_t total = 0;
  size_t stages = 0;
  for (const Flow& flow : flows) {
    total += footprints.emplace_back(footprint_of(flow.group, tile)).bytes();
    cost.traffic += footprints.back().cost;
  }
  for (const auto [number, flow, footprint] : llvm::enumerate(flows, footprints)) {
    const Group& group = flow.group;
    const int64_t accessed = product_over(tile, group.offset->axes) * group.count() * group.size;
    // Each warp asks for what varies along the last axis, even if other warps have done so.
    const bool is_asked_again = group.offset->depends_on(tile.size() - 1);
    const int64_t requested = std::min(accessed * (is_asked_again ? kThreads / kWarp : 1),
                                       product_over(tile) * group.count() * group.size);
    const bool is_read_again =
        static_cast<double>(accessed) > kReadAgain * static_cast<double>(footprint.bytes());
    const bool is_thin =
        footprint.row_bytes < kSectorBytes && accessed < kManyPicks * footprint.row_count * group.size;
    // One stage serves loads whose rows adjoin.
    const Group* before = cost.staged.empty() ? nullptr : &flows[cost.staged.back()].group;
    const bool adjoins = before && !group.is_store && before->buffer == group.buffer &&
                         constant_of(group.offset - before->offset) == footprint.row_bytes / group.size;
    const bool is_minor = std::max(footprint.bytes(), requested) * kLeastShare < total;
    if ((flow.moves_in_vectors && !is_read_again) || is_thin ||
        (!adjoins && (is_minor || stages == kMostStages)))
      continue;
    stages += adjoins ? 0 : 1;
    cost.staged.push_back(static_cast<int>(number));
    cost.shared_bytes += footprint.row_count / product_over(tile, group.repeats & footprint.rows) *
                         (footprint.row_bytes + kVectorBytes);
  }
  return cost;
}

}  // namespace tvjit::cuda
