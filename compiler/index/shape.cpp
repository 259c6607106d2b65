#include "tvjit/shape.h"

#include <ostream>

#include "compiler/support/fail.h"

namespace tvjit {

std::string to_string(const Dims& dims) {
  return format("[{0}]", llvm::make_range(dims.begin(), dims.end()));
}
std::string to_string(const Shape& shape) {
  return format("extents {0} strides {1}", shape.dims, shape.strides);
}
std::ostream& operator<<(std::ostream& out, const Dims& dims) { return out << to_string(dims); }
std::ostream& operator<<(std::ostream& out, const Shape& shape) { return out << to_string(shape); }

int64_t count_elements(const Dims& dims) {
  if (dims.size() > kMaxRank)
    fail("a tensor has at most {0} axes, but this one has {1}", kMaxRank, dims.size());
  int64_t count = 1;
  bool empty = false;
  for (int64_t extent : dims) {
    if (extent < 0) fail("the shape {0} has a negative extent", dims);
    // As in NumPy, the other extents of an empty shape must fit too, so that its strides do.
    if (extent == 0)
      empty = true;
    else if (__builtin_mul_overflow(count, extent, &count))
      fail("the shape {0} has 2^63 elements or more", dims);
  }
  return empty ? 0 : count;
}

Shape::Shape(Dims dims) : dims(std::move(dims)), strides(this->dims) {
  count_elements(this->dims);
  int64_t stride = 1;
  for (int axis = rank() - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride *= std::max<int64_t>(this->dims[axis], 1);
  }
}

Shape::Shape(Dims dims, Dims strides) : dims(std::move(dims)), strides(std::move(strides)) {
  if (this->strides.size() != rank())
    fail("the shape {0} needs {1} strides, but has {2}", this->dims, rank(), this->strides);
  if (count_elements(this->dims) == 0) return;
  __int128 reach = 0;
  for (int axis = 0; axis < rank(); ++axis) {
    const __int128 step = static_cast<__int128>(this->dims[axis] - 1) * this->strides[axis];
    reach += step < 0 ? -step : step;
    if (reach > INT64_MAX) fail("{0} span 2^63 elements or more", to_string(*this));
  }
}

int64_t Shape::num_elements() const {
  int64_t count = 1;
  for (int64_t extent : dims) count *= extent;
  return count;
}

bool Shape::is_contiguous() const {
  int64_t expected = 1;
  bool matches = true;
  for (int axis = rank() - 1; axis >= 0; --axis) {
    matches &= dims[axis] == 1 || strides[axis] == expected;
    expected *= dims[axis];
  }
  return matches || expected == 0;
}

int64_t Shape::offset_of(std::span<const int64_t> coordinates) const {
  // Only the origin of an empty view can overflow, and it addresses nothing.
  uint64_t offset = 0;
  for (int axis = 0; axis < coordinates.size(); ++axis)
    offset += static_cast<uint64_t>(coordinates[axis]) * strides[axis];
  return static_cast<int64_t>(offset);
}

OffsetSpan Shape::span() const {
  OffsetSpan span{0, 0};
  for (int axis = 0; axis < rank(); ++axis)
    (strides[axis] < 0 ? span.first : span.last) += (dims[axis] - 1) * strides[axis];
  return span;
}

Shape Shape::transpose(int a, int b) const {
  a = checked_axis("transpose", a, rank());
  b = checked_axis("transpose", b, rank());
  Shape swapped = *this;
  std::swap(swapped.dims[a], swapped.dims[b]);
  std::swap(swapped.strides[a], swapped.strides[b]);
  return swapped;
}

Shape Shape::coalesce() const {
  Shape merged;
  for (int axis = 0; axis < rank(); ++axis) {
    if (dims[axis] == 1) continue;
    if (merged.rank() > 0 && merged.strides.back() == static_cast<__int128>(dims[axis]) * strides[axis]) {
      merged.dims.back() *= dims[axis];
      merged.strides.back() = strides[axis];
    } else {
      merged.dims.push_back(dims[axis]);
      merged.strides.push_back(strides[axis]);
    }
  }
  return merged;
}

std::optional<Shape> Shape::reshape(const Dims& new_dims) const {
  Shape result(new_dims);
  if (result.num_elements() != num_elements()) return std::nullopt;
  if (is_contiguous()) return result;
  // Each new axis must be cut whole from one of the runs, innermost first.
  const Shape runs = coalesce();
  int run = runs.rank() - 1;
  int64_t used = 1;
  for (int axis = result.rank() - 1; axis >= 0; --axis) {
    if (new_dims[axis] == 1) continue;
    if (runs.dims[run] / used % new_dims[axis] != 0) return std::nullopt;
    result.strides[axis] = runs.strides[run] * used;
    used *= new_dims[axis];
    if (used == runs.dims[run]) {
      --run;
      used = 1;
    }
  }
  return result;
}

Shape Shape::restride(Dims new_dims, std::span<const AxisStep> steps) const {
  Shape result;
  result.strides = Dims::filled(new_dims.size(), 0);
  result.dims = std::move(new_dims);
  for (const auto& [to, from, step] : steps) {
    // A step that overflows is never taken: its axis has one element at most.
    int64_t stride = 0;
    if (!__builtin_mul_overflow(step, strides[from], &stride) &&
        !__builtin_add_overflow(stride, result.strides[to], &stride))
      result.strides[to] = stride;
  }
  return result;
}

}  // namespace tvjit
