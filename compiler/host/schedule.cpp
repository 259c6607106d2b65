#include "compiler/schedule/schedule.h"

#include "compiler/host/chunk.h"
#include "compiler/host/tiling.h"

namespace tvjit {
namespace {

using ir::Code;
using ir::Value;

/// The bytes that a thread must have to move for its help to outweigh calling on it.
constexpr int64_t kWorkForAThread = 512 << 10;

}  // namespace

ir::Kernel schedule(const Nest& nest, const HostTarget& target) {
  Arena& arena = *nest.arena;
  ir::Builder builder(nest, Execution::Host);
  host::Memories memories(builder);
  const std::vector<host::Tiling> tilings = host::choose_tilings(nest, target);
  Expr items = arena.index(0);
  Expr threads = arena.index(0);
  std::string description;
  // Each box has a range of the work items.
  for (auto [box, tiling] : llvm::zip(nest.boxes, tilings)) {
    Expr count = arena.index(1);
    for (const Expr along : tiling.chunk_counts()) count = count * along;
    Value first =
        builder.binary(Code::Subtract, builder.builtin(ir::Builtin::FirstItem), builder.number(items));
    Value last =
        builder.binary(Code::Subtract, builder.builtin(ir::Builtin::LastItem), builder.number(items));
    if (tilings.size() > 1) {
      first = builder.binary(Code::Maximum, first, int64_t{0});
      last = builder.binary(Code::Minimum, last, builder.number(count));
    }
    host::emit_chunks(builder, memories, tiling, target, first, last);
    items = items + count;
    threads = threads + quotient(volume_of(arena, box), ceil_div(kWorkForAThread, tiling.work));
    description += to_string(tiling) + "\n";
  }

  const bool streams =
      llvm::any_of(tilings, [](const host::Tiling& t) { return t.writing != host::Writing::Cached; });
  if (streams) builder.effect("fence");
  threads = minimum(maximum(threads, arena.index(1)), arena.index(target.threads));
  return builder.finish(streams ? "streamed_tiles" : "cached_tiles", std::move(description), items, threads);
}

}  // namespace tvjit
