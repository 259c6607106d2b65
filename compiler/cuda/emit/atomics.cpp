#include "compiler/cuda/emit/atomics.h"

#include "compiler/cuda/intrinsics.h"
#include "compiler/kernel/arithmetic.h"

namespace tvjit::cuda {
namespace {

using ir::Code;
using ir::Value;

Value address_of(ir::Builder& builder, int buffer, Value offset, DType type) {
  return builder.intrinsic(kAdvance, {type}, {builder.buffer(buffer), offset});
}

llvm::SmallVector<Value, 4> table_operands(ir::Builder& builder, int buffer, Value key) {
  const Value entries = builder.number(quotient(builder.nest().buffers[buffer].end, 16));
  return {address_of(builder, buffer, builder.index(0), DType::U64), entries, key};
}

void add_by_swapping(ir::Builder& builder, const Store& store, Value offset, Value value) {
  const DType type = store.value->type;
  const ir::Type bits{ir::unsigned_type(size_of(type))};
  const Value to = address_of(builder, store.buffer, offset, bits.element);
  const Value guess = ir::named("guess", builder.variable(builder.constant(bits, 0)));
  builder.repeat([&] {
    const Value expected = ir::named("expected", builder.read(guess));
    const Value sum =
        lower_elementwise(builder, Op::Add, type, {builder.bitcast(expected, value->type), value});
    const Value seen =
        ir::named("seen", builder.effect("atomicCAS", {to, expected, builder.bitcast(sum, bits)}, bits));
    builder.write(guess, seen);
    builder.break_when(builder.binary(Code::Equal, seen, expected));
  });
}

void add_atomically(ir::Builder& builder, const Store& store, Value offset, Value value) {
  const DType type = store.value->type;
  const int size = size_of(type);
  const auto add_natively = [&](std::string_view callee) {
    const DType operand = is_float(type) ? type : ir::unsigned_type(size);
    builder.effect(callee,
                   {address_of(builder, store.buffer, offset, operand), builder.bitcast(value, {operand})});
  };
  if (type == DType::Bool) {
    builder.store(builder.buffer(store.buffer), offset, builder.constant(value->type, 1), {},
                  builder.binary(Code::NotEqual, value, int64_t{0}));
  } else if (size == 1) {
    add_natively(kAddByte);
  } else if (size == 2) {
    add_by_swapping(builder, store, offset, value);
  } else if (type == DType::F32) {
    // The native sum flushes subnormals. Beside an addend this large, a subnormal is lost in rounding anyway,
    // and no cancellation can leave one.
    const Value is_large =
        builder.binary(Code::LessEqual, builder.real(value->type, 0x1p-100), builder.unary(Code::Abs, value));
    builder.when(
        is_large, [&] { add_natively("atomicAdd"); },
        [&] { add_by_swapping(builder, store, offset, value); });
  } else {
    add_natively("atomicAdd");
  }
}

}  // namespace

Value find_winner(ir::Builder& builder, ir::Emitter& emit, Expr winner) {
  const auto operands = table_operands(builder, static_cast<int>(winner->number), emit(winner[0]));
  return ir::named("winner", builder.intrinsic(kFindWinner, {DType::I64}, operands));
}

void store_element(ir::Builder& builder, ir::Emitter& emit, const Store& store) {
  if (store.kind == StoreKind::Set || store.kind == StoreKind::Discard) return emit.store(store);
  const Value offset = emit(store.offset);
  const Value value = emit(store.value);
  builder.when(emit(store.condition), [&] {
    if (store.kind == StoreKind::Add) return add_atomically(builder, store, offset, value);
    auto operands = table_operands(builder, store.buffer, offset);
    operands.push_back(value);
    builder.effect(kClaim, operands);
  });
}

}  // namespace tvjit::cuda
