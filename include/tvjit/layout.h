#pragma once

#include "tvjit/coord.h"

/// Layout functions for `TensorRef` and `FixedTensorView`. Any trivially copyable type with these members is
/// one:
///
///     using TensorCoord = Coord<N>;
///     LongIndex operator()(const TensorCoord& coord) const;  // the offset, in elements
///     LongIndex capacity(const TensorCoord& extent) const;   // the elements of memory that `extent` spans
///
/// One that also has `strides()` promises that the offset is `coord.dot(strides())`.
namespace tvjit::layout {

/// A stride for each axis, in elements. Strides may be negative or zero.
template <int N, class C = Coord<N>>
class Strided {
 public:
  using TensorCoord = C;
  using Strides = Coord<N, LongIndex>;

  Strided() = default;
  TVJIT_HOST_DEVICE constexpr explicit Strided(const Strides& strides) : strides_(strides) {}

  /// No gaps, with the last axis innermost.
  TVJIT_HOST_DEVICE static constexpr Strided packed(const TensorCoord& extent) {
    Coord<N> order;
    for (int axis = 0; axis < N; ++axis) order[axis] = axis;
    return packed(extent, order);
  }
  /// No gaps, with the axes nested as `order` lists them, outermost first.
  TVJIT_HOST_DEVICE static constexpr Strided packed(const TensorCoord& extent, const Coord<N>& order) {
    Strides strides;
    LongIndex stride = 1;
    for (int i = N - 1; i >= 0; --i) {
      strides[order[i]] = stride;
      stride *= extent[order[i]];
    }
    return Strided(strides);
  }

  TVJIT_HOST_DEVICE constexpr LongIndex operator()(const TensorCoord& coord) const {
    return coord.dot(strides_);
  }
  [[nodiscard]] TVJIT_HOST_DEVICE constexpr const Strides& strides() const { return strides_; }
  [[nodiscard]] TVJIT_HOST_DEVICE constexpr LongIndex capacity(const TensorCoord& extent) const {
    LongIndex span = 1;
    for (int axis = 0; axis < N; ++axis) {
      if (extent[axis] == 0) return 0;
      span += (extent[axis] - 1) * (strides_[axis] < 0 ? -strides_[axis] : strides_[axis]);
    }
    return span;
  }

 private:
  Strides strides_;
};

/// A matrix whose rows are `leading` elements apart.
struct RowMajor : Strided<2> {
  RowMajor() = default;
  TVJIT_HOST_DEVICE constexpr explicit RowMajor(LongIndex leading) : Strided({leading, 1}) {}
  TVJIT_HOST_DEVICE static constexpr RowMajor packed(const TensorCoord& extent) {
    return RowMajor(extent[1]);
  }
};

/// A matrix whose columns are `leading` elements apart.
struct ColumnMajor : Strided<2> {
  ColumnMajor() = default;
  TVJIT_HOST_DEVICE constexpr explicit ColumnMajor(LongIndex leading) : Strided({1, leading}) {}
  TVJIT_HOST_DEVICE static constexpr ColumnMajor packed(const TensorCoord& extent) {
    return ColumnMajor(extent[0]);
  }
};

/// Images with the channels of a pixel side by side.
struct TensorNHWC : Strided<4, Tensor4DCoord> {
  TVJIT_HOST_DEVICE static constexpr TensorNHWC packed(const TensorCoord& extent) {
    return {Strided::packed(extent)};
  }
};

/// Images with a plane for each channel.
struct TensorNCHW : Strided<4, Tensor4DCoord> {
  TVJIT_HOST_DEVICE static constexpr TensorNCHW packed(const TensorCoord& extent) {
    return {Strided::packed(extent, {TensorCoord::kN, TensorCoord::kC, TensorCoord::kH, TensorCoord::kW})};
  }
};

/// Images with a plane for each group of `Interleave` channels. The last group is stored whole.
template <int Interleave>
struct TensorNCxHWx {
  static_assert(Interleave > 0);
  using TensorCoord = Tensor4DCoord;
  static constexpr int kInterleave = Interleave;

  /// Over the axes batch, group, row, column, and channel within the group.
  Strided<5> storage;

  TVJIT_HOST_DEVICE static constexpr Coord<5> storage_extent(const TensorCoord& extent) {
    const int groups = extent.c() / Interleave + (extent.c() % Interleave != 0);
    return {extent.n(), groups, extent.h(), extent.w(), Interleave};
  }
  TVJIT_HOST_DEVICE static constexpr TensorNCxHWx packed(const TensorCoord& extent) {
    return {Strided<5>::packed(storage_extent(extent))};
  }

  TVJIT_HOST_DEVICE constexpr LongIndex operator()(const TensorCoord& coord) const {
    return storage({coord.n(), coord.c() / Interleave, coord.h(), coord.w(), coord.c() % Interleave});
  }
  [[nodiscard]] TVJIT_HOST_DEVICE constexpr LongIndex capacity(const TensorCoord& extent) const {
    return storage.capacity(storage_extent(extent));
  }
};

/// Another layout, entered at `origin`.
template <class Layout>
struct Shifted {
  using TensorCoord = typename Layout::TensorCoord;

  Layout whole;
  TensorCoord origin;

  TVJIT_HOST_DEVICE constexpr LongIndex operator()(const TensorCoord& coord) const {
    return whole(origin + coord);
  }
  [[nodiscard]] TVJIT_HOST_DEVICE constexpr LongIndex capacity(const TensorCoord& extent) const {
    return whole.capacity(origin + extent);
  }
};

/// Whether `Layout` has `strides()`, so that moving the origin is the same as moving the pointer.
template <class Layout, class = void>
inline constexpr bool kIsStrided = false;
template <class Layout>
inline constexpr bool kIsStrided<Layout, decltype(void(&Layout::strides))> = true;

}  // namespace tvjit::layout
