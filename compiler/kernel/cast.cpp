// Conversions between element types.
#include <cmath>

#include "compiler/kernel/arithmetic.h"
#include "compiler/kernel/formula.h"
#include "compiler/kernel/gpu_floats.h"
#include "compiler/support/float_format.h"

namespace tvjit::ir {
namespace {

/// Drops the low `count` bits, rounding to nearest even.
Formula round_off(Formula bits, int count) {
  const Formula odd = (bits >> count) & 1;
  return (bits + ((1 << (count - 1)) - 1) + odd) >> count;
}

Formula to_f8(Formula value, const llvm::fltSemantics& format) {
  using llvm::APFloat;
  const int dropped = 24 - static_cast<int>(APFloat::semanticsPrecision(format));
  const int64_t least_normal = int64_t{127 + APFloat::semanticsMinExponent(format)} << 23;
  const auto bits_of = [](const APFloat& number) { return number.bitcastToAPInt().getSExtValue(); };
  // What is too large becomes infinity, or NaN in a format that has none.
  const int64_t overflow = bits_of(APFloat::getInf(format)), nan = bits_of(APFloat::getQNaN(format));
  const Formula bits = value.bits_as(DType::U32);
  const Formula magnitude =
      (bits & INT32_MAX).apply(Code::Minimum, (overflow << dropped) + least_normal - (1 << 23));
  // Adding a number whose last place is the result's leaves its digits, rounded, in the lowest bits.
  const Formula power = (magnitude & 0x7f800000).apply(Code::Maximum, least_normal);
  const Formula rounder = power + ((dropped << 23) + (-(least_normal >> dropped) & 0xff));
  const Formula digits = (magnitude.bits_as(DType::F32) + rounder.bits_as(DType::F32)).bits_as(DType::U32);
  Formula result = digits + (power >> dropped);
  if (nan != overflow) result = result.unless(value.is_nan(), nan);
  return (result | ((bits >> 24) & 0x80)).to(DType::U8);
}

/// The GPU's conversion stops at the greatest finite number, and the next bits are those for an overflow.
Formula to_f8_on_gpu(Formula value, DType type) {
  const bool is_e4m3 = type == DType::F8E4M3;
  const Formula finite = value.call(is_e4m3 ? kToFiniteE4m3 : kToFiniteE5m2, DType::U8),
                magnitude = value.apply(Code::Abs);
  // Halfway to the next number, a tie goes to the even one.
  const Formula overflows = is_e4m3 ? magnitude > 464 : magnitude >= 61440;
  return finite + overflows.to(DType::U8);
}

/// `portable`, unless a GPU has instructions for 8-bit floats. Its compiler drops the other.
Formula by_hardware(Formula portable, llvm::function_ref<Formula()> native) {
  if (!portable.builder->is_for_gpu()) return portable;
  const Formula has_them = portable.with(portable.builder->intrinsic(kHasByteFloats, {}, {}));
  return portable.unless(has_them, native());
}

Formula from_e4m3(Formula bits) {
  // Its fields, moved into those of a half, give the value over 2^8.
  const Formula wide = bits.to(DType::U16), magnitude = wide & 0x7f;
  Formula half = magnitude << 7;
  half = half.unless(magnitude.equals(0x7f), 0x7e00);
  return (half | ((wide & 0x80) << 8)).apply(Code::FromHalf) * 256;
}

/// A float as an integer type, saturating. NaN gives 0.
Formula saturate(Formula value, DType type) {
  const int magnitude_bits = 8 * size_of(type) - (is_signed(type) ? 1 : 0);
  const uint64_t most = ~uint64_t{0} >> (64 - magnitude_bits);
  // Both bounds are powers of two or zero, and so exact.
  const double past_most = std::ldexp(1.0, magnitude_bits), least = is_signed(type) ? -past_most : 0;
  Formula inside = value.like(least).unless(value > least, value);
  if (is_signed(type)) inside = inside.unless(value.is_nan(), 0);
  if (size_of(type) < 4) {
    const Formula top = value.like(past_most - 1);
    return top.unless(inside < top, inside).to(DType::I32).to(type);
  }
  const Formula converted = inside.to(type);
  return converted.unless(value >= past_most, most);
}

}  // namespace

Formula widen(Formula value, DType type) {
  switch (type) {
    case DType::F16: return value.apply(Code::FromHalf);
    case DType::BF16: return (value.to(DType::U32) << 16).bits_as(DType::F32);
    case DType::F8E5M2: return (value.to(DType::U16) << 8).apply(Code::FromHalf);
    case DType::F8E4M3:
      return by_hardware(from_e4m3(value),
                         [&] { return value.call(kE4m3ToHalf, DType::U16).apply(Code::FromHalf); });
    default: return value;
  }
}

Formula narrow(Formula value, DType type) {
  if (!is_float(type)) return value;
  if (type == DType::F16) return value.apply(Code::ToHalf);
  if (type == DType::F64) return value.to(type);
  value = value.to(DType::F32);
  if (type == DType::F32) return value;
  if (type != DType::BF16)
    return by_hardware(to_f8(value, semantics_of(type)), [&] { return to_f8_on_gpu(value, type); });
  if (value.builder->is_for_gpu()) return value.call(kToBfloats, DType::U32, 0).to(DType::U16);
  const Formula rounded = round_off(value.bits_as(DType::U32), 16);
  return rounded.unless(value.is_nan(), 0x7fc0).to(DType::U16);
}

Value lower_cast(Builder& builder, Value value, DType from, DType to) {
  Formula x = widen({&builder, value}, from);
  if (from == DType::Bool || to == DType::Bool) x = x.differs(0).to(DType::U8);
  if (to == DType::Bool) return x.value;
  if (!is_float(to)) return (is_float(from) ? saturate(x, to) : x.to(to)).value;
  // An integer that `f32` rounds is past the range of `f16`, so going through it rounds once.
  if (!is_float(from)) x = x.to(to == DType::F64 ? DType::F64 : DType::F32);
  return narrow(x, to).value;
}

}  // namespace tvjit::ir
