#pragma once

#include <algorithm>
#include <cstdint>

namespace tvjit {

using Wide = __int128;

/// `a / b` rounded down, for a positive `b`.
template <class T>
constexpr T floor_div(T a, T b) {
  return a / b - (a % b < 0 ? 1 : 0);
}

/// The remainder of `floor_div`, in `[0, b)`.
template <class T>
constexpr T floor_mod(T a, T b) {
  const T rest = a % b;
  return rest < 0 ? rest + b : rest;
}

constexpr int64_t ceil_div(int64_t a, int64_t b) { return a / b + (a % b > 0 ? 1 : 0); }
constexpr bool fits_int64(Wide value) { return value > INT64_MIN && value <= INT64_MAX; }

/// A closed interval. If either end does not fit in 64 bits, nothing is known of that side.
struct Range {
  int64_t low = INT64_MIN;
  int64_t high = INT64_MAX;

  static constexpr Range of(Wide low, Wide high) {
    return {static_cast<int64_t>(std::clamp<Wide>(low, INT64_MIN, INT64_MAX - 1)),
            static_cast<int64_t>(std::clamp<Wide>(high, INT64_MIN + 1, INT64_MAX))};
  }

  [[nodiscard]] constexpr bool has_low() const { return low != INT64_MIN; }
  [[nodiscard]] constexpr bool has_high() const { return high != INT64_MAX; }
  [[nodiscard]] constexpr bool is_bounded() const { return has_low() && has_high(); }
  [[nodiscard]] constexpr bool is_point() const { return low == high; }
  [[nodiscard]] constexpr Wide width() const { return Wide{high} - low; }
  [[nodiscard]] constexpr bool within(int64_t least, int64_t most) const {
    return is_bounded() && low >= least && high <= most;
  }
  bool operator==(const Range&) const = default;

  friend constexpr Range operator&(Range a, Range b) {
    return {std::max(a.low, b.low), std::min(a.high, b.high)};
  }
  friend constexpr Range operator+(Range a, Range b) {
    return of(a.has_low() && b.has_low() ? Wide{a.low} + b.low : INT64_MIN,
              a.has_high() && b.has_high() ? Wide{a.high} + b.high : INT64_MAX);
  }
  friend constexpr Range operator*(Range a, int64_t factor) {
    // An end that is unknown stays so: it saturates again, since no factor shrinks it.
    const Wide first = (a.has_low() ? Wide{a.low} : Wide{INT64_MIN} - 1) * factor;
    const Wide second = (a.has_high() ? Wide{a.high} : Wide{INT64_MAX} + 1) * factor;
    return of(std::min(first, second), std::max(first, second));
  }
};

}  // namespace tvjit
