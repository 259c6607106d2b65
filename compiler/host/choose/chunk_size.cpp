#include "compiler/host/choose/chunk_size.h"

namespace tvjit::host {

double cost_of_chunks(const Dims& extents, Dims chunk, llvm::ArrayRef<Walk> walks,
                      const ChunkLimits& limits) {
  if (product_over(chunk) > limits.points) return kForbidden;
  double count = 1;
  for (int axis = 0; axis < chunk.size(); ++axis) {
    // The last chunk along an axis is smaller, so the typical one is too.
    count *= static_cast<double>(ceil_div(extents[axis], chunk[axis]));
    chunk[axis] = evened(chunk[axis], 1, extents[axis]);
  }
  double bytes = 0;
  double starts = kChunkCost;
  for (const Walk& walk : walks) {
    const Walk::Runs runs = walk.runs(chunk);
    bytes += runs.fetched();
    starts += runs.count * static_cast<double>(walk.is_store() ? limits.store_run_cost : kLoadRunCost);
  }
  return bytes > static_cast<double>(limits.bytes) ? kForbidden : (bytes + starts) * count;
}

Chunk choose_chunk(llvm::ArrayRef<Expr> extents, const Dims& least, llvm::ArrayRef<Walk> walks,
                   const ChunkLimits& limits) {
  const Dims typical = estimates_of(extents);
  const auto larger = [&](const Dims& chunk, int axis) -> SizesToTry {
    const int64_t next = doubled(chunk[axis]);
    if (chunk[axis] >= typical[axis]) return {};
    if (!constant_of(extents[axis]) || 2 * next <= typical[axis]) return {next};
    if (next >= typical[axis]) return {typical[axis]};
    return {next, typical[axis]};
  };
  const auto cost = [&](const Dims& chunk) { return cost_of_chunks(typical, chunk, walks, limits); };
  Dims sizes =
      grow(least, larger, cost, [](const Growth& step) { return step.if_it_saves(kLeastGainOfChunk); });
  const double total = cost(sizes);
  // Each chunk prefetches as much of the next as it has itself, so they had best be alike.
  for (auto [size, unit, extent] : llvm::zip(sizes, least, typical))
    if (size < extent) size = evened(size, std::max(unit, std::min<int64_t>(size / 4, kLineBytes)), extent);
  return {sizes, total};
}

}  // namespace tvjit::host
