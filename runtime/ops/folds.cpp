// Sums, products, extremes and their positions.
#include <limits>

#include "runtime/lazy/record.h"
#include "runtime/ops/arithmetic.h"
#include "runtime/ops/reduction.h"
#include "tvjit/elementwise.h"

namespace tvjit {
namespace {

/// A type in which `count` elements of `from` add up to the same as in `to`. Narrow lanes are faster.
DType type_to_add_in(DType from, DType to, int64_t count) {
  if (!is_integer(to) || size_of(to) < 8 || is_float(from) || size_of(from) > 2) return widened(to);
  const int bits = from == DType::Bool ? 1 : 8 * size_of(from);
  return count <= int64_t{1} << (31 - bits) ? DType::I32 : to;
}

Tensor accumulate(const char* operation, Op op, const Tensor& x, const ReducedAxes& axes, bool keepdims,
                  std::optional<DType> dtype) {
  const DType from = x.dtype();
  const DType usual = kind_of(from) == TypeKind::Unsigned      ? DType::U64
                      : from == DType::Bool || is_signed(from) ? DType::I64
                                                               : from;
  const DType type = dtype.value_or(usual);
  require_arithmetic(operation, type);
  const Reduction reduction(operation, x.shape(), axes);
  const DType working = op == Op::Add ? type_to_add_in(from, type, reduction.count()) : widened(type);
  // A 16-bit `dtype` rounds each element before it is widened.
  const Tensor elements = converted(is_float(type) ? converted(x, type) : x, working);
  return reduction.finish(reduction.fold(op, elements), type, keepdims);
}

Tensor extreme(const char* operation, Op op, const Tensor& x, const ReducedAxes& axes, bool keepdims) {
  require_arithmetic(operation, x.dtype());
  const Reduction reduction(operation, x.shape(), axes);
  reduction.require_elements();
  return reduction.finish(reduction.fold(op, converted(x, widened(x.dtype()))), x.dtype(), keepdims);
}

Tensor truth_of(const char* operation, const Tensor& x) {
  require_arithmetic(operation, x.dtype());
  return converted(x, DType::Bool);
}

/// For elements of up to 32 bits: a `u32` that is greater where `op` prefers the element. NaN has the
/// greatest, and the two zeros have the same.
Tensor preference(Op op, const Tensor& x) {
  const auto directed = [op](const Tensor& rising) { return op == Op::Maximum ? rising : ~rising; };
  // As a literal, a number this large would make the kernel's indices wide.
  constexpr int32_t sign_bit = std::numeric_limits<int32_t>::min();
  if (is_signed(x.dtype())) return directed(converted(x, DType::I32) ^ sign_bit).astype(DType::U32);
  if (!is_float(x.dtype())) return directed(converted(x, DType::U32));
  // Adding +0 turns -0 into +0. The bits of a negative float then fall as it rises, so all are inverted.
  const Tensor wide = converted(x, DType::F32), bits = (wide + 0.0).bitcast(DType::I32);
  const Tensor rising = bits ^ ((bits >> literal(DType::I32, 31)) | sign_bit);
  return where(isnan(wide), literal(DType::I32, -1), directed(rising)).astype(DType::U32);
}

/// One pass: the preference lies above the inverted position, so the first of equals is the greatest.
Tensor position_by_packing(Op op, const Tensor& x, const Reduction& reduction) {
  const Tensor above = preference(op, x).astype(DType::U64) << literal(DType::U64, 32);
  const Tensor packed = (above | UINT32_MAX) - reduction.positions(DType::U64);
  return ~reduction.fold(Op::Maximum, packed).astype(DType::U32);
}

/// Two passes. If there is a NaN, it is the extreme, which then equals nothing.
Tensor position_by_search(Op op, const Tensor& x, const Reduction& reduction) {
  const Tensor wide = converted(x, widened(x.dtype()));
  Tensor is_best = wide == reduction.fold(op, wide);
  if (is_float(x.dtype())) is_best = is_best | isnan(wide);
  return reduction.fold(Op::Minimum, where(is_best, reduction.positions(DType::I64), INT64_MAX));
}

Tensor position(const char* operation, Op op, const Tensor& x, const ReducedAxes& axes, bool keepdims) {
  require_arithmetic(operation, x.dtype());
  const Reduction reduction(operation, x.shape(), axes);
  reduction.require_elements();
  const bool packs = size_of(x.dtype()) <= 4 && reduction.count() <= UINT32_MAX;
  return reduction.finish((packs ? position_by_packing : position_by_search)(op, x, reduction), DType::I64,
                          keepdims);
}

}  // namespace

Tensor Tensor::sum(const ReducedAxes& axes, bool keepdims, std::optional<DType> dtype) const {
  return accumulate("sum", Op::Add, *this, axes, keepdims, dtype);
}

Tensor Tensor::prod(const ReducedAxes& axes, bool keepdims, std::optional<DType> dtype) const {
  return accumulate("prod", Op::Multiply, *this, axes, keepdims, dtype);
}

Tensor Tensor::min(const ReducedAxes& axes, bool keepdims) const {
  return extreme("min", Op::Minimum, *this, axes, keepdims);
}

Tensor Tensor::max(const ReducedAxes& axes, bool keepdims) const {
  return extreme("max", Op::Maximum, *this, axes, keepdims);
}

Tensor Tensor::argmin(const ReducedAxes& axes, bool keepdims) const {
  return position("argmin", Op::Minimum, *this, axes, keepdims);
}

Tensor Tensor::argmax(const ReducedAxes& axes, bool keepdims) const {
  return position("argmax", Op::Maximum, *this, axes, keepdims);
}

Tensor Tensor::any(const ReducedAxes& axes, bool keepdims) const {
  return accumulate("any", Op::Add, truth_of("any", *this), axes, keepdims, DType::Bool);
}

Tensor Tensor::all(const ReducedAxes& axes, bool keepdims) const {
  return accumulate("all", Op::Multiply, truth_of("all", *this), axes, keepdims, DType::Bool);
}

Tensor Tensor::count_nonzero(const ReducedAxes& axes, bool keepdims) const {
  return accumulate("count_nonzero", Op::Add, truth_of("count_nonzero", *this), axes, keepdims, DType::I64);
}

}  // namespace tvjit
