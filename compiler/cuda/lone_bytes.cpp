#include "compiler/cuda/lone_bytes.h"

#include <set>

#include "compiler/cuda/points.h"

namespace tvjit::cuda {
namespace {

using ir::Code;
using ir::Value;

constexpr ir::Type kWord{DType::U32};
constexpr ir::Addressing kByWords{kWordBytes, kWordBytes};

bool may_add_to_lone_byte(const Nest& nest, const Store& store) {
  const DType type = store.value->type;
  return store.kind == StoreKind::Add && size_of(type) == 1 && type != DType::Bool &&
         !has_aligned_bounds(nest.buffers[store.buffer], 2);
}

/// Adds to the first word of `shared` all that one store adds at `place`.
void sum_addends(ir::Builder& builder, const Box& box, Store store, Value place, Value shared) {
  const Expr volume = volume_of(builder.arena(), box);
  const Coordinates coordinates =
      unflatten(builder.arena().axis(0, Range{0, volume->range.high}), box.extents);
  store.kind = StoreKind::Discard;
  const auto at_point = [&](Value position) {
    ir::Emitter locate(builder), emit(builder);
    locate.bind_axis(0, ir::named("position", position));
    for (int axis = 0; axis < box.rank(); ++axis) emit.bind_axis(axis, locate(coordinates[axis]));
    PointEmitter point(builder, std::move(emit));
    point.run(store);
    const Value addend = builder.convert(point.value_of(store.value), DType::U32);
    const Value is_here = builder.binary(Code::Equal, point.value_of(store.offset), place);
    builder.when(builder.binary(Code::And, is_here, point.value_of(store.condition)),
                 [&] { builder.effect("atomicAdd", {shared, addend}); });
  };
  builder.loop(builder.builtin(ir::Builtin::Thread), builder.number(volume), builder.index(kThreads),
               at_point);
}

void add_to_byte(ir::Builder& builder, int buffer, Value place, Value shared) {
  const Value is_leader = builder.binary(Code::Equal, builder.builtin(ir::Builtin::Thread), int64_t{0});
  builder.store(shared, builder.index(0), builder.constant(kWord, 0), kByWords, is_leader);
  builder.effect("__syncthreads");
  for (const Box& box : builder.nest().boxes)
    for (const Store& store : box.stores)
      if (store.kind == StoreKind::Add && store.buffer == buffer)
        sum_addends(builder, box, store, place, shared);
  builder.effect("__syncthreads");
  builder.when(is_leader, [&] {
    const Value sum = builder.convert(builder.load(kWord, shared, builder.index(0), kByWords), DType::U8);
    const Value old = builder.load({DType::U8}, builder.buffer(buffer), place, {});
    builder.store(builder.buffer(buffer), place, builder.binary(Code::Add, old, sum), {});
  });
}

/// Block 0 takes the first byte and block 1 the last.
void emit_ends(ir::Builder& builder, int buffer, Value block, Value shared) {
  const Buffer& memory = builder.nest().buffers[buffer];
  const Value begin = builder.number(memory.begin), end = builder.number(memory.end);
  const Value is_first = builder.binary(Code::Equal, block, int64_t{0});
  const Value parity = builder.binary(Code::And, builder.select(is_first, begin, end), 1);
  const Value place =
      ir::named("lone_byte", builder.select(is_first, begin, builder.binary(Code::Subtract, end, 1)));
  builder.when(builder.binary(Code::NotEqual, parity, int64_t{0}),
               [&] { add_to_byte(builder, buffer, place, shared); });
}

}  // namespace

Box without_lone_bytes(const Nest& nest, Box box) {
  for (Store& store : box.stores) {
    if (!may_add_to_lone_byte(nest, store)) continue;
    const Buffer& memory = nest.buffers[store.buffer];
    const Expr is_paired = both(non_negative(store.offset - ceil_div(memory.begin, 2) * 2),
                                less(store.offset, quotient(memory.end, 2) * 2));
    store.condition = both(store.condition, is_paired);
  }
  return box;
}

std::vector<BoxSchedule> schedule_lone_bytes(const Nest& nest) {
  std::set<int> buffers;
  for (const Box& box : nest.boxes)
    for (const Store& store : box.stores)
      if (may_add_to_lone_byte(nest, store)) buffers.insert(store.buffer);
  std::vector<BoxSchedule> schedules;
  schedules.reserve(buffers.size());
  for (const int buffer : buffers)
    schedules.push_back({"ends", "One block sums what is added to a byte that has no partner to swap with.",
                         nest.arena->index(2), kVectorBytes,
                         [buffer](ir::Builder& builder, Value block, Value shared) {
                           emit_ends(builder, buffer, block, shared);
                         }});
  return schedules;
}

}  // namespace tvjit::cuda
