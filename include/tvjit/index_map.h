#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tvjit/map_terms.h"
#include "tvjit/tensor.h"

namespace tvjit {

/// A function from the coordinates of a shape to an offset in a source, counted in elements, or to nothing,
/// as in constant padding. It has no device and no data, never changes, and is cheap to copy. Any thread may
/// use one.
class TVJIT_API IndexMap {
 public:
  /// The map of a chain of views, pads, rolls and concatenations of one tensor, which may be a
  /// `Tensor::input`. Offsets follow that tensor's strides from its first element.
  static IndexMap of(const Tensor& chain);
  /// A stride map.
  explicit IndexMap(const Shape& shape, int64_t offset = 0);
  /// The map to `offsets`, where `valid` holds. Both are arithmetic on `coordinates(shape)` and integers:
  /// `+`, `-`, `minimum`, `maximum` and bit operators; products, quotients, remainders and shifts by a
  /// number; and for `valid`, the order comparisons and `==`, joined by `&`.
  static IndexMap from_offsets(const Dims& shape, const Tensor& offsets, const Tensor& valid = {});

  [[nodiscard]] const Dims& shape() const;
  /// View, Strided, Piecewise or General.
  [[nodiscard]] MapKind kind() const;
  /// For the first two kinds: the stride map that gives the same offsets in row-major order.
  [[nodiscard]] std::optional<StrideMap> stride_map() const;
  /// The shape, cut where guards change, with the simplified expressions of each part.
  [[nodiscard]] MapExpressions expressions() const;

  /// The offset at a coordinate. Throws IndexError outside the shape.
  [[nodiscard]] std::optional<int64_t> at(const Dims& coordinate) const;
  /// This map, and then `inner` at the row-major position of `inner.shape()` that the offset names.
  [[nodiscard]] IndexMap then(const IndexMap& inner) const;
  /// The map from the row-major positions of `source`, taken as offsets, to those of `shape()`. By default
  /// `source` is one axis up to the last offset. Throws ValueError, saying which, if this map is not one to
  /// one or if no formula for its inverse is found within the budget.
  [[nodiscard]] IndexMap inverse(const std::optional<Dims>& source = std::nullopt) const;

  /// Whether the two have one shape and give the same at every coordinate.
  [[nodiscard]] Answer equals(const IndexMap& other) const;
  /// Whether two coordinates have one offset.
  [[nodiscard]] Answer overlaps_itself() const;
  /// The lowest and highest offset, or `{0, -1}` if there is none.
  [[nodiscard]] Bounded<OffsetSpan> span() const;
  /// The greatest power of two `w`, up to `most`, such that each aligned group of `w` points along `axis` is
  /// either all invalid, or has consecutive offsets from a multiple of `w`.
  [[nodiscard]] Bounded<int> vector_width(int axis, int most = 16) const;

  /// The lazy tensor that reads the row-major flattening of `source` through this map, with `fill` where it
  /// is invalid.
  [[nodiscard]] Tensor apply(const Tensor& source, Scalar fill = 0) const;

  /// A self-contained function from coordinates to an offset and a validity flag.
  [[nodiscard]] std::string source(Language language, const SourceOptions& options = {}) const;

  struct State;

 private:
  explicit IndexMap(std::shared_ptr<const State> state) : state_(std::move(state)) {}
  friend TVJIT_API std::string to_string(const IndexMap& map);

  std::shared_ptr<const State> state_;
};

/// For each axis, an `i64` tensor that counts along it and broadcasts against the others. They take no
/// memory.
TVJIT_API std::vector<Tensor> coordinates(const Dims& shape);

TVJIT_API std::string to_string(const IndexMap& map);

}  // namespace tvjit
