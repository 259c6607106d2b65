#include "compiler/schedule/schedule.h"

#include "compiler/kernel/arithmetic.h"
#include "compiler/kernel/emitter.h"

namespace tvjit {
namespace {

using ir::Code;
using ir::Value;

void run_point(ir::Builder& builder, ir::Emitter& emitter, const Stores& stores) {
  for (const Expr root : roots_of(stores)) emitter(root);
  for (const Store& store : stores) {
    if (store.kind != StoreKind::Add) {
      emitter.store(store);
      continue;
    }
    const DType type = store.value->type;
    const ir::Addressing addressing{size_of(type), 1};
    const Value memory = builder.buffer(store.buffer);
    const Value mask = emitter.mask(store.condition);
    const Value old = builder.load({ir::carrier_of(type)}, memory, emitter(store.offset), addressing, mask);
    const Value sum = ir::lower_elementwise(builder, Op::Add, type, {old, emitter(store.value)});
    builder.store(memory, emitter(store.offset), sum, addressing, mask);
  }
}

void run_axes(ir::Builder& builder, ir::Emitter emitter, const Box& box, int axis) {
  if (axis == box.rank()) return run_point(builder, emitter, box.stores);
  builder.loop(builder.index(0), emitter(box.extents[axis]), builder.index(1), [&](Value coordinate) {
    emitter.bind_axis(axis, coordinate);
    run_axes(builder, emitter, box, axis + 1);
  });
}

}  // namespace

ir::Kernel schedule(const Nest& nest, const HostTarget& /*target*/) {
  ir::Builder builder(nest);
  for (const Box& box : nest.boxes) run_axes(builder, ir::Emitter(builder), box, 0);
  return builder.finish("points", "One point at a time.", nest.arena->index(1), nest.arena->index(1));
}

}  // namespace tvjit
