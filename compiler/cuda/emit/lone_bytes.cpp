#include "compiler/cuda/emit/parts.h"
#include "compiler/cuda/emit/stores.h"

namespace tvjit::cuda {
namespace {

using ir::Code;
using ir::Value;

constexpr ir::Type kWord{DType::U32};
constexpr ir::Addressing kByWords{kWordBytes, kWordBytes};

/// Adds to the first word of shared memory all that one store adds at `place`.
void sum_addends(const PartSite& site, const Box& box, Store store, Value place) {
  ir::Builder& builder = site.builder;
  const Expr volume = volume_of(builder.arena(), box);
  const Coordinates coordinates =
      unflatten(builder.arena().axis(0, Range{0, volume->range.high}), box.extents);
  store.kind = StoreKind::Discard;
  const auto at_point = [&](Value position) {
    ir::Emitter locate(builder), emit(builder);
    locate.bind_axis(0, ir::named("position", position));
    for (int axis = 0; axis < box.rank(); ++axis) emit.bind_axis(axis, locate(coordinates[axis]));
    PointValues point(builder, std::move(emit));
    store_points(point, store);
    const Value addend = builder.convert(point.emitter()(store.value), DType::U32);
    const Value is_here = builder.binary(Code::Equal, point.emitter()(store.offset), place);
    builder.when(builder.binary(Code::And, is_here, point.emitter()(store.condition)),
                 [&] { builder.effect("atomicAdd", {site.shared, addend}); });
  };
  builder.loop(builder.builtin(ir::Builtin::Thread), builder.number(volume), builder.index(site.threads),
               at_point);
}

void add_to_byte(const PartSite& site, int buffer, Value place) {
  ir::Builder& builder = site.builder;
  const Value shared = site.shared;
  const Value is_leader = builder.binary(Code::Equal, builder.builtin(ir::Builtin::Thread), int64_t{0});
  builder.store(shared, builder.index(0), builder.constant(kWord, 0), kByWords, is_leader);
  builder.effect("__syncthreads");
  for (const Box& box : builder.nest().boxes)
    for (const Store& store : box.stores)
      if (store.kind == StoreKind::Add && store.buffer == buffer) sum_addends(site, box, store, place);
  builder.effect("__syncthreads");
  builder.when(is_leader, [&] {
    const Value sum = builder.convert(builder.load(kWord, shared, builder.index(0), kByWords), DType::U8);
    const Value old = builder.load({DType::U8}, builder.buffer(buffer), place, {});
    builder.store(builder.buffer(buffer), place, builder.binary(Code::Add, old, sum), {});
  });
}

}  // namespace

/// Block 0 takes the first byte and block 1 the last.
void emit_part(const PartSite& site, const LoneBytesPlan& plan) {
  ir::Builder& builder = site.builder;
  const Buffer& memory = builder.nest().buffers[plan.buffer];
  const Value begin = builder.number(memory.begin), end = builder.number(memory.end);
  const Value is_first = builder.binary(Code::Equal, site.block, int64_t{0});
  const Value parity = builder.binary(Code::And, builder.select(is_first, begin, end), 1);
  const Value place =
      ir::named("lone_byte", builder.select(is_first, begin, builder.binary(Code::Subtract, end, 1)));
  builder.when(builder.binary(Code::NotEqual, parity, int64_t{0}),
               [&] { add_to_byte(site, plan.buffer, place); });
}

}  // namespace tvjit::cuda
