#include "runtime/ops/reduction.h"

#include "runtime/lazy/record.h"
#include "runtime/ops/axes.h"

namespace tvjit {

Reduction::Reduction(const char* operation, Dims shape, const ReducedAxes& axes)
    : operation_(operation),
      shape_(std::move(shape)),
      axes_(axes.listed ? distinct_axes(operation, *axes.listed, shape_.size()) : all_axes(shape_.size())) {
  std::ranges::sort(axes_);
  for (int64_t axis : axes_) count_ *= shape_[axis];
}

void Reduction::require_elements() const {
  if (count_ == 0)
    fail("{0}: the axes {1} of {2} hold no elements, so there is none to choose; pad them first", operation_,
         axes_, shape_);
}

Tensor Reduction::fold(Op op, const Tensor& x) const {
  if (x.dtype() == DType::Bool && op == Op::Add) op = Op::Maximum;
  if (x.dtype() == DType::Bool && op == Op::Multiply) op = Op::Minimum;
  if (axes_.empty()) return record_copy(x);
  if (count_ == 0) return identities(op, x);
  Dims shape = shape_;
  for (int64_t axis : axes_) shape[axis] = 1;
  return record({Primitive::Reduce, x.dtype(), std::move(shape), pack(attribute::Reduce{op, axes_})}, x);
}

/// They are the padding of `x`, and not a `full`, so that they stay on its device.
Tensor Reduction::identities(Op op, const Tensor& x) const {
  std::vector<Subscript> none_of_them(shape_.size(), kAll);
  std::vector<PadWidth> widths(shape_.size());
  for (int64_t axis : axes_) {
    none_of_them[axis] = Slice{0, 0};
    widths[axis].after = 1;
  }
  return x[none_of_them].pad(widths, PadMode::Constant, op == Op::Multiply || op == Op::Minimum);
}

Tensor Reduction::positions(DType type) const {
  Dims shape = Dims::filled(shape_.size(), 1);
  for (int64_t axis : axes_) shape[axis] = shape_[axis];
  return arange(0, count_, 1, type).reshape(std::move(shape));
}

Tensor Reduction::finish(const Tensor& folded, DType type, bool keepdims) const {
  if (keepdims || axes_.empty()) return converted(folded, type);
  // The cast comes last, even to the same type, since a result is a value and no view of one.
  return folded.squeeze(axes_).astype(type);
}

}  // namespace tvjit
