// `cvt`. Floats go by way of a double, which holds any of them exactly.
#include <utility>

#include <llvm/ADT/APFloat.h>

#include "ptx/formats.h"
#include "ptx/lanewise.h"

namespace gpu_sim {
namespace {

/// The call through a pointer keeps the compiler from moving arithmetic across the change of mode.
void run_rounded(const Step& step, Warp& warp) {
  std::fesetround(static_cast<int>(step.immediate));
  step.inner(step, warp);
  std::fesetround(FE_TONEAREST);
}

template <class To>
To saturate(double x, To if_nan) {
  using Limits = std::numeric_limits<To>;
  if (std::isnan(x)) return if_nan;
  if (x >= static_cast<double>(Limits::max())) return Limits::max();
  return x <= static_cast<double>(Limits::min()) ? Limits::min() : static_cast<To>(x);
}

/// Folds the bits that a double would lose into a sticky one, so that rounding again is right.
template <class T>
double to_double_for_narrowing(T a) {
  const auto plain = static_cast<double>(a);
  if (std::abs(plain) < 0x1p53) return plain;
  return static_cast<double>(a & 0x7ff ? (a & ~static_cast<T>(0x7ff)) | static_cast<T>(0x800) : a);
}

Slot integer_to_integer(Statement& s, Slot value, Type to, Type from) {
  if (s.take("sat")) {
    const int magnitude_bits =
        std::min(to.bits - (to.kind == Type::Signed), from.bits - (from.kind == Type::Signed));
    const uint64_t most = UINT64_MAX >> (64 - magnitude_bits);
    const uint64_t least = to.kind == Type::Signed && from.kind == Type::Signed ? ~most : 0;
    value = s.apply(
        SIM_LANEWISE(by_integer_or_byte, from, [](T a, T low, T high) { return std::clamp(a, low, high); }),
        {value, s.constant(least, from), s.constant(most, from)});
  }
  // Only the narrower type has a say in the value's bits.
  const Handler run = by_integer_or_byte(to.bits <= from.bits ? to : from, [&]<class T>(T) {
    if (to.bits > from.bits && to.wide()) return lanewise([](T a) { return static_cast<uint64_t>(a); });
    if (from.wide()) return lanewise([](uint64_t a) { return static_cast<T>(a); });
    return lanewise([](T a) { return a; });
  });
  value = s.apply(run, {value});
  if (from.bits == 8 && to.bits == 16 && to.kind == Type::Unsigned)
    value = s.apply(lanewise([](uint16_t a) { return a; }), {value});
  return value;
}

Slot integer_to_float(Statement& s, Slot value, Type to, Type from) {
  const int mode = take_rounding(s);
  if (to.wide())
    return apply_rounded(s, mode, SIM_LANEWISE(by_integer_or_byte, from, [](T a) { return double(a); }),
                         {value});
  value = s.apply(SIM_LANEWISE(by_integer_or_byte, from, [](T a) { return to_double_for_narrowing(a); }),
                  {value});
  return narrow(s, value, to, mode);
}

Slot round_to_integer(Statement& s, Slot value) {
  switch (s.take_one_of({"rni", "rzi", "rmi", "rpi"})) {
    case 0: return s.apply(lanewise([](double x) { return std::nearbyint(x); }), {value});
    case 1: return s.apply(lanewise([](double x) { return std::trunc(x); }), {value});
    case 2: return s.apply(lanewise([](double x) { return std::floor(x); }), {value});
    case 3: return s.apply(lanewise([](double x) { return std::ceil(x); }), {value});
    default: return value;
  }
}

Slot float_to_any(Statement& s, Type to, Type from) {
  const bool flushes = s.take("ftz");
  const int mode = take_rounding(s);
  const int limit = take_clamp(s);
  const auto convert = [&](Slot value) {
    if (flushes && from.bits == 32) value = flush(s, value, from);
    value = round_to_integer(s, widen(s, value, from));
    if (!to.is_float()) {
      const uint64_t if_nan = from.wide() || to.wide() ? 1ULL << (to.bits - 1) : 0;
      return s.apply(SIM_LANEWISE(by_integer_or_byte, to, [](double x, T nan) { return saturate(x, nan); }),
                     {value, s.constant(if_nan, to)});
    }
    value = narrow(s, clamp(s, value, kF64, limit), to, mode);
    return flushes && to.bits == 32 ? flush(s, value, to) : value;
  };
  const Slot first = convert(s.input(1, from));
  return to.paired ? pair_up(s, convert(s.input(2, from)), first) : first;
}

const llvm::fltSemantics& byte_format(uint32_t is_e5m2) {
  return is_e5m2 ? llvm::APFloat::Float8E5M2() : llvm::APFloat::Float8E4M3FN();
}

uint32_t to_finite_byte(float x, uint32_t is_e5m2) {
  if (std::isnan(x)) return 0x7f;
  const float most = llvm::APFloat::getLargest(byte_format(is_e5m2)).convertToFloat();
  llvm::APFloat value(std::clamp(x, -most, most));
  bool is_inexact = false;
  value.convert(byte_format(is_e5m2), llvm::APFloat::rmNearestTiesToEven, &is_inexact);
  return value.bitcastToAPInt().getZExtValue();
}

uint32_t byte_to_half(uint32_t bits, uint32_t is_e5m2) {
  return Half::narrow(llvm::APFloat(byte_format(is_e5m2), llvm::APInt(8, bits & 0xff)).convertToDouble());
}

/// Two 8-bit floats from two floats, or to two halves.
Slot convert_byte_floats(Statement& s, int is_e5m2) {
  const Type other = s.type();
  if (!s.take("rn") || (other.bits == 32) != s.take("satfinite")) s.unsupported();
  if (other.paired)
    return s.apply(lanewise([](uint32_t pair, uint32_t format) {
                     return byte_to_half(pair, format) | byte_to_half(pair >> 8, format) << 16;
                   }),
                   {s.input(1, kU32), s.constant(is_e5m2, kU32)});
  return s.apply(lanewise([](float high, float low, uint32_t format) {
                   return to_finite_byte(high, format) << 8 | to_finite_byte(low, format);
                 }),
                 {s.input(1, other), s.input(2, other), s.constant(is_e5m2, kU32)});
}

}  // namespace

int take_rounding(Statement& s) {
  constexpr std::array kModes{FE_TONEAREST, FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  return kModes[s.take_one_of({"rn", "rz", "rm", "rp"}) + 1];
}

Slot apply_rounded(Statement& s, int mode, Handler run, llvm::ArrayRef<Slot> inputs) {
  if (mode == FE_TONEAREST) return s.apply(run, inputs);
  Step& step = s.emit(run_rounded, inputs);
  step.inner = run;
  step.immediate = mode;
  return step.out[0];
}

Slot widen(Statement& s, Slot value, Type type) {
  if (type.wide()) return value;
  if (type.bits == 32) return s.apply(lanewise([](float x) { return double{x}; }), {value});
  if (type.kind == Type::BFloat)
    return s.apply(lanewise([](uint16_t x) { return BHalf::widen(x); }), {value});
  return s.apply(lanewise([](uint16_t x) { return Half::widen(x); }), {value});
}

Slot narrow(Statement& s, Slot value, Type type, int mode) {
  if (type.wide()) return value;
  Handler run = lanewise([](double x) { return Half::narrow(x); });
  if (type.kind == Type::BFloat) run = lanewise([](double x) { return BHalf::narrow(x); });
  if (type.bits == 32) run = lanewise([](double x) { return static_cast<float>(x); });
  return apply_rounded(s, mode, run, {value});
}

Slot flush(Statement& s, Slot value, Type type) {
  if (!type.is_half())
    return s.apply(SIM_LANEWISE(by_precision, type, [](T x) { return flush_subnormal(x); }), {value});
  return s.apply(lanewise([](uint32_t x, uint32_t exponent) { return x & exponent ? x : x & 0x8000; }),
                 {value, s.constant(type.kind == Type::BFloat ? 0x7f80 : 0x7c00)});
}

int take_clamp(Statement& s) { return s.take_one_of({"sat", "relu"}); }

Slot clamp(Statement& s, Slot value, Type type, int choice) {
  if (choice < 0) return value;
  return s.apply(choice == 0
                     ? SIM_LANEWISE(by_precision, type, [](T x) { return x > 0 ? std::min(x, T{1}) : T{0}; })
                     : SIM_LANEWISE(by_precision, type, [](T x) { return x <= 0 ? T{0} : x; }),
                 {value});
}

Slot pair_up(Statement& s, Slot low, Slot high) {
  return s.apply(lanewise([](uint16_t a, uint32_t b) { return a | b << 16; }), {low, high});
}

bool decode_conversion(Statement& s) {
  if (s.name != "cvt") return false;
  if (const int format = s.take_one_of({"e4m3x2", "e5m2x2"}); format >= 0) {
    s.result(convert_byte_floats(s, format));
    return true;
  }
  const Type to = s.type(0);
  const Type from = s.type(1);
  if (from.is_float())
    s.result(float_to_any(s, to, from));
  else if (to.is_float())
    s.result(integer_to_float(s, s.input(1, from), to, from));
  else
    s.result(integer_to_integer(s, s.input(1, from), to, from));
  return true;
}

}  // namespace gpu_sim
