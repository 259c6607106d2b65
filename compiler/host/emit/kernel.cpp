#include "compiler/host/emit/chunk.h"
#include "compiler/support/fail.h"

namespace tvjit::host {
namespace {

using ir::Code;
using ir::Value;

std::string describe(const Tiling& tiling) {
  constexpr std::array kWritings{"cached", "streamed", "staged and streamed"};
  Dims chunk = tiling.chunk;
  for (int axis = 0; axis < tiling.rank(); ++axis)
    if (chunk[axis] == Tiling::kWhole) chunk[axis] = estimate(tiling.extents[axis]);
  std::string text = format("{0} in chunks of {1}", estimates_of(tiling.extents), chunk);
  for (const Region& region : tiling.regions) text += format(", tiles of {0}", region.tile);
  if (tiling.regions.empty()) text += ", one point at a time";
  return text + format("; stores are {0}{1}", kWritings[static_cast<int>(tiling.writing)],
                       tiling.prefetches.empty() ? "" : ", loads prefetched");
}

}  // namespace

ir::Kernel emit_kernel(const Nest& nest, const KernelPlan& plan, const HostTarget& target) {
  Arena& arena = *nest.arena;
  ir::Builder builder(nest, Execution::Host, target.scales_quickly());
  Memories memories(builder);
  Expr items = arena.index(0);
  Expr threads = arena.index(0);
  std::string description;
  // Each box has a range of the work items.
  for (auto [box, tiling] : llvm::zip(nest.boxes, plan.tilings)) {
    Expr count = arena.index(1);
    for (const Expr along : tiling.chunk_counts()) count = count * along;
    Value first =
        builder.binary(Code::Subtract, builder.builtin(ir::Builtin::FirstItem), builder.number(items));
    Value last =
        builder.binary(Code::Subtract, builder.builtin(ir::Builtin::LastItem), builder.number(items));
    if (plan.tilings.size() > 1) {
      first = builder.binary(Code::Maximum, first, int64_t{0});
      last = builder.binary(Code::Minimum, last, builder.number(count));
    }
    const auto emit = tiling.folds.empty() ? emit_chunks : tiling.rank() == 2 ? emit_rows : emit_columns;
    emit(builder, memories, tiling, target, first, last);
    items = items + count;
    threads = threads + quotient(volume_of(arena, box), ceil_div(kWorkForAThread, tiling.work));
    description += describe(tiling) + "\n";
  }

  const bool streams =
      llvm::any_of(plan.tilings, [](const Tiling& t) { return t.writing != Writing::Cached; });
  if (streams) builder.effect("fence");
  threads = minimum(maximum(threads, arena.index(1)), arena.index(target.threads));
  return builder.finish(streams ? "streamed_tiles" : "cached_tiles", std::move(description), items, threads);
}

}  // namespace tvjit::host
