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

Expr chunks_of(const Tiling& tiling, Arena& arena) {
  Expr count = arena.index(1);
  for (const Expr along : tiling.chunk_counts()) count = count * along;
  return count;
}

class KernelEmitter {
 public:
  KernelEmitter(ir::Builder& builder, const KernelPlan& plan, const HostTarget& target)
      : b_(builder), plan_(plan), target_(target), memories_(builder) {}

  /// Each box has a range of the work items. Gives their number.
  Expr one_after_another() {
    Expr items = b_.arena().index(0);
    for (const Tiling& tiling : plan_.tilings) {
      const Expr count = chunks_of(tiling, b_.arena());
      Value first = b_.binary(Code::Subtract, b_.builtin(ir::Builtin::FirstItem), b_.number(items));
      Value last = b_.binary(Code::Subtract, b_.builtin(ir::Builtin::LastItem), b_.number(items));
      if (plan_.tilings.size() > 1) {
        first = b_.binary(Code::Maximum, first, int64_t{0});
        last = b_.binary(Code::Minimum, last, b_.number(count));
      }
      run(tiling, first, last);
      items = items + count;
    }
    return items;
  }

  /// Each work item has the same part of every box, so the later boxes find their source in the cache.
  Expr by_turns() {
    const Expr items = chunks_of(plan_.tilings[plan_.pacemaker], b_.arena());
    const auto wide = [&](Value index) { return b_.convert(index, DType::I64); };
    const Value first = b_.builtin(ir::Builtin::FirstItem);
    b_.loop(first, b_.builtin(ir::Builtin::LastItem), b_.index(1), [&](Value item) {
      for (const Tiling& tiling : plan_.tilings) {
        const auto start_of = [&](Value turn) {
          const Value scaled =
              b_.binary(Code::Multiply, wide(turn), wide(b_.number(chunks_of(tiling, b_.arena()))));
          return b_.convert(b_.binary(Code::Divide, scaled, wide(b_.number(items))), b_.index_type());
        };
        const Value start = start_of(item);
        run(tiling, start, start_of(b_.binary(Code::Add, item, 1)));
      }
    });
    return items;
  }

 private:
  void run(const Tiling& tiling, Value first, Value last) {
    const auto emit = tiling.folds.empty() ? emit_chunks : tiling.rank() == 2 ? emit_rows : emit_columns;
    emit(b_, memories_, tiling, target_, first, last);
  }

  ir::Builder& b_;
  const KernelPlan& plan_;
  const HostTarget& target_;
  Memories memories_;
};

}  // namespace

ir::Kernel emit_kernel(const Nest& nest, const KernelPlan& plan, const HostTarget& target) {
  Arena& arena = *nest.arena;
  ir::Builder builder(nest, Execution::Host, target.scales_quickly());
  KernelEmitter emitter(builder, plan, target);
  const Expr items = plan.pacemaker < 0 ? emitter.one_after_another() : emitter.by_turns();
  Expr threads = arena.index(0);
  std::string description = plan.pacemaker < 0 ? "" : "The boxes take turns.\n";
  for (auto [box, tiling] : llvm::zip(nest.boxes, plan.tilings)) {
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
