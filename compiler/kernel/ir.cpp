#include "compiler/kernel/ir.h"

#include <bit>

#include "compiler/index/rewrite.h"

namespace tvjit::ir {

DType carrier_of(DType type) {
  return is_integer(type) || type == DType::F32 || type == DType::F64 ? type : unsigned_type(size_of(type));
}

Reciprocal reciprocal_of(uint64_t divisor, int bits) {
  const int shift = static_cast<int>(std::bit_width(divisor - 1));
  const unsigned __int128 excess = (static_cast<unsigned __int128>(1) << shift) - divisor;
  return {static_cast<uint64_t>((excess << bits) / divisor + 1), shift};
}

uint64_t argument_word(const Argument& argument, llvm::ArrayRef<int64_t> parameters) {
  const int64_t value = evaluate(argument.number, parameters);
  if (argument.kind == Argument::Kind::Number) return value;
  const Reciprocal reciprocal = reciprocal_of(value, 8 * size_of(argument.type));
  return argument.kind == Argument::Kind::Multiplier ? reciprocal.multiplier : reciprocal.shift;
}

}  // namespace tvjit::ir
