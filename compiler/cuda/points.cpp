#include "compiler/cuda/points.h"

#include <llvm/ADT/MapVector.h>

#include "compiler/cuda/atomics.h"
#include "compiler/cuda/intrinsics.h"
#include "compiler/index/value.h"

namespace tvjit::cuda {
namespace {

using ir::Code;
using ir::Value;

/// Offsets up to this fit in an instruction, and within the room that 32-bit indices leave.
constexpr int64_t kImmediateBytes = 1 << 22;

/// From this many on, indices that are checked together compile faster.
constexpr size_t kManyIndices = 6;

/// The part of an offset that goes into the instruction.
int64_t immediate_of(const Request& request) {
  return constant_of(request.offset) ? 0 : request.offset->number % (kImmediateBytes / request.width);
}

ir::Type type_of(const Request& request) {
  const int size = request.element_bytes();
  if (request.width == size) return {ir::carrier_of(request.elements[0].value->type)};
  const int lane = std::min(request.width, std::max(size, kWordBytes));
  return {ir::unsigned_type(lane), request.width / lane};
}

bool reads_memory(Expr expr) { return expr->kind == Kind::Load || expr->kind == Kind::Winner; }

/// The Loads and Winners under `roots`, in rounds of which each needs only the earlier ones.
std::vector<llvm::SmallVector<Expr, 8>> rounds_of(llvm::ArrayRef<Expr> roots) {
  std::vector<llvm::SmallVector<Expr, 8>> rounds;
  llvm::DenseMap<Expr, size_t> ready_after;
  for (const Expr node : nodes_under(roots)) {
    size_t round = 0;
    for (const Expr operand : node->operands) round = std::max(round, ready_after.lookup(operand));
    if (reads_memory(node)) {
      if (round == rounds.size()) rounds.emplace_back();
      rounds[round++].push_back(node);
    }
    ready_after[node] = round;
  }
  return rounds;
}

}  // namespace

void PointEmitter::run(llvm::ArrayRef<Store> stores) {
  load_all(roots_of(stores));
  for (const Request& request : store_requests(builder_.nest(), stores)) store(request);
  for (const Store& other : stores)
    if (other.kind != StoreKind::Set) store_element(builder_, emit_, other);
}

void PointEmitter::copy(llvm::ArrayRef<Store> stores) {
  const Expr condition = stores[0].condition;
  if (is_false(condition)) return;

  Stores unconditional(stores);
  for (Store& each : unconditional) {
    each.condition = builder_.arena().truth(true);
    each.value = rebuild(builder_.arena(), each.value, {each.value[0], each.condition});
  }
  // Indices are checked whatever the condition, and later calls share the parts of addresses.
  llvm::SmallVector<Expr, 16> needed{condition};
  for (const Store& each : unconditional) needed.append({each.offset, each.value[0]});
  load_all(needed);
  for (const Request& request : requests_of(builder_.nest(), unconditional)) settle(request);
  builder_.when(emit_(condition), [&] { PointEmitter(*this).run(unconditional); });
}

void PointEmitter::start_copies(llvm::ArrayRef<Store> stores, bool clips) {
  prepare_copies(stores);
  for (const Request& to : store_requests(builder_.nest(), stores)) {
    const auto values = llvm::to_vector<4>(
        llvm::map_range(to.elements, [](const Request::Element& element) { return element.value; }));
    if (values[0]->kind == Kind::Load)
      start_copy(load_requests(builder_.nest(), values)[0], to, clips);
    else
      store(to);
  }
}

Value PointEmitter::may_straddle(llvm::ArrayRef<Store> stores) {
  prepare_copies(stores);
  llvm::SmallVector<Expr, 16> loads;
  for (const Store& copy : stores)
    if (copy.value->kind == Kind::Load) loads.push_back(copy.value);
  // Vectors that are a constant apart share one test, of the span that they cover.
  llvm::MapVector<std::pair<int, Expr>, Range> spans;
  for (const Request& from : load_requests(builder_.nest(), loads)) {
    const int64_t place = from.offset->number;
    Range& span =
        spans.try_emplace({from.buffer, variable_part(from.offset)}, Range{place, place}).first->second;
    span = {std::min(span.low, place), std::max(span.high, place)};
  }
  Value any = builder_.constant({}, 0);
  for (const auto& [key, span] : spans) {
    const Buffer& memory = builder_.nest().buffers[key.first];
    for (const Expr bound : {memory.begin, memory.end}) {
      if (known_divisor(bound) % kVectorBytes == 0) continue;
      const Value distance =
          builder_.binary(Code::Subtract, emit_(quotient(bound, kVectorBytes) - span.low), emit_(key.second));
      const Value as_unsigned = builder_.convert(distance, ir::unsigned_type(distance->type.bytes()));
      any =
          builder_.binary(Code::Or, any, builder_.binary(Code::LessEqual, as_unsigned, span.high - span.low));
    }
  }
  return any;
}

/// Loads the indices that choose what to copy.
void PointEmitter::prepare_copies(llvm::ArrayRef<Store> stores) {
  llvm::SmallVector<Expr, 16> needed;
  for (const Store& copy : stores) {
    needed.push_back(copy.condition);
    llvm::append_range(needed, copy.value->operands);
  }
  load_all(needed);
  check_indices(needed);
}

void PointEmitter::start_copy(const Request& from, const Request& to, bool clips) {
  const auto narrow = [&](Value index) { return builder_.convert(index, DType::I32); };
  const Value is_wanted = emit_(from.condition);
  const Value bytes = narrow(builder_.select(is_wanted, builder_.index(kVectorBytes), builder_.index(0)));
  const auto [memory, offset] = address(from);
  const Value place = narrow(emit_(to.offset)),
              source = builder_.intrinsic(kAdvance, type_of(from), {memory, offset});
  const auto copy_whole = [&] { builder_.effect(kStartCopy, {shared_, place, source, bytes}); };
  builder_.when(emit_(to.condition), [&] {
    if (!clips) return copy_whole();
    const Buffer& buffer = builder_.nest().buffers[from.buffer];
    const Value start = builder_.binary(Code::Multiply, ir::Emitter(emit_)(from.offset), kVectorBytes);
    const auto byte_of = [&](Expr bound) {
      return builder_.binary(Code::Subtract, builder_.number(bound), start);
    };
    const Value first = narrow(builder_.binary(Code::Maximum, byte_of(buffer.begin), int64_t{0}));
    const Value last = narrow(builder_.binary(Code::Minimum, byte_of(buffer.end), kVectorBytes));
    const Value is_part =
        builder_.binary(Code::Less, builder_.binary(Code::Subtract, last, first), kVectorBytes);
    builder_.when(
        builder_.binary(Code::And, is_wanted, is_part),
        [&] { builder_.effect(kCopyPart, {shared_, place, source, first, last}); }, copy_whole);
  });
}

void PointEmitter::store(const Request& request) {
  const Value value = stored_value(request);
  const auto [memory, offset] = address(request);
  builder_.store(memory, offset, value, {request.width, request.width}, emit_.mask(request.condition));
}

void PointEmitter::load_all(llvm::ArrayRef<Expr> roots) {
  for (llvm::SmallVector<Expr, 8>& round : rounds_of(roots)) {
    llvm::erase_if(round, [&](Expr node) { return !loaded_.try_emplace(node).second; });
    for (const Expr node : round)
      if (node->kind == Kind::Winner) emit_.bind(node, find_winner(builder_, emit_, node));
    llvm::erase_if(round, [](Expr node) { return node->kind == Kind::Winner; });

    // The checks of indices branch, so they all come before the loads.
    check_indices(round);
    const std::vector<Request> requests = load_requests(builder_.nest(), round);
    for (const Request& request : requests) {
      address(request);
      emit_.mask(request.condition);
    }
    llvm::SmallVector<Value, 16> values;
    for (const Request& request : requests) values.push_back(load(request));
    for (const auto& [request, value] : llvm::zip(requests, values)) unpack(request, value);
  }
}

/// A report is slow to compile, and its branch holds up the loads after it, so many indices share one.
void PointEmitter::check_indices(llvm::ArrayRef<Expr> roots) {
  llvm::MapVector<std::pair<Expr, int>, llvm::SmallVector<Expr, 8>> groups;
  for (const Expr lookup : nodes_under(roots, Kind::Lookup))
    if (can_fail(lookup)) groups[{lookup[1], static_cast<int>(lookup[0]->type)}].push_back(lookup);
  for (const auto& [key, lookups] : groups)
    if (lookups.size() >= kManyIndices) emit_.check_together(lookups);
}

Value PointEmitter::load(const Request& request) {
  const auto [memory, offset] = address(request);
  const ir::Type type = type_of(request);
  // The compiler would shrink a vector that is only partly used, and the layout is not made for narrow
  // accesses.
  const bool has_slack = std::ssize(request.elements) * request.element_bytes() < request.width;
  if (is_shared(builder_.nest(), request.buffer) && type.lanes > 1 && has_slack)
    return builder_.effect(type.lanes == 4              ? kLoadVector
                           : type.element == DType::U32 ? kLoadWords
                                                        : kLoadLongs,
                           {builder_.intrinsic(kAdvance, type, {memory, offset}), emit_(request.condition)},
                           type);
  return builder_.load(type, memory, offset, {request.width, request.width}, emit_.mask(request.condition));
}

void PointEmitter::unpack(const Request& request, Value value) {
  const int size = request.element_bytes();
  const int lane_bytes = size_of(value->type.element);
  for (const auto [load, byte] : request.elements) {
    Value bits = builder_.extract(value, byte / lane_bytes);
    if (size < lane_bytes) {
      loaded_[load] = {builder_.convert(bits, DType::U32), byte % lane_bytes};
      bits = builder_.binary(Code::ShiftRight, bits, int64_t{8} * (byte % lane_bytes));
      bits = builder_.convert(bits, ir::unsigned_type(size));
    }
    emit_.bind(load, builder_.bitcast(bits, {ir::carrier_of(load->type)}));
  }
}

/// Emits what differs among threads in the offset of a request, so that later branches need only add to it.
void PointEmitter::settle(const Request& request) {
  const Expr offset = request.offset - immediate_of(request);
  SumBuilder terms(builder_.arena());
  for (const auto [coefficient, atom] : terms_of(offset))
    if (!atom->is_uniform()) terms.add(atom, coefficient);
  const Expr varying = terms.build();
  Value base = emit_(varying);
  if (!builder_.nest().is_wide && varying->operands.size() > 1 && base->callee != kOnce)
    base = builder_.intrinsic(kOnce, base->type, {base});
  emit_.bind(offset, builder_.binary(Code::Add, base, emit_(offset - varying)));
}

std::pair<Value, Value> PointEmitter::address(const Request& request) {
  const Value memory = is_shared(builder_.nest(), request.buffer) ? shared_ : builder_.buffer(request.buffer);
  const int64_t immediate = immediate_of(request);
  if (immediate == 0) return {memory, emit_(request.offset)};
  return {builder_.intrinsic(kAdvance, type_of(request), {memory, emit_(request.offset - immediate)}),
          builder_.index(immediate)};
}

Value PointEmitter::stored_value(const Request& request) {
  const ir::Type type = type_of(request);
  llvm::SmallVector<Expr, 16> elements;
  for (const Request::Element& element : request.elements) elements.push_back(element.value);
  const size_t per_lane = elements.size() / type.lanes;
  Words words(builder_, emit_, loaded_);
  llvm::SmallVector<Value, 4> lanes;
  for (size_t first = 0; first < elements.size(); first += per_lane)
    lanes.push_back(
        per_lane == 1
            ? builder_.bitcast(emit_(elements[first]), {type.element})
            : builder_.convert(words.of(llvm::ArrayRef(elements).slice(first, per_lane)), type.element));
  return builder_.pack(lanes);
}

}  // namespace tvjit::cuda
