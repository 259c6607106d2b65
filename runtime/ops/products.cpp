// Matrix and tensor products. Views line the operands up; then they are multiplied and summed.
#include "runtime/lazy/record.h"
#include "runtime/ops/arithmetic.h"
#include "runtime/ops/axes.h"
#include "runtime/ops/reduction.h"
#include "tvjit/elementwise.h"

namespace tvjit {
namespace {

/// The sums of `a * b` over `axes`.
Tensor contract(const char* operation, const Tensor& a, const Tensor& b, const ReducedAxes& axes) {
  require_arithmetic(operation, a.dtype());
  require_arithmetic(operation, b.dtype());
  const DType type = promote(a.dtype(), b.dtype());
  const Tensor terms = converted(a, widened(type)) * converted(b, widened(type));
  const Reduction reduction(operation, terms.shape(), axes);
  return reduction.finish(reduction.fold(Op::Add, terms), type, /*keepdims=*/false);
}

/// A contracted axis does not broadcast.
void require_same_extent(const char* operation, const Tensor& a, int64_t a_axis, const Tensor& b,
                         int64_t b_axis) {
  if (a.shape()[a_axis] != b.shape()[b_axis])
    fail("{0}: axis {1} of {2} has extent {3}, but is contracted with axis {4} of {5}, which has {6}",
         operation, a_axis, a.shape(), a.shape()[a_axis], b_axis, b.shape(), b.shape()[b_axis]);
}

/// `x` with its other axes first, then `gap` new ones, then `axes` in their order.
Tensor with_axes_last(const Tensor& x, const Dims& axes, int gap) {
  Dims order, shape;
  for (int axis = 0; axis < x.rank(); ++axis)
    if (!llvm::is_contained(axes, axis)) order.push_back(axis);
  order.append(axes);
  for (int64_t axis : order) shape.push_back(x.shape()[axis]);
  for (int k = 0; k < gap; ++k) shape.insert(x.rank() - axes.size(), 1);
  const Tensor moved = std::ranges::is_sorted(order) ? x : x.permute(order);
  return gap == 0 ? moved : moved.reshape(std::move(shape));
}

}  // namespace

Tensor Tensor::matmul(const Tensor& other) const {
  if (rank() == 0 || other.rank() == 0)
    fail("matmul: {0} and {1} must each have an axis; to scale by a number, use *", shape(), other.shape());
  require_same_extent("matmul", *this, rank() - 1, other, std::max(other.rank() - 2, 0));
  if (other.rank() == 1) return contract("matmul", *this, other, -1);
  if (rank() == 1) return contract("matmul", unsqueeze(-1), other, -2);
  broadcast_shapes("matmul", shape().range(0, rank() - 2), other.shape().range(0, other.rank() - 2));
  return contract("matmul", unsqueeze(-1), other.unsqueeze(-3), -2);
}

Tensor Tensor::vecdot(const Tensor& other, int axis) const {
  const int own = checked_axis("vecdot", axis, rank()), others = checked_axis("vecdot", axis, other.rank());
  require_same_extent("vecdot", *this, own, other, others);
  const Tensor a = with_axes_last(*this, {own}, 0), b = with_axes_last(other, {others}, 0);
  broadcast_shapes("vecdot", a.shape(), b.shape());
  return contract("vecdot", a, b, -1);
}

Tensor Tensor::tensordot(const Tensor& other, int64_t count) const {
  if (count < 0 || count > std::min(rank(), other.rank()))
    fail("tensordot: {0} and {1} cannot be contracted over {2} axes", shape(), other.shape(), count);
  const int contracted = static_cast<int>(count);
  return tensordot(other, all_axes(rank()).range(rank() - contracted, rank()), all_axes(contracted));
}

Tensor Tensor::tensordot(const Tensor& other, const Dims& axes, const Dims& other_axes) const {
  if (axes.size() != other_axes.size())
    fail("tensordot: the axes {0} and {1} must have the same length", axes, other_axes);
  const Dims own = distinct_axes("tensordot", axes, rank()),
             others = distinct_axes("tensordot", other_axes, other.rank());
  Dims last;
  for (int k = 0; k < own.size(); ++k) {
    require_same_extent("tensordot", *this, own[k], other, others[k]);
    last.push_back(-1 - k);
  }
  return contract("tensordot", with_axes_last(*this, own, other.rank() - others.size()),
                  with_axes_last(other, others, 0), last);
}

}  // namespace tvjit
