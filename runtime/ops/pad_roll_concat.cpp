// Padding, rolling and joining.
#include "compiler/index/range.h"
#include "compiler/support/fail.h"
#include "runtime/lazy/record.h"
#include "tvjit/elementwise.h"

namespace tvjit {
namespace {

int64_t checked_extent(const char* operation, Wide extent) {
  // Mirrored coordinates run to twice the extent.
  if (extent > INT64_MAX / 2) fail("{0}: the result would have an extent of 2^62 or more", operation);
  return static_cast<int64_t>(extent);
}

}  // namespace

Tensor Tensor::pad(const std::vector<PadWidth>& widths, PadMode mode, Scalar value) const {
  if (widths.size() != 1 && std::ssize(widths) != rank())
    fail("pad: {0} needs one (before, after) pair for each axis, or one for all, but there are {1}", shape(),
         widths.size());
  Dims padded = shape(), leading;
  for (int axis = 0; axis < rank(); ++axis) {
    const auto [before, after] = widths[widths.size() == 1 ? 0 : axis];
    if (before < 0 || after < 0)
      fail("pad: the widths ({0}, {1}) are negative; slice to crop", before, after);
    if (mode != PadMode::Constant && shape()[axis] == 0 && (before > 0 || after > 0))
      fail("pad: axis {0} of {1} is empty, so only a constant can pad it", axis, shape());
    padded[axis] = checked_extent("pad", Wide{shape()[axis]} + before + after);
    leading.push_back(before);
  }
  Operation operation{Primitive::Pad, dtype(), std::move(padded), pack(attribute::Pad{mode, leading})};
  if (mode != PadMode::Constant) return record(std::move(operation), *this);
  return record(std::move(operation), {*this, converted(value, dtype(), Excess::Wrap)});
}

Tensor Tensor::roll(const Dims& shifts, const Dims& axes) const {
  if (axes.empty()) return flatten().roll(shifts, {0}).reshape(shape());
  const int count = broadcast_shapes("roll", {shifts.size()}, {axes.size()})[0] == 0
                        ? 0
                        : std::max(shifts.size(), axes.size());
  Dims total = Dims::filled(rank(), 0);
  for (int k = 0; k < count; ++k) {
    const int axis = checked_axis("roll", axes[k % axes.size()], rank());
    total[axis] = static_cast<int64_t>(
        floor_mod<Wide>(Wide{total[axis]} + shifts[k % shifts.size()], std::max<int64_t>(shape()[axis], 1)));
  }
  return record({Primitive::Roll, dtype(), shape(), pack(attribute::Roll{total})}, *this);
}

Tensor concat(const std::vector<Tensor>& parts, int axis) {
  if (parts.empty()) fail("concat: there must be at least one tensor");
  if (parts[0].rank() == 0) fail("concat: a tensor of rank 0 has no axis to join along; use stack");
  axis = checked_axis("concat", axis, parts[0].rank());
  Dims shape = parts[0].shape();
  llvm::SmallVector<DType> types;
  Wide extent = 0;
  for (const Tensor& part : parts) {
    if (part.rank() == shape.size()) shape[axis] = part.shape()[axis];
    if (part.shape() != shape)
      fail("concat: {0} and {1} must agree on every axis but {2}", parts[0].shape(), part.shape(), axis);
    extent += shape[axis];
    types.push_back(part.dtype());
  }
  const DType type = promote_all(types);
  shape[axis] = checked_extent("concat", extent);
  std::vector<Tensor> inputs;
  inputs.reserve(parts.size());
  for (const Tensor& part : parts) inputs.push_back(converted(part, type));
  return record({Primitive::Concat, type, std::move(shape), pack(attribute::Concat{axis})}, inputs);
}

Tensor stack(const std::vector<Tensor>& parts, int axis) {
  if (parts.empty()) fail("stack: there must be at least one tensor");
  axis = checked_axis("stack", axis, parts[0].rank() + 1);
  std::vector<Tensor> raised;
  for (const Tensor& part : parts) {
    if (part.shape() != parts[0].shape())
      fail("stack: {0} and {1} must be the same shape", parts[0].shape(), part.shape());
    raised.push_back(part.unsqueeze(axis));
  }
  return concat(raised, axis);
}

}  // namespace tvjit
