#include "compiler/host/table.h"

#include <bit>

#include <llvm/ADT/Sequence.h>

#include "compiler/support/fail.h"

namespace tvjit::host {
namespace {

using ir::Code;
using ir::Value;

constexpr int kRegisterBytes = 64;

/// The first `lanes` lanes, with the last one repeated where there are too few.
Value resize(ir::Builder& builder, Value vector, int lanes) {
  llvm::SmallVector<int, 64> picks;
  for (const int lane : llvm::seq(lanes)) picks.push_back(std::min(lane, vector->type.lanes - 1));
  return builder.shuffle(vector, vector, picks);
}

}  // namespace

std::optional<int64_t> Table::span() const {
  if (!constant_of(step) || std::abs(step->number) > kLineBytes / size_of(first.type)) return std::nullopt;
  // A guard on the index may have been dropped if its form keeps it from some entries, which then need not
  // exist.
  const std::optional<int64_t> entries = constant_of(lookup[1]);
  if (!entries || lookup[0]->kind != Kind::Load || lookup->range != Range{0, *entries - 1} ||
      !is_true(first.condition))
    return std::nullopt;
  // Where the index moves the offset in other ways too, the entries are not evenly spaced.
  if (llvm::is_contained(nodes_under(first.offset, Kind::Lookup), lookup)) return std::nullopt;
  return (*entries - 1) * std::abs(step->number) + 1;
}

std::optional<Table> table_of(const Access& access, AxisSet axes) {
  for (const auto [coefficient, atom] : terms_of(access.offset)) {
    const bool is_scaled = atom->kind == Kind::Product;
    const Expr lookup = is_scaled ? atom[1] : atom;
    if (lookup->kind != Kind::Lookup || (lookup->axes & axes) == 0) continue;
    Access first = access;
    first.offset = access.offset - index_of(atom) * coefficient;
    for (int axis = 0; axis < first.strides.size(); ++axis)
      first.strides[axis] = stride_along(first.offset, axis);
    return Table{first, lookup,
                 is_scaled ? index_of(atom[0]) * coefficient : atom->arena->index(coefficient)};
  }
  return std::nullopt;
}

int unpickable_bytes(const HostTarget& target) {
  if (target.vector_bytes != kRegisterBytes || !target.has_byte_masks()) return 8;
  return target.has("avx512vbmi") ? 0 : 1;
}

int most_picked(DType type) {
  // A pair of registers costs about as much as four lanes of a gather.
  const int lanes = kRegisterBytes / size_of(type);
  return 2 * lanes * std::min(lanes / 4, 8);
}

Value pick(ir::Builder& builder, llvm::ArrayRef<Value> registers, Value positions) {
  const ir::Type type = registers[0]->type;
  const int size = size_of(type.element);
  const ir::Type bits = type.with(ir::unsigned_type(size));
  constexpr std::array kSuffixes{"qi", "hi", "d", "q"};
  const std::string callee =
      format("llvm.x86.avx512.vpermi2var.{0}.512", kSuffixes[std::countr_zero<unsigned>(size)]);
  // The instruction takes two registers, and ignores the bits of a position that name the pair.
  const auto narrow = [&](Value wide) {
    return resize(builder, builder.convert(wide, bits.element), type.lanes);
  };
  Value lanes = narrow(positions);
  Value pairs =
      narrow(builder.binary(Code::ShiftRight, positions, std::countr_zero<unsigned>(2 * type.lanes)));
  Value result = nullptr;
  for (size_t pair = 0; 2 * pair < registers.size(); ++pair) {
    Value low = builder.bitcast(registers[2 * pair], bits);
    Value high = builder.bitcast(registers[std::min(2 * pair + 1, registers.size() - 1)], bits);
    Value picked = builder.intrinsic(callee, bits, {low, lanes, high});
    result = pair == 0 ? picked
                       : builder.select(builder.binary(Code::Equal, pairs, static_cast<int64_t>(pair)),
                                        picked, result);
  }
  return resize(builder, builder.bitcast(result, type), positions->type.lanes);
}

}  // namespace tvjit::host
