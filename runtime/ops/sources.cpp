// How tensors begin, and what they say of themselves.
#include <cmath>
#include <cstring>
#include <numeric>

#include "compiler/index/range.h"
#include "compiler/support/fail.h"
#include "runtime/device/backend.h"
#include "runtime/lazy/record.h"
#include "runtime/lazy/trace.h"
#include "tvjit/elementwise.h"

namespace tvjit {
namespace {

Location start_of(StoragePtr storage, const Dims& shape) {
  const uintptr_t address = address_of(*storage);
  return {std::move(storage), address, Shape(shape).strides};
}

StoragePtr uploaded(const void* data, DType dtype, const Dims& shape, Device device) {
  Backend& backend = backend_of(device);
  const int64_t bytes = bytes_of(dtype, shape);
  if (!data && bytes > 0) fail("from_host: the pointer is null");
  StoragePtr storage = backend.allocate(bytes);
  backend.upload(storage, storage->data, data, bytes);
  return storage;
}

Wide whole_number(const Scalar& bound) {
  const auto real = bound.as<double>();
  if (real != std::trunc(real))
    fail<TypeError>("arange: {0} is not a whole number; give a float type as the dtype", real);
  if (!fits(bound, DType::I64) && !fits(bound, DType::U64))
    fail<OverflowError>("arange: {0:e} does not fit in 64 bits", real);
  return bound.as<Wide>();
}

/// The length of an `arange`, which is exact unless a bound is a float.
int64_t count_steps(const Scalar& start, const Scalar& stop, const Scalar& step) {
  if (!step.as<bool>()) fail("arange: the step must not be 0");
  const auto is_real = [](const Scalar& bound) { return std::holds_alternative<double>(bound); };
  if (is_real(start) || is_real(stop) || is_real(step)) {
    const double steps = std::ceil((stop.as<double>() - start.as<double>()) / step.as<double>());
    if (!(std::abs(steps) < 0x1p63)) fail("arange: the bounds must be finite, and under 2^63 steps apart");
    return std::max<int64_t>(static_cast<int64_t>(steps), 0);
  }
  const Wide sign = step.as<Wide>() > 0 ? 1 : -1;
  const Wide count = -floor_div(sign * (whole_number(start) - whole_number(stop)), sign * step.as<Wide>());
  if (count > INT64_MAX)
    fail("arange: from {0:e} to {1:e} are 2^63 elements or more", start.as<double>(), stop.as<double>());
  return static_cast<int64_t>(std::max<Wide>(count, 0));
}

Tensor integer_range(int64_t start, int64_t step, int64_t count, DType type) {
  return record({Primitive::Arange, type, {count}, pack(attribute::Arange{start, step})},
                llvm::ArrayRef<Tensor>());
}

/// NumPy rounds the first two elements to `type`, and goes on by their difference, in `f32` at least.
Tensor float_range(double start, double step, int64_t count, DType type) {
  const Tensor position = integer_range(0, 1, count, DType::I64);
  if (start == 0 && !std::signbit(start) && step == 1) return position.astype(type);
  const DType wide = type == DType::F64 ? type : DType::F32;
  const Tensor first = converted(full(type, {}, start), wide),
               second = converted(full(type, {}, start + step), wide);
  const Tensor later = first + position.astype(wide) * (second - first);
  return converted(where(less(position, 1), first, where(less(position, 2), second, later)), type);
}

}  // namespace

Tensor Tensor::empty(DType dtype, Dims shape, Device device) {
  const int64_t bytes = bytes_of(dtype, shape);
  Location location = start_of(
      Trace::current() ? Trace::current()->new_temporary(bytes, device) : backend_of(device).allocate(bytes),
      shape);
  return record_memory(dtype, std::move(shape), std::move(location));
}

Tensor Tensor::input(DType dtype, Dims shape, Device device) {
  bytes_of(dtype, shape);
  Location location = start_of(std::make_shared<Placeholder>(device), shape);
  return record_memory(dtype, std::move(shape), std::move(location));
}

Tensor Tensor::borrow(Memory memory) {
  Shape shape(std::move(memory.shape.dims), std::move(memory.shape.strides));
  const auto address = reinterpret_cast<uintptr_t>(memory.data);
  const int size = size_of(memory.dtype), alignment = size_of(word_type(memory.dtype));
  OffsetSpan span{0, -1};
  if (shape.num_elements() > 0) {
    if (address == 0) fail("borrow: the pointer is null");
    if (address % alignment != 0)
      fail("borrow: {0} elements must be aligned to {1} bytes, but the address is {2:x}; copy them first",
           memory.dtype, alignment, address);
    span = shape.span();
  }
  const int64_t bytes = bytes_of(memory.dtype, {span.last - span.first + 1});
  StoragePtr storage =
      backend_of(memory.device)
          .borrow(static_cast<std::byte*>(memory.data) + span.first * size, bytes, std::move(memory.owner));
  return record_memory(memory.dtype, std::move(shape.dims),
                       {std::move(storage), address, std::move(shape.strides)}, [&](Node& node) {
                         node.is_borrowed = true;
                         if (memory.read_only)
                           node.refusal = "cannot write into read-only memory; write into a copy() of it";
                       });
}

Tensor Tensor::from_host(const void* data, DType dtype, Dims shape, Device device) {
  Location location = start_of(uploaded(data, dtype, shape, device), shape);
  return record_memory(dtype, std::move(shape), std::move(location));
}

Tensor constant(DType dtype, Dims shape, const std::vector<Scalar>& values) {
  if (count_elements(shape) != std::ssize(values))
    fail("constant: the shape {0} needs {1} values, but there are {2}", shape, count_elements(shape),
         values.size());
  std::vector<std::byte> bytes(values.size() * size_of(dtype));
  for (size_t k = 0; k < values.size(); ++k)
    std::memcpy(&bytes[k * size_of(dtype)], bits_of(values[k], dtype).data(), size_of(dtype));
  Location location = start_of(uploaded(bytes.data(), dtype, shape, Device::cpu()), shape);
  return record_memory(dtype, std::move(shape), std::move(location), [](Node& node) {
    node.traits.is_pinned = false;
    node.is_constant = true;
  });
}

Tensor full(DType dtype, Dims shape, Scalar value) {
  return record_scalar(dtype, std::move(shape), {bits_of(value, dtype)});
}

Tensor arange(Scalar start, Scalar stop, Scalar step, DType dtype) {
  if (!is_integer(dtype) && !is_float(dtype))
    fail<TypeError>("arange: {0} is neither an integer nor a float type", dtype);
  const int64_t count = count_steps(start, stop, step);
  if (is_float(dtype)) return float_range(start.as<double>(), step.as<double>(), count, dtype);
  if (count > 0) bits_of(start, dtype);
  const Wide first = whole_number(start), stride = whole_number(step);
  if (fits_int64(first) && fits_int64(stride) && fits_int64(first + stride * count))
    return integer_range(static_cast<int64_t>(first), static_cast<int64_t>(stride), count, dtype);
  // An index cannot reach so far, so this is arithmetic, which wraps.
  if (count > 0 && dtype == DType::I64 && !fits_int64(first + stride * (count - 1)))
    fail<OverflowError>("arange: {0:e} does not fit in i64", stop.as<double>());
  const auto word = [](Wide number) { return full(DType::U64, {}, static_cast<uint64_t>(number)); };
  return converted(integer_range(0, 1, count, DType::U64) * word(stride) + word(first), dtype);
}

DType Tensor::dtype() const { return Node::of(*this).type; }
const Dims& Tensor::shape() const { return Node::of(*this).shape; }
int64_t Tensor::size() const {
  const Dims& extents = Node::of(*this).shape;
  return std::accumulate(extents.begin(), extents.end(), int64_t{1}, std::multiplies());
}
Device Tensor::device() const { return Node::of(*this).traits.device; }

bool Tensor::is_evaluated() const {
  const Node& node = Node::of(*this);
  const GraphLock lock;
  return node.is_located() && !node.traits.is_symbolic;
}

void Tensor::expect_dtype(DType expected) const {
  if (dtype() != expected)
    fail<TypeError>("the tensor holds {0}, not {1}; convert it with astype", dtype(), expected);
}

std::string to_string(const Tensor& tensor) {
  if (!tensor.defined()) return "Tensor()";
  return format("Tensor({0}, {1}, {2}, {3})", tensor.dtype(), tensor.shape(), tensor.device().to_string(),
                tensor.is_evaluated() ? "evaluated" : "lazy");
}

}  // namespace tvjit
