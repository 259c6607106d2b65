// Numbers as elements.
#include <bit>
#include <cmath>

#include "compiler/index/range.h"
#include "compiler/support/fail.h"
#include "compiler/support/float_format.h"
#include "runtime/lazy/record.h"

namespace tvjit {
namespace {

/// A float is cut towards zero. One that is not finite, or is huge, gives a number that no type holds.
Wide integer_of(const Scalar& value) {
  const auto* real = std::get_if<double>(&value);
  return real && !(std::abs(*real) < 0x1p100) ? Wide{1} << 100 : value.as<Wide>();
}

uint64_t small_float_bits(double value, DType type) {
  using llvm::APFloat;
  APFloat number = type == DType::F16 ? APFloat(value) : APFloat(static_cast<float>(value));
  bool is_inexact = false;
  number.convert(semantics_of(type), APFloat::rmNearestTiesToEven, &is_inexact);
  return number.bitcastToAPInt().getZExtValue();
}

}  // namespace

bool fits(const Scalar& value, DType type) {
  if (!is_integer(type)) return true;
  const Wide count = Wide{1} << (8 * size_of(type)), least = is_signed(type) ? -count / 2 : 0;
  return integer_of(value) >= least && integer_of(value) < least + count;
}

std::array<uint64_t, 2> bits_of(const Scalar& value, DType type, Excess excess) {
  if (type == DType::Bool) return {value.as<bool>() ? 1U : 0U};
  if (type == DType::F32 || type == DType::C64)
    return {std::bit_cast<uint32_t>(static_cast<float>(value.as<double>()))};
  if (type == DType::F64 || type == DType::C128) return {std::bit_cast<uint64_t>(value.as<double>())};
  if (is_float(type)) return {small_float_bits(value.as<double>(), type)};
  const bool is_real = std::holds_alternative<double>(value);
  if (!fits(value, type) && (excess == Excess::Refuse || is_real)) {
    const std::string text = is_real                ? format("{0:e}", value.as<double>())
                             : value.as<Wide>() < 0 ? std::to_string(value.as<int64_t>())
                                                    : std::to_string(value.as<uint64_t>());
    fail<OverflowError>("the number {0} does not fit in {1}; cast the tensor to a wider type first", text,
                        type);
  }
  return {static_cast<uint64_t>(integer_of(value)) & (~uint64_t{0} >> (64 - 8 * size_of(type)))};
}

DType default_type(const Scalar& value) {
  constexpr std::array kTypes{DType::Bool, DType::I64, DType::U64, DType::F64};
  return kTypes[value.index()];
}

}  // namespace tvjit
