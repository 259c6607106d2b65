#include "compiler/cuda/emit/stores.h"

#include <llvm/ADT/MapVector.h>

#include "compiler/cuda/emit/atomics.h"
#include "compiler/cuda/intrinsics.h"

namespace tvjit::cuda {
namespace {

using ir::Code;
using ir::Value;

/// Loads the indices that choose what to copy.
void prepare_copies(PointValues& points, llvm::ArrayRef<Store> stores) {
  llvm::SmallVector<Expr, 16> needed;
  for (const Store& copy : stores) {
    needed.push_back(copy.condition);
    llvm::append_range(needed, copy.value->operands);
  }
  points.load_all(needed);
  points.check_indices(needed);
}

void start_copy(PointValues& points, const Request& from, const Request& to, bool clips) {
  ir::Builder& builder = points.builder();
  ir::Emitter& emit = points.emitter();
  const auto narrow = [&](Value index) { return builder.convert(index, DType::I32); };
  const Value is_wanted = emit(from.condition);
  const Value bytes = narrow(builder.select(is_wanted, builder.index(kVectorBytes), builder.index(0)));
  const auto [memory, offset] = points.address(from);
  const Value place = narrow(emit(to.offset)),
              source = builder.intrinsic(kAdvance, type_of(from), {memory, offset});
  const auto copy_whole = [&] { builder.effect(kStartCopy, {points.shared(), place, source, bytes}); };
  builder.when(emit(to.condition), [&] {
    if (!clips) return copy_whole();
    const Buffer& buffer = builder.nest().buffers[from.buffer];
    const Value start = builder.binary(Code::Multiply, ir::Emitter(emit)(from.offset), kVectorBytes);
    const auto byte_of = [&](Expr bound) {
      return builder.binary(Code::Subtract, builder.number(bound), start);
    };
    const Value first = narrow(builder.binary(Code::Maximum, byte_of(buffer.begin), int64_t{0}));
    const Value last = narrow(builder.binary(Code::Minimum, byte_of(buffer.end), kVectorBytes));
    const Value is_part =
        builder.binary(Code::Less, builder.binary(Code::Subtract, last, first), kVectorBytes);
    builder.when(
        builder.binary(Code::And, is_wanted, is_part),
        [&] { builder.effect(kCopyPart, {points.shared(), place, source, first, last}); }, copy_whole);
  });
}

void store(PointValues& points, const Request& request) {
  ir::Builder& builder = points.builder();
  ir::Emitter& emit = points.emitter();
  const Value value = points.value_of(request);
  const auto [memory, offset] = points.address(request);
  builder.store(memory, offset, value, {request.width, request.width}, emit.mask(request.condition));
}

}  // namespace

void store_points(PointValues& points, llvm::ArrayRef<Store> stores) {
  ir::Builder& builder = points.builder();
  ir::Emitter& emit = points.emitter();
  points.load_all(roots_of(stores));
  for (const Request& request : store_requests(builder.nest(), stores)) store(points, request);
  for (const Store& other : stores)
    if (other.kind != StoreKind::Set) store_element(builder, emit, other);
}

void copy_points(PointValues& points, llvm::ArrayRef<Store> stores) {
  ir::Builder& builder = points.builder();
  ir::Emitter& emit = points.emitter();
  const Expr condition = stores[0].condition;
  if (is_false(condition)) return;

  Stores unconditional(stores);
  for (Store& each : unconditional) {
    each.condition = builder.arena().truth(true);
    each.value = rebuild(builder.arena(), each.value, {each.value[0], each.condition});
  }
  // Indices are checked whatever the condition, and later calls share the parts of addresses.
  llvm::SmallVector<Expr, 16> needed{condition};
  for (const Store& each : unconditional) needed.append({each.offset, each.value[0]});
  points.load_all(needed);
  for (const Request& request : requests_of(builder.nest(), unconditional)) points.settle(request);
  builder.when(emit(condition), [&] {
    PointValues inner = points;
    store_points(inner, unconditional);
  });
}

void start_copies(PointValues& points, llvm::ArrayRef<Store> stores, bool clips) {
  ir::Builder& builder = points.builder();
  prepare_copies(points, stores);
  for (const Request& to : store_requests(builder.nest(), stores)) {
    const auto values = llvm::to_vector<4>(
        llvm::map_range(to.elements, [](const Request::Element& element) { return element.value; }));
    if (values[0]->kind == Kind::Load)
      start_copy(points, load_requests(builder.nest(), values)[0], to, clips);
    else
      store(points, to);
  }
}

Value may_straddle(PointValues& points, llvm::ArrayRef<Store> stores) {
  ir::Builder& builder = points.builder();
  ir::Emitter& emit = points.emitter();
  prepare_copies(points, stores);
  llvm::SmallVector<Expr, 16> loads;
  for (const Store& copy : stores)
    if (copy.value->kind == Kind::Load) loads.push_back(copy.value);
  // Vectors that are a constant apart share one test, of the span that they cover.
  llvm::MapVector<std::pair<int, Expr>, Range> spans;
  for (const Request& from : load_requests(builder.nest(), loads)) {
    const int64_t place = from.offset->number;
    Range& span =
        spans.try_emplace({from.buffer, variable_part(from.offset)}, Range{place, place}).first->second;
    span = {std::min(span.low, place), std::max(span.high, place)};
  }
  Value any = builder.constant({}, 0);
  for (const auto& [key, span] : spans) {
    const Buffer& memory = builder.nest().buffers[key.first];
    for (const Expr bound : {memory.begin, memory.end}) {
      if (known_divisor(bound) % kVectorBytes == 0) continue;
      const Value distance =
          builder.binary(Code::Subtract, emit(quotient(bound, kVectorBytes) - span.low), emit(key.second));
      const Value as_unsigned = builder.convert(distance, ir::unsigned_type(distance->type.bytes()));
      any = builder.binary(Code::Or, any, builder.binary(Code::LessEqual, as_unsigned, span.high - span.low));
    }
  }
  return any;
}

}  // namespace tvjit::cuda
