#pragma once

#include "tvjit/layout.h"

namespace tvjit {

/// A pointer and a layout function, without bounds. Trivially copyable, so it can be a kernel's argument.
/// Nothing is checked.
template <class T, class L>
class TensorRef {
  static_assert(__is_trivially_copyable(L), "a layout must be trivially copyable");

 public:
  using Element = T;
  using Layout = L;
  using TensorCoord = typename Layout::TensorCoord;
  static constexpr int kRank = TensorCoord::kRank;

  TensorRef() = default;
  TVJIT_HOST_DEVICE constexpr TensorRef(T* data, const Layout& layout) : data_(data), layout_(layout) {}

  [[nodiscard]] TVJIT_HOST_DEVICE constexpr T* data() const { return data_; }
  [[nodiscard]] TVJIT_HOST_DEVICE constexpr bool good() const { return data_ != nullptr; }
  [[nodiscard]] TVJIT_HOST_DEVICE constexpr const Layout& layout() const { return layout_; }
  [[nodiscard]] TVJIT_HOST_DEVICE constexpr LongIndex stride(int axis) const {
    return layout_.strides()[axis];
  }
  /// How many elements `coord` lies from `data()`.
  [[nodiscard]] TVJIT_HOST_DEVICE constexpr LongIndex offset(const TensorCoord& coord) const {
    return layout_(coord);
  }
  [[nodiscard]] TVJIT_HOST_DEVICE constexpr T& at(const TensorCoord& coord) const {
    return data_[offset(coord)];
  }
  TVJIT_HOST_DEVICE constexpr T& operator[](const TensorCoord& coord) const { return at(coord); }
  [[nodiscard]] TVJIT_HOST_DEVICE constexpr TensorRef<const T, Layout> const_ref() const {
    return {data_, layout_};
  }

  TVJIT_HOST_DEVICE constexpr TensorRef& add_pointer_offset(LongIndex elements) {
    data_ += elements;
    return *this;
  }
  /// Moves the origin to `coord`.
  TVJIT_HOST_DEVICE constexpr TensorRef& add_coord_offset(const TensorCoord& coord) {
    static_assert(tvjit::layout::kIsStrided<Layout>, "this layout's origin is no pointer: use subview");
    return add_pointer_offset(offset(coord));
  }

 private:
  T* data_ = nullptr;
  Layout layout_{};
};

/// A `TensorRef` with bounds: the fixed-rank form of `TensorView`.
template <class T, class Layout>
class FixedTensorView : public TensorRef<T, Layout> {
 public:
  using Ref = TensorRef<T, Layout>;
  using TensorCoord = typename Ref::TensorCoord;

  FixedTensorView() = default;
  TVJIT_HOST_DEVICE constexpr FixedTensorView(const Ref& ref, const TensorCoord& extent)
      : Ref(ref), extent_(extent) {}
  TVJIT_HOST_DEVICE constexpr FixedTensorView(T* data, const Layout& layout, const TensorCoord& extent)
      : Ref(data, layout), extent_(extent) {}
  /// With the layout `Layout::packed(extent)`.
  TVJIT_HOST_DEVICE constexpr FixedTensorView(T* data, const TensorCoord& extent)
      : FixedTensorView(data, Layout::packed(extent), extent) {}

  [[nodiscard]] TVJIT_HOST_DEVICE constexpr const TensorCoord& extent() const { return extent_; }
  [[nodiscard]] TVJIT_HOST_DEVICE constexpr auto extent(int axis) const { return extent_[axis]; }
  /// The number of elements.
  [[nodiscard]] TVJIT_HOST_DEVICE constexpr LongIndex size() const { return extent_.product(); }
  /// The elements of memory that the view spans, gaps included.
  [[nodiscard]] TVJIT_HOST_DEVICE constexpr LongIndex capacity() const {
    return this->layout().capacity(extent_);
  }
  [[nodiscard]] TVJIT_HOST_DEVICE constexpr bool contains(const TensorCoord& coord) const {
    return TensorCoord() <= coord && coord < extent_;
  }
  [[nodiscard]] TVJIT_HOST_DEVICE constexpr Ref ref() const { return *this; }
  [[nodiscard]] TVJIT_HOST_DEVICE constexpr FixedTensorView<const T, Layout> const_view() const {
    return {this->const_ref(), extent_};
  }

  /// The box of `extent` that starts at `origin`. A strided layout keeps its type; any other becomes
  /// `Shifted`.
  [[nodiscard]] TVJIT_HOST_DEVICE constexpr auto subview(const TensorCoord& extent,
                                                         const TensorCoord& origin = TensorCoord()) const {
    if constexpr (tvjit::layout::kIsStrided<Layout>) {
      return FixedTensorView(ref().add_coord_offset(origin), extent);
    } else {
      using Shifted = tvjit::layout::Shifted<Layout>;
      return FixedTensorView<T, Shifted>(this->data(), Shifted{this->layout(), origin}, extent);
    }
  }

 private:
  TensorCoord extent_;
};

}  // namespace tvjit
