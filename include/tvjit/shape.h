#pragma once

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <span>
#include <string>

#include "tvjit/dims.h"
#include "tvjit/export.h"

namespace tvjit {

/// A step along the new axis `to` moves `step` places along the old axis `from`.
struct AxisStep {
  int to;
  int from;
  int64_t step;
};

/// A closed interval of element offsets.
struct OffsetSpan {
  int64_t first;
  int64_t last;
};

/// Extents and the strides that lay them out in memory, counted in elements: a stride map without its origin.
struct TVJIT_API Shape {
  Dims dims;
  Dims strides;

  /// Rank 0: one element.
  Shape() = default;
  /// Row-major. Throws ValueError for a negative extent, too many axes or 2^63 elements.
  explicit Shape(Dims dims);
  /// Strides may be negative or zero. Throws ValueError, too, if an offset would overflow.
  Shape(Dims dims, Dims strides);

  [[nodiscard]] int rank() const { return dims.size(); }
  [[nodiscard]] int64_t num_elements() const;
  /// Row-major with no gaps. The stride of an axis of extent 1 does not count.
  [[nodiscard]] bool is_contiguous() const;
  /// The sum of coordinate times stride, over as many leading axes as there are coordinates.
  [[nodiscard]] int64_t offset_of(std::span<const int64_t> coordinates) const;
  /// The lowest and highest offset of any element. The shape must not be empty.
  [[nodiscard]] OffsetSpan span() const;

  /// Swaps the last two axes.
  [[nodiscard]] Shape transpose() const { return transpose(-2, -1); }
  /// Swaps two axes. A negative axis counts from the end.
  [[nodiscard]] Shape transpose(int a, int b) const;
  /// The same elements in the same row-major order under other extents, where strides can express that.
  [[nodiscard]] std::optional<Shape> reshape(const Dims& new_dims) const;
  /// The strides of any view that is linear in the coordinates: a slice, permutation, diagonal or window.
  [[nodiscard]] Shape restride(Dims new_dims, std::span<const AxisStep> steps) const;
  /// The fewest axes that visit the same offsets in the same order.
  [[nodiscard]] Shape coalesce() const;

  bool operator==(const Shape&) const = default;
};

/// The number of elements. Throws ValueError for a negative extent, too many axes or 2^63 elements.
TVJIT_API int64_t count_elements(const Dims& dims);

/// As "extents [2, 3] strides [3, 1]".
TVJIT_API std::string to_string(const Shape& shape);
TVJIT_API std::ostream& operator<<(std::ostream& out, const Shape& shape);

}  // namespace tvjit
