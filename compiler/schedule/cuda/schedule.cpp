#include "compiler/schedule/schedule.h"

#include "compiler/schedule/cuda/atomics.h"

namespace tvjit {
namespace {

using ir::Code;
using ir::Value;

constexpr int kThreads = 256;

void emit_box(ir::Builder& builder, const Box& box, Value block) {
  Arena& arena = builder.arena();
  const Expr volume = volume_of(arena, box);
  const Value position = builder.binary(Code::Add, builder.binary(Code::Multiply, block, kThreads),
                                        builder.builtin(ir::Builtin::Thread));
  ir::Emitter emit(builder);
  builder.when(builder.binary(Code::Less, position, emit(volume)), [&] {
    ir::Emitter walk(builder);
    walk.bind_axis(0, position);
    const Coordinates at = unflatten(arena.axis(0, Range{0, volume->range.high - 1}), box.extents);
    for (int axis = 0; axis < box.rank(); ++axis) emit.bind_axis(axis, walk(at[axis]));
    const auto roots = roots_of(box.stores);
    cuda::bind_winners(builder, emit, roots);
    for (const Expr root : roots) emit(root);
    for (const Store& store : box.stores) cuda::store_element(builder, emit, store);
  });
}

}  // namespace

ir::Kernel schedule(const Nest& nest, const CudaTarget& /*target*/) {
  ir::Builder builder(nest);
  Expr blocks = nest.arena->index(0);
  const auto emit_boxes = [&] {
    for (const Box& box : nest.boxes) {
      const Expr count = ceil_div(volume_of(*nest.arena, box), kThreads);
      const Value block =
          builder.binary(Code::Subtract, builder.builtin(ir::Builtin::Block), builder.number(blocks));
      builder.when(builder.binary(Code::And, builder.binary(Code::LessEqual, builder.index(0), block),
                                  builder.binary(Code::Less, block, builder.number(count))),
                   [&] { emit_box(builder, box, block); });
      blocks = blocks + count;
    }
  };
  if (nest.obeys_verdict) {
    const Value verdict = builder.load({DType::U32}, builder.buffer(nest.verdict), builder.index(0), {4, 4});
    builder.when(builder.binary(Code::Equal, verdict, int64_t{0}), emit_boxes);
  } else {
    emit_boxes();
  }
  return builder.finish("map_elements", "One element for each thread.", blocks, nest.arena->index(kThreads));
}

}  // namespace tvjit
