#pragma once

#include "tvjit/host_device.h"

namespace tvjit {

/// A position or an extent along `N` axes. Arithmetic is element by element.
template <int N, class I = int>
class Coord {
  static_assert(N > 0, "a coordinate has at least one axis");

 public:
  using Index = I;
  using LongIndex = tvjit::LongIndex;
  static constexpr int kRank = N;

  /// Zero on every axis.
  Coord() = default;
  /// `value` on every axis.
  template <int Rank = N, detail::EnableIf<(Rank > 1)> = 0>
  TVJIT_HOST_DEVICE constexpr explicit Coord(Index value) {
    for (Index& each : values_) each = value;
  }
  /// One integer for each axis.
  template <class... Values, detail::EnableIf<sizeof...(Values) == N> = 0,
            class = decltype((Index(Values{} % 2) + ...))>
  TVJIT_HOST_DEVICE constexpr Coord(Values... values) : values_{static_cast<Index>(values)...} {}
  template <class Other = Index>
  TVJIT_HOST_DEVICE constexpr Coord(const Other (&values)[N]) {
    for (int i = 0; i < N; ++i) values_[i] = static_cast<Index>(values[i]);
  }
  template <class Other>
  TVJIT_HOST_DEVICE constexpr explicit Coord(const Coord<N, Other>& other) {
    for (int i = 0; i < N; ++i) values_[i] = static_cast<Index>(other[i]);
  }

  TVJIT_HOST_DEVICE constexpr Index& operator[](int axis) { return values_[axis]; }
  TVJIT_HOST_DEVICE constexpr const Index& operator[](int axis) const { return values_[axis]; }
  TVJIT_HOST_DEVICE constexpr Index& at(int axis) { return values_[axis]; }
  [[nodiscard]] TVJIT_HOST_DEVICE constexpr const Index& at(int axis) const { return values_[axis]; }
  template <int Axis>
  TVJIT_HOST_DEVICE constexpr Index& at() {
    static_assert(0 <= Axis && Axis < N, "no such axis");
    return values_[Axis];
  }
  template <int Axis>
  [[nodiscard]] TVJIT_HOST_DEVICE constexpr const Index& at() const {
    static_assert(0 <= Axis && Axis < N, "no such axis");
    return values_[Axis];
  }
  [[nodiscard]] TVJIT_HOST_DEVICE constexpr const Index* data() const { return values_; }

  /// `Count` axes from `start`, with `identity` for those that this coordinate lacks.
  template <int Count>
  [[nodiscard]] TVJIT_HOST_DEVICE constexpr Coord<Count, Index> slice(int start = 0,
                                                                      Index identity = 0) const {
    Coord<Count, Index> part;
    for (int i = 0; i < Count; ++i) part[i] = 0 <= start + i && start + i < N ? values_[start + i] : identity;
    return part;
  }

  /// The first axis that holds the least value.
  [[nodiscard]] TVJIT_HOST_DEVICE constexpr int min_dim_index() const {
    int least = 0;
    for (int i = 1; i < N; ++i)
      if (values_[i] < values_[least]) least = i;
    return least;
  }
  /// The first axis that holds the greatest value.
  [[nodiscard]] TVJIT_HOST_DEVICE constexpr int max_dim_index() const {
    int greatest = 0;
    for (int i = 1; i < N; ++i)
      if (values_[i] > values_[greatest]) greatest = i;
    return greatest;
  }

  [[nodiscard]] TVJIT_HOST_DEVICE constexpr Index sum() const {
    Index total = 0;
    for (Index value : values_) total += value;
    return total;
  }
  /// Computed in 64 bits.
  [[nodiscard]] TVJIT_HOST_DEVICE constexpr LongIndex product() const {
    LongIndex total = 1;
    for (Index value : values_) total *= value;
    return total;
  }
  /// The dot product plus `total`, computed in 64 bits.
  template <class Other = Index>
  [[nodiscard]] TVJIT_HOST_DEVICE constexpr LongIndex dot(const Coord<N, Other>& other,
                                                          LongIndex total = 0) const {
    for (int i = 0; i < N; ++i) total += static_cast<LongIndex>(values_[i]) * other[i];
    return total;
  }

  /// Limits each axis in place. The upper bound comes first.
  TVJIT_HOST_DEVICE constexpr Coord& clamp(const Coord& max, const Coord& min = Coord()) {
    for (int i = 0; i < N; ++i) {
      if (values_[i] > max[i]) values_[i] = max[i];
      if (values_[i] < min[i]) values_[i] = min[i];
    }
    return *this;
  }

  TVJIT_HOST_DEVICE constexpr Coord operator+(const Coord& other) const { return Coord(*this) += other; }
  TVJIT_HOST_DEVICE constexpr Coord operator-(const Coord& other) const { return Coord(*this) -= other; }
  TVJIT_HOST_DEVICE constexpr Coord operator*(const Coord& other) const { return Coord(*this) *= other; }
  TVJIT_HOST_DEVICE constexpr Coord operator/(const Coord& other) const { return Coord(*this) /= other; }
  TVJIT_HOST_DEVICE constexpr Coord& operator+=(const Coord& other) {
    for (int i = 0; i < N; ++i) values_[i] += other[i];
    return *this;
  }
  TVJIT_HOST_DEVICE constexpr Coord& operator-=(const Coord& other) {
    for (int i = 0; i < N; ++i) values_[i] -= other[i];
    return *this;
  }
  TVJIT_HOST_DEVICE constexpr Coord& operator*=(const Coord& other) {
    for (int i = 0; i < N; ++i) values_[i] *= other[i];
    return *this;
  }
  TVJIT_HOST_DEVICE constexpr Coord& operator/=(const Coord& other) {
    for (int i = 0; i < N; ++i) values_[i] /= other[i];
    return *this;
  }

  /// Whether any axis is not zero.
  TVJIT_HOST_DEVICE constexpr explicit operator bool() const { return *this != Coord(); }
  TVJIT_HOST_DEVICE constexpr bool operator!() const { return *this == Coord(); }

  TVJIT_HOST_DEVICE constexpr bool operator==(const Coord& other) const {
    return *this <= other && other <= *this;
  }
  TVJIT_HOST_DEVICE constexpr bool operator!=(const Coord& other) const { return !(*this == other); }
  /// `<` and `<=` must hold on every axis.
  TVJIT_HOST_DEVICE constexpr bool operator<(const Coord& other) const {
    for (int i = 0; i < N; ++i)
      if (values_[i] >= other[i]) return false;
    return true;
  }
  TVJIT_HOST_DEVICE constexpr bool operator<=(const Coord& other) const {
    for (int i = 0; i < N; ++i)
      if (values_[i] > other[i]) return false;
    return true;
  }
  /// `>` and `>=` are their negations and need hold on one axis only, so `position >= extent` means outside.
  TVJIT_HOST_DEVICE constexpr bool operator>(const Coord& other) const { return !(*this <= other); }
  TVJIT_HOST_DEVICE constexpr bool operator>=(const Coord& other) const { return !(*this < other); }

 private:
  Index values_[N] = {};
};

/// Batch, row, column and channel, in that order whatever the layout in memory.
class Tensor4DCoord : public Coord<4> {
 public:
  using Base = Coord<4>;
  static constexpr int kN = 0;
  static constexpr int kH = 1;
  static constexpr int kW = 2;
  static constexpr int kC = 3;

  using Base::Base;
  Tensor4DCoord() = default;
  TVJIT_HOST_DEVICE constexpr Tensor4DCoord(const Base& coord) : Base(coord) {}

  TVJIT_HOST_DEVICE constexpr Index& n() { return at<kN>(); }
  [[nodiscard]] TVJIT_HOST_DEVICE constexpr const Index& n() const { return at<kN>(); }
  TVJIT_HOST_DEVICE constexpr Index& h() { return at<kH>(); }
  [[nodiscard]] TVJIT_HOST_DEVICE constexpr const Index& h() const { return at<kH>(); }
  TVJIT_HOST_DEVICE constexpr Index& w() { return at<kW>(); }
  [[nodiscard]] TVJIT_HOST_DEVICE constexpr const Index& w() const { return at<kW>(); }
  TVJIT_HOST_DEVICE constexpr Index& c() { return at<kC>(); }
  [[nodiscard]] TVJIT_HOST_DEVICE constexpr const Index& c() const { return at<kC>(); }

  TVJIT_HOST_DEVICE constexpr Tensor4DCoord operator+(const Base& other) const {
    return Base::operator+(other);
  }
  TVJIT_HOST_DEVICE constexpr Tensor4DCoord operator-(const Base& other) const {
    return Base::operator-(other);
  }
  TVJIT_HOST_DEVICE constexpr Tensor4DCoord operator*(const Base& other) const {
    return Base::operator*(other);
  }
  TVJIT_HOST_DEVICE constexpr Tensor4DCoord operator/(const Base& other) const {
    return Base::operator/(other);
  }
  TVJIT_HOST_DEVICE constexpr Tensor4DCoord& operator+=(const Base& other) { return *this = *this + other; }
  TVJIT_HOST_DEVICE constexpr Tensor4DCoord& operator-=(const Base& other) { return *this = *this - other; }
  TVJIT_HOST_DEVICE constexpr Tensor4DCoord& operator*=(const Base& other) { return *this = *this * other; }
  TVJIT_HOST_DEVICE constexpr Tensor4DCoord& operator/=(const Base& other) { return *this = *this / other; }
};

}  // namespace tvjit
