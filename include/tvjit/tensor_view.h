#pragma once

#include <concepts>
#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include "tvjit/error.h"
#include "tvjit/export.h"
#include "tvjit/shape.h"

namespace tvjit {

/// How a view prefers to be walked. A hint for its user: it never changes an address.
struct MemoryLayout {
  enum class Kind : uint8_t { RowMajor, ColumnMajor, Tiled };

  Kind kind = Kind::RowMajor;
  int64_t tile_rows = 0;
  int64_t tile_columns = 0;

  static constexpr MemoryLayout row_major() { return {}; }
  static constexpr MemoryLayout column_major() { return {Kind::ColumnMajor}; }
  static constexpr MemoryLayout tiled(int64_t rows, int64_t columns) { return {Kind::Tiled, rows, columns}; }
  bool operator==(const MemoryLayout&) const = default;
};

/// The part of a `TensorView` that does not depend on its element type. A negative axis counts from the end.
class TVJIT_API ViewGeometry {
 public:
  [[nodiscard]] const Shape& stride_map() const { return shape_; }
  [[nodiscard]] const Dims& shape() const { return shape_.dims; }
  /// In elements.
  [[nodiscard]] const Dims& strides() const { return shape_.strides; }
  /// How many elements the first one lies from the start of the buffer.
  [[nodiscard]] int64_t offset() const { return offset_; }
  [[nodiscard]] MemoryLayout layout() const { return layout_; }
  [[nodiscard]] int ndim() const { return shape_.rank(); }
  [[nodiscard]] int64_t numel() const { return shape_.num_elements(); }
  [[nodiscard]] bool is_contiguous() const { return shape_.is_contiguous(); }
  [[nodiscard]] bool is_empty() const { return numel() == 0; }
  [[nodiscard]] int64_t dim(int axis) const;
  [[nodiscard]] int64_t stride(int axis) const;
  /// The elements of memory from the lowest that the view reaches to the highest, gaps included.
  [[nodiscard]] int64_t capacity() const;
  /// Whether `index` has one coordinate for each axis, each in `[0, extent)`.
  [[nodiscard]] bool contains(const Dims& index) const;
  /// The element's place in the buffer, `offset()` included. Throws IndexError unless `contains(index)`.
  [[nodiscard]] int64_t linear_index(const Dims& index) const;

 protected:
  ViewGeometry(Shape shape, int64_t offset, MemoryLayout layout = {});

  [[nodiscard]] ViewGeometry with_shape(Shape shape) const { return {std::move(shape), offset_, layout_}; }
  [[nodiscard]] ViewGeometry with_hint(MemoryLayout layout) const { return {shape_, offset_, layout}; }
  [[nodiscard]] ViewGeometry box(const Dims& extents, const Dims& origin) const;
  [[nodiscard]] ViewGeometry sliced(int axis, int64_t begin, int64_t end) const;
  [[nodiscard]] Shape squeezed() const;
  [[nodiscard]] std::optional<Shape> unsqueezed(int axis) const;

 private:
  Shape shape_;
  int64_t offset_;
  MemoryLayout layout_;
};

/// Extents, strides and an offset over memory that something else owns, at any rank. The pointer is optional.
/// No operation copies or reads the elements. For a kernel's argument see `FixedTensorView`.
template <class T>
class TensorView : public ViewGeometry {
 public:
  /// One axis and no elements.
  TensorView() : TensorView(Dims{0}) {}
  /// Row-major, with no pointer.
  explicit TensorView(Dims extents) : TensorView(nullptr, std::move(extents)) {}
  explicit TensorView(Shape shape) : TensorView(nullptr, std::move(shape)) {}
  /// Row-major.
  TensorView(T* data, Dims extents) : TensorView(data, Shape(std::move(extents))) {}
  /// The first element is `data[offset]`.
  TensorView(T* data, Shape shape, int64_t offset = 0)
      : ViewGeometry(std::move(shape), offset), data_(data) {}
  /// Adds const.
  template <class U>
    requires std::is_same_v<const U, T>
  TensorView(const TensorView<U>& other) : ViewGeometry(other), data_(other.data()) {}

  /// Row-major, with no pointer: `of(rows, columns)`.
  static TensorView of(std::integral auto... extents) {
    return TensorView(Dims{static_cast<int64_t>(extents)...});
  }
  static TensorView with_strides(Dims extents, Dims strides) {
    return TensorView(Shape(std::move(extents), std::move(strides)));
  }

  /// The start of the buffer, before `offset()`. May be null.
  [[nodiscard]] T* data() const { return data_; }
  /// The same geometry over another buffer.
  [[nodiscard]] TensorView with_data(T* data) const { return {*this, data}; }
  [[nodiscard]] TensorView with_layout(MemoryLayout layout) const { return {with_hint(layout), data_}; }

  /// One element of host memory. Throws IndexError unless `contains(index)`.
  [[nodiscard]] T& at(const Dims& index) const {
    const int64_t place = linear_index(index);
    if (!data_) throw ValueError("at: this view has no pointer; give it one with with_data");
    return data_[place];
  }

  /// `[begin, end)` of the first axis. Throws IndexError unless `0 <= begin <= end <= extent`.
  [[nodiscard]] TensorView slice(int64_t begin, int64_t end) const { return slice_dim(0, begin, end); }
  [[nodiscard]] TensorView slice_dim(int axis, int64_t begin, int64_t end) const {
    return {sliced(axis, begin, end), data_};
  }
  /// The box of `extents` that starts at `origin`. Throws IndexError unless it lies inside.
  [[nodiscard]] TensorView subview(const Dims& extents, const Dims& origin) const {
    return {box(extents, origin), data_};
  }
  [[nodiscard]] TensorView subview(const Dims& extents) const {
    return subview(extents, Dims::filled(ndim(), 0));
  }
  /// Swaps two axes.
  [[nodiscard]] TensorView transpose(int a, int b) const {
    return {with_shape(stride_map().transpose(a, b)), data_};
  }
  /// Drops every axis of extent 1.
  [[nodiscard]] TensorView squeeze() const { return {with_shape(squeezed()), data_}; }
  /// Nothing where the number of elements differs, or no strides can express the result.
  [[nodiscard]] std::optional<TensorView> reshape(const Dims& extents) const {
    return maybe(stride_map().reshape(extents));
  }
  /// Adds an axis of extent 1. Nothing where the result cannot have that axis.
  [[nodiscard]] std::optional<TensorView> unsqueeze(int axis) const { return maybe(unsqueezed(axis)); }

 private:
  TensorView(ViewGeometry geometry, T* data) : ViewGeometry(std::move(geometry)), data_(data) {}

  [[nodiscard]] std::optional<TensorView> maybe(std::optional<Shape> shape) const {
    if (!shape) return std::nullopt;
    return TensorView(with_shape(*std::move(shape)), data_);
  }

  T* data_;
};

/// As "row-major", "column-major" or "tiled 16x16".
TVJIT_API std::string to_string(MemoryLayout layout);
/// As "extents [2, 3] strides [3, 1] offset 0 row-major".
TVJIT_API std::string to_string(const ViewGeometry& view);
TVJIT_API std::ostream& operator<<(std::ostream& out, MemoryLayout layout);
TVJIT_API std::ostream& operator<<(std::ostream& out, const ViewGeometry& view);

}  // namespace tvjit
