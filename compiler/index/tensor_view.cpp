#include "tvjit/tensor_view.h"

#include <ostream>

#include "compiler/support/fail.h"

namespace tvjit {

ViewGeometry::ViewGeometry(Shape shape, int64_t offset, MemoryLayout layout)
    : shape_(std::move(shape)), offset_(offset), layout_(layout) {
  if (is_empty()) return;
  const auto [first, last] = shape_.span();
  int64_t end = 0;
  if (__builtin_add_overflow(offset, first, &end) || __builtin_add_overflow(offset, last, &end) ||
      last - first == INT64_MAX)
    fail("{0} at offset {1} reach 2^63 elements or more", to_string(shape_), offset);
}

int64_t ViewGeometry::dim(int axis) const { return shape()[checked_axis("dim", axis, ndim())]; }
int64_t ViewGeometry::stride(int axis) const { return strides()[checked_axis("stride", axis, ndim())]; }

int64_t ViewGeometry::capacity() const {
  if (is_empty()) return 0;
  const auto [first, last] = shape_.span();
  return last - first + 1;
}

bool ViewGeometry::contains(const Dims& index) const {
  return std::ranges::equal(index, shape(), [](int64_t i, int64_t extent) { return 0 <= i && i < extent; });
}

int64_t ViewGeometry::linear_index(const Dims& index) const {
  if (!contains(index)) fail<IndexError>("the index {0} is out of range for the shape {1}", index, shape());
  return offset_ + shape_.offset_of(index);
}

ViewGeometry ViewGeometry::box(const Dims& extents, const Dims& origin) const {
  if (extents.size() != ndim() || origin.size() != ndim())
    fail("subview: the extents {0} and the origin {1} need {2} axes each", extents, origin, ndim());
  for (int axis = 0; axis < ndim(); ++axis)
    if (origin[axis] < 0 || extents[axis] < 0 || extents[axis] > shape()[axis] - origin[axis])
      fail<IndexError>("subview: {0} at {1} does not lie inside the shape {2}", extents, origin, shape());
  // The origin of an empty box may lie past the buffer, so the offset stays.
  const int64_t offset = count_elements(extents) == 0 ? offset_ : linear_index(origin);
  return {Shape(extents, strides()), offset, layout_};
}

ViewGeometry ViewGeometry::sliced(int axis, int64_t begin, int64_t end) const {
  axis = checked_axis("slice", axis, ndim());
  if (begin < 0 || begin > end || end > shape()[axis])
    fail<IndexError>("slice: [{0}, {1}) is no range within axis {2}, of extent {3}", begin, end, axis,
                     shape()[axis]);
  Dims extents = shape();
  Dims origin = Dims::filled(ndim(), 0);
  extents[axis] = end - begin;
  origin[axis] = begin;
  return box(extents, origin);
}

Shape ViewGeometry::squeezed() const {
  Shape result = shape_;
  for (int axis = ndim() - 1; axis >= 0; --axis) {
    if (shape()[axis] != 1) continue;
    result.dims.erase(axis);
    result.strides.erase(axis);
  }
  return result;
}

std::optional<Shape> ViewGeometry::unsqueezed(int axis) const {
  const int rank = ndim() + 1;
  if (rank > kMaxRank || axis < -rank || axis >= rank) return std::nullopt;
  Dims extents = shape();
  extents.insert(checked_axis("unsqueeze", axis, rank), 1);
  return shape_.reshape(extents);
}

std::string to_string(MemoryLayout layout) {
  if (layout.kind == MemoryLayout::Kind::Tiled)
    return format("tiled {0}x{1}", layout.tile_rows, layout.tile_columns);
  return layout.kind == MemoryLayout::Kind::RowMajor ? "row-major" : "column-major";
}

std::string to_string(const ViewGeometry& view) {
  return format("{0} offset {1} {2}", to_string(view.stride_map()), view.offset(), to_string(view.layout()));
}

std::ostream& operator<<(std::ostream& out, MemoryLayout layout) { return out << to_string(layout); }
std::ostream& operator<<(std::ostream& out, const ViewGeometry& view) { return out << to_string(view); }

}  // namespace tvjit
