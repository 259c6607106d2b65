// Floating-point formats and rounding, shared by arithmetic, conversions and atomics.
#pragma once

#include <algorithm>
#include <bit>
#include <cfenv>
#include <cmath>
#include <limits>

#include "ptx/statement.h"

namespace gpu_sim {

template <class T>
T flush_subnormal(T x) {
  return std::abs(x) < std::numeric_limits<T>::min() ? std::copysign(T{0}, x) : x;
}

/// Rounds, in the current mode, to a format with this many fraction bits and this least normal exponent.
inline double round_to_format(double x, int fraction_bits, int least_exponent) {
  const int64_t exponent = static_cast<int64_t>(std::bit_cast<uint64_t>(x) >> 52 & 0x7ff) - 1023;
  // The last bit of `pivot` is worth the format's last bit at `x`, so the addition does the rounding.
  const int64_t pivot_exponent = std::clamp<int64_t>(exponent, least_exponent, 200) + 52 - fraction_bits;
  const double pivot = std::copysign(std::bit_cast<double>((pivot_exponent + 1023) << 52), x);
  return std::copysign(x + pivot - pivot, x);
}

struct Half {
  static double widen(uint16_t bits) {
    const uint32_t rest = uint32_t{bits & 0x7fffU} << 13;
    const float magnitude = (bits & 0x7c00) == 0x7c00 ? std::bit_cast<float>(rest | 0x7f800000)
                                                      : std::bit_cast<float>(rest) * 0x1p112F;
    return bits & 0x8000 ? -magnitude : magnitude;
  }
  static uint16_t narrow(double x) {
    const double rounded = round_to_format(x, 10, -14);
    // Scaled to the top of a float's range, it overflows or not as the rounding mode says.
    const bool infinite = std::isinf(static_cast<float>(rounded * 0x1p112));
    const auto bits = std::bit_cast<uint32_t>(static_cast<float>(rounded * 0x1p-112));
    const uint32_t magnitude = infinite ? 0x7c00 : std::min((bits & 0x7fffffff) >> 13, 0x7bffU);
    return std::isnan(x) ? 0x7fff : (bits >> 16 & 0x8000) | magnitude;
  }
};

struct BHalf {
  static double widen(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }
  static uint16_t narrow(double x) {
    return std::isnan(x) ? 0x7fff
                         : std::bit_cast<uint32_t>(static_cast<float>(round_to_format(x, 7, -126))) >> 16;
  }
};

/// Takes `.rn`, `.rz`, `.rm` or `.rp`, as a mode of <cfenv>.
int take_rounding(Statement& s);
/// Like `Statement::apply`, in a rounding mode.
Slot apply_rounded(Statement& s, int mode, Handler run, llvm::ArrayRef<Slot> inputs);

/// Converts a float of any `type` to a double, and back.
Slot widen(Statement& s, Slot value, Type type);
Slot narrow(Statement& s, Slot value, Type type, int mode);
/// Replaces a subnormal by zero.
Slot flush(Statement& s, Slot value, Type type);
/// Applies `.sat` or `.relu`, as taken by `take_clamp`, to a float or a double.
int take_clamp(Statement& s);
Slot clamp(Statement& s, Slot value, Type type, int choice);
/// Joins two 16-bit values.
Slot pair_up(Statement& s, Slot low, Slot high);

}  // namespace gpu_sim
