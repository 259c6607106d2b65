#include "compiler/index/range.h"
#include "compiler/support/fail.h"
#include "runtime/lazy/record.h"
#include "runtime/ops/axes.h"

namespace tvjit {
namespace {

Tensor permuted(const Tensor& x, const Dims& axes) {
  Dims shape = axes;
  for (int64_t& extent : shape) extent = x.shape()[extent];
  return record({Primitive::Permute, x.dtype(), std::move(shape), pack(attribute::Axes{axes})}, x);
}

/// Makes `count` copies along a new axis at `position`, and merges that with its neighbour `axis`.
Tensor replicate(const char* operation, const Tensor& x, int axis, int position, int64_t count) {
  if (count < 0) fail("{0}: the count {1} is negative", operation, count);
  if (count == 1) return x;
  Dims spread = x.shape(), merged = x.shape();
  spread.insert(position, count);
  count_elements(spread);
  merged[axis] *= count;
  return x.unsqueeze(position).broadcast_to(spread).reshape(merged);
}

/// An index that holds each `k` as often as `counts[k]` says.
Tensor repeated_positions(const Dims& counts) {
  constexpr int64_t kMostPositions = 1 << 26;
  std::vector<Scalar> positions;
  for (int k = 0; k < counts.size(); ++k) {
    if (counts[k] < 0) fail("repeat: the count {0} is negative", counts[k]);
    if (counts[k] > kMostPositions - std::ssize(positions))
      fail("repeat: counts that differ may add up to {0} at most; use take with an index", kMostPositions);
    positions.insert(positions.end(), counts[k], k);
  }
  return constant(DType::I32, {std::ssize(positions)}, positions);
}

}  // namespace

Tensor Tensor::reshape(Dims shape) const {
  const int64_t count = size();
  if (auto* unknown = llvm::find(shape, -1); unknown != shape.end()) {
    if (std::count(shape.begin(), shape.end(), -1) > 1)
      fail("reshape: only one extent of {0} can be -1", shape);
    *unknown = 1;
    const int64_t others = count_elements(shape);
    *unknown = -1;
    if (others == 0 || count % others != 0)
      fail("reshape: {0} has {1} elements, which does not settle the -1 in {2}", this->shape(), count, shape);
    *unknown = count / others;
  } else if (count_elements(shape) != count) {
    fail("reshape: {0} has {1} elements, but {2} needs {3}; use -1 to infer an extent", this->shape(), count,
         shape, count_elements(shape));
  }
  return record({Primitive::Reshape, dtype(), std::move(shape)}, *this);
}

Tensor Tensor::permute(const Dims& axes) const {
  if (axes.size() != rank())
    fail("permute: {0} must name each of the {1} axes of {2}", axes, rank(), shape());
  return permuted(*this, distinct_axes("permute", axes, rank()));
}

Tensor Tensor::transpose(int a, int b) const {
  Dims axes = all_axes(rank());
  std::swap(axes[checked_axis("transpose", a, rank())], axes[checked_axis("transpose", b, rank())]);
  return permuted(*this, axes);
}

Tensor Tensor::T() const {
  Dims axes = all_axes(rank());
  std::ranges::reverse(axes);
  return permuted(*this, axes);
}

Tensor Tensor::moveaxis(const Dims& source, const Dims& destination) const {
  if (source.size() != destination.size())
    fail("moveaxis: {0} and {1} must have the same length", source, destination);
  const Dims from = distinct_axes("moveaxis", source, rank()),
             to = distinct_axes("moveaxis", destination, rank());
  Dims axes = Dims::filled(rank(), -1);
  for (int k = 0; k < from.size(); ++k) axes[to[k]] = from[k];
  for (int axis = 0; axis < rank(); ++axis)
    if (!llvm::is_contained(from, axis)) *llvm::find(axes, -1) = axis;
  return permuted(*this, axes);
}

Tensor Tensor::squeeze() const {
  Dims kept;
  for (int64_t extent : shape())
    if (extent != 1) kept.push_back(extent);
  return reshape(std::move(kept));
}

Tensor Tensor::squeeze(const Dims& axes) const {
  const Dims dropped = distinct_axes("squeeze", axes, rank());
  Dims kept;
  for (int axis = 0; axis < rank(); ++axis) {
    if (!llvm::is_contained(dropped, axis))
      kept.push_back(shape()[axis]);
    else if (shape()[axis] != 1)
      fail("squeeze: axis {0} of {1} has extent {2}, not 1", axis, shape(), shape()[axis]);
  }
  return reshape(std::move(kept));
}

Tensor Tensor::unsqueeze(const Dims& axes) const {
  Dims added = distinct_axes("unsqueeze", axes, rank() + axes.size()), grown = shape();
  std::ranges::sort(added);
  for (int64_t axis : added) grown.insert(static_cast<int>(axis), 1);
  return reshape(std::move(grown));
}

Tensor Tensor::broadcast_to(Dims shape) const {
  count_elements(shape);
  if (broadcast_shapes("broadcast_to", this->shape(), shape) != shape)
    fail("broadcast_to: {0} does not broadcast to {1}, since only an extent of 1 can change", this->shape(),
         shape);
  return record({Primitive::Broadcast, dtype(), std::move(shape)}, *this);
}

std::vector<Tensor> broadcast_arrays(const std::vector<Tensor>& tensors) {
  Dims shape;
  for (const Tensor& tensor : tensors) shape = broadcast_shapes("broadcast_arrays", shape, tensor.shape());
  std::vector<Tensor> stretched = tensors;
  for (Tensor& tensor : stretched) tensor = tensor.broadcast_to(shape);
  return stretched;
}

Tensor Tensor::flip() const { return flip(all_axes(rank())); }

Tensor Tensor::flip(const Dims& axes) const {
  return record(
      {Primitive::Flip, dtype(), shape(), pack(attribute::Axes{distinct_axes("flip", axes, rank())})}, *this);
}

Tensor Tensor::diagonal(int64_t offset, int axis1, int axis2) const {
  const Dims axes = distinct_axes("diagonal", {axis1, axis2}, rank());
  axis1 = static_cast<int>(axes[0]);
  axis2 = static_cast<int>(axes[1]);
  const int64_t rows = shape()[axis1], columns = shape()[axis2];
  offset = std::clamp(offset, -rows, columns);
  Dims result = shape();
  result.erase(std::max(axis1, axis2));
  result.erase(std::min(axis1, axis2));
  result.push_back(offset < 0 ? std::min(rows + offset, columns) : std::min(rows, columns - offset));
  return record(
      {Primitive::Diagonal, dtype(), std::move(result), pack(attribute::Diagonal{offset, axis1, axis2})},
      *this);
}

Tensor Tensor::windows(int axis, int64_t size, int64_t step) const {
  axis = checked_axis("windows", axis, rank());
  const int64_t extent = shape()[axis];
  if (step < 1) fail("windows: the step must be positive, not {0}", step);
  if (size < 0 || size > extent)
    fail("windows: a window of {0} does not fit in axis {1} of {2}", size, axis, shape());
  Dims result = shape();
  result[axis] = (extent - size) / step + 1;
  result.push_back(size);
  return record({Primitive::Windows, dtype(), std::move(result), pack(attribute::Windows{axis, step})},
                *this);
}

Tensor Tensor::tile(const Dims& counts) const {
  Tensor result = counts.size() > rank() ? unsqueeze(all_axes(counts.size() - rank())) : *this;
  for (int k = 0; k < counts.size(); ++k) {
    const int axis = result.rank() - counts.size() + k;
    result = replicate("tile", result, axis, axis, counts[k]);
  }
  return record_copy(result);
}

Tensor Tensor::repeat(int64_t count, std::optional<int> axis) const { return repeat(Dims{count}, axis); }

Tensor Tensor::repeat(const Dims& counts, std::optional<int> axis) const {
  const Tensor source = axis && rank() > 0 ? *this : flatten();
  const int along = checked_axis("repeat", axis.value_or(0), source.rank());
  if (counts.size() != 1 && counts.size() != source.shape()[along])
    fail("repeat: there are {0} counts for the {1} elements of axis {2}; give one for each, or one for all",
         counts.size(), source.shape()[along], along);
  if (!llvm::all_equal(counts)) return source.take(repeated_positions(counts), along);
  return record_copy(replicate("repeat", source, along, along + 1, counts.empty() ? 1 : counts[0]));
}

Tensor Tensor::as_strided(Dims shape, Dims strides, int64_t offset) const {
  const Shape layout(std::move(shape), std::move(strides));
  if (layout.num_elements() > 0) {
    const OffsetSpan span = layout.span();
    if (Wide{offset} + span.first < 0 || Wide{offset} + span.last >= size())
      fail<IndexError>("as_strided: {0} from offset {1} reach outside the {2} elements", to_string(layout),
                       offset, size());
  }
  return record(
      {Primitive::AsStrided, dtype(), layout.dims, pack(attribute::AsStrided{offset, layout.strides})},
      flatten());
}

}  // namespace tvjit
