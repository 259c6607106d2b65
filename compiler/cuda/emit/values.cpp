#include "compiler/cuda/emit/values.h"

#include <llvm/ADT/MapVector.h>

#include "compiler/cuda/emit/atomics.h"
#include "compiler/cuda/intrinsics.h"
#include "compiler/index/value.h"

namespace tvjit::cuda {
namespace {

using ir::Code;
using ir::Value;

/// The part of an offset that goes into the instruction.
int64_t immediate_of(const Request& request) {
  return constant_of(request.offset) ? 0 : request.offset->number % (kImmediateBytes / request.width);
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

ir::Type type_of(const Request& request) {
  const int size = request.element_bytes();
  if (request.width == size) return {ir::carrier_of(request.elements[0].value->type)};
  const int lane = std::min(request.width, std::max(size, kWordBytes));
  return {ir::unsigned_type(lane), request.width / lane};
}

void PointValues::load_all(llvm::ArrayRef<Expr> roots) {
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
void PointValues::check_indices(llvm::ArrayRef<Expr> roots) {
  llvm::MapVector<std::pair<Expr, int>, llvm::SmallVector<Expr, 8>> alike;
  for (const Expr lookup : nodes_under(roots, Kind::Lookup))
    if (can_fail(lookup)) alike[{lookup[1], static_cast<int>(lookup[0]->type)}].push_back(lookup);
  for (const auto& [key, lookups] : alike)
    if (lookups.size() >= kManyIndices) emit_.check_together(lookups);
}

Value PointValues::load(const Request& request) {
  auto [memory, offset] = address(request);
  if (request.is_remnant) {
    const Value unknown_zero = builder_.intrinsic(kOnce, {DType::I32}, {builder_.constant({DType::I32}, 0)});
    offset = builder_.binary(Code::Add, offset, builder_.convert(unknown_zero, builder_.index_type()));
  }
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

void PointValues::unpack(const Request& request, Value value) {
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

void PointValues::settle(const Request& request) {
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

std::pair<Value, Value> PointValues::address(const Request& request) {
  const Value memory = is_shared(builder_.nest(), request.buffer) ? shared_ : builder_.buffer(request.buffer);
  const int64_t immediate = immediate_of(request);
  if (immediate == 0) return {memory, emit_(request.offset)};
  return {builder_.intrinsic(kAdvance, type_of(request), {memory, emit_(request.offset - immediate)}),
          builder_.index(immediate)};
}

Value PointValues::value_of(const Request& request) {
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
