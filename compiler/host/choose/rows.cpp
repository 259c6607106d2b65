// The choices for a box with folds.
#include <llvm/ADT/SetVector.h>

#include "compiler/host/choose/tile_size.h"
#include "compiler/host/choose/tiling.h"
#include "compiler/host/table.h"
#include "compiler/index/value.h"

namespace tvjit::host {
namespace {

/// Whether the stores of each row are whole, aligned cache lines.
bool stores_whole_lines(const Nest& nest, const Box& box, llvm::ArrayRef<Store> stores) {
  return llvm::all_of(accesses_of(stores, 2), [&](const Access& access) {
    const Expr row = Substitution().set_axis(1, nest.arena->index(0))(access.offset);
    return !access.is_store() || (access.constant_stride(1) == 1 &&
                                  known_divisor(box.extents[1] * size_of(access.type)) % kLineBytes == 0 &&
                                  alignment_of(nest.buffers[access.buffer], row, access.type) >= kLineBytes);
  });
}

/// The values of `phase` that `later` uses, and that cost more to work out again than to load.
llvm::SmallSetVector<Expr, 4> worth_keeping(const Phase& phase, const Phase& later) {
  const auto known = nodes_under(roots_of(phase.stores));
  llvm::SmallSetVector<Expr, 16> open;
  llvm::SmallSetVector<Expr, 4> kept;
  for (const Store& store : later.stores) open.insert(store.value);
  for (size_t k = 0; k < open.size(); ++k) {
    const Expr node = open[k];
    if (node->kind < Kind::Constant || !node->depends_on(1)) continue;
    if (!llvm::is_contained(known, node))
      open.insert(node->operands.begin(), node->operands.end());
    else if (operations_of(node, axis_bit(1)) >= kWorthKeeping)
      kept.insert(node);
  }
  return kept;
}

void keep_values(const Nest& nest, Tiling& tiling) {
  const int64_t length = tiling.extents[1]->number;
  const int64_t batch = tiling.regions[0].tile[0];
  const auto scratch = static_cast<int>(nest.buffers.size());
  const Expr always = nest.arena->truth(true);
  for (auto [place, phase] : llvm::enumerate(tiling.phases)) {
    const auto laters = llvm::drop_begin(tiling.phases, place + 1);
    llvm::SmallSetVector<Expr, 4> values;
    for (const Phase& later : laters) values.set_union(worth_keeping(phase, later));
    Substitution from_scratch;
    for (const Expr value : values) {
      const int size = size_of(value->type);
      const int64_t pitch = ceil_div(length * size, kLineBytes) * kLineBytes;
      if (tiling.kept_bytes + batch * pitch > kMostKeptOfRow) continue;
      const Expr offset = nest.arena->axis(Tiling::kMemberAxis, batch) * (pitch / size) +
                          nest.arena->axis(1, length) + tiling.kept_bytes / size;
      tiling.kept_bytes += batch * pitch;
      phase.stores.push_back({StoreKind::Set, scratch, offset, value, always});
      from_scratch.replace(value, load(scratch, value->type, offset, always));
    }
    for (Phase& later : laters) later.stores = substitute(later.stores, from_scratch);
  }
}

}  // namespace

Tiling choose_rows(const Nest& nest, const HostTarget& target, const Box& box, Size size,
                   const BoxSchedule& wish) {
  Tiling tiling{.method = "rows",
                .extents = box.extents,
                .stores = box.stores,
                .folds = box.folds,
                .order = {0, 1},
                .inner_order = {0, 1}};
  const std::vector<Phase>& phases = tiling.phases = phases_of(box);
  int widest = 1;
  int64_t operations = 0;
  for (const Phase& phase : phases) {
    operations = std::max(operations, operations_of(phase.stores));
    tiling.work += operations_of(phase.stores) / 2;
    for (const Store& store : phase.stores) widest = std::max(widest, size_of(store.value->type));
  }
  int64_t bytes = 1;
  llvm::SmallSetVector<int, 4> streams;
  for (const Expr load : nodes_under(roots_of(box), Kind::Load)) {
    if (!load->depends_on(1)) continue;
    widest = std::max(widest, size_of(load->type));
    bytes += size_of(load->type);
    if (load->depends_on(0)) streams.insert(static_cast<int>(load->number));
  }
  tiling.work += bytes;

  Region& region = tiling.regions.emplace_back();
  const int64_t wished = wish.number("vector").value_or(0);
  region.vector_bytes = llvm::is_contained({16, 32, 64}, wished) && wished <= target.vector_bytes
                            ? static_cast<int>(wished)
                            : target.vector_bytes;
  region.unpickable_bytes = unpickable_bytes(target);
  region.lanes = region.vector_bytes / widest;
  const int64_t length = std::max<int64_t>(estimate(box.extents[1]), 1);
  int64_t tile = region.lanes * (operations > kCostlyRow ? kRowVectors / 2 : kRowVectors);
  // The last tile of a row whose length changes is masked, and takes as long as a whole one.
  if (!constant_of(box.extents[1])) tile = std::min(tile, doubled(length / 4));
  bool is_batched =
      length * bytes <= kLongestBatchedRow && estimate(box.extents[0]) >= kLeastBatches * region.lanes;
  if (const auto sizes = wish.numbers("tile", 2)) {
    is_batched = (*sizes)[0] > 1;
    tile = doubled(std::max<int64_t>(sizes->back(), 1) - 1);
  }
  const int64_t batch = is_batched ? region.lanes : 1;
  region.tile = {batch, std::clamp<int64_t>(tile, region.lanes, int64_t{kMostRegisters} * region.lanes)};

  const auto rows = wish.numbers("chunk", 2);
  tiling.chunk = {
      std::max<int64_t>((rows ? (*rows)[0] : kRowChunkBytes / (length * bytes)) / batch, 1) * batch,
      Tiling::kWhole};
  const bool wants_streams =
      wish.word("stores").empty() ? size == Size::Large : wish.word("stores") == "streamed";
  if (wants_streams && phases.back().folds.empty() && stores_whole_lines(nest, box, phases.back().stores))
    tiling.writing = Writing::Streamed;
  // While later phases work in the cache, memory would be idle.
  const bool is_worth_it = size != Size::Small && (phases.size() > 1 || length * bytes < kRowChunkBytes);
  if (wish.flag("prefetch").value_or(is_worth_it)) {
    if (tiling.writing == Writing::Cached && phases.back().folds.empty())
      for (const Store& store : phases.back().stores) streams.insert(store.buffer);
    const auto lead = std::max<int64_t>(static_cast<int64_t>(kBytesAhead) / 2 / (length * bytes), batch);
    for (const int buffer : streams) tiling.prefetches.push_back({buffer, nest.arena->index(lead)});
  }
  if (constant_of(box.extents[1]) && wish.flag("keep").value_or(true)) keep_values(nest, tiling);
  tiling.cost = 1 / static_cast<double>(region.tile[1]);
  return tiling;
}

}  // namespace tvjit::host
