#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "tvjit/device.h"
#include "tvjit/dtype.h"
#include "tvjit/error.h"
#include "tvjit/op.h"
#include "tvjit/scalar.h"
#include "tvjit/shape.h"
#include "tvjit/tensor_view.h"

namespace tvjit {

struct Node;
struct Operand;
struct Subscript;

/// Python's `start:stop:step`.
struct Slice {
  std::optional<int64_t> start = std::nullopt;
  std::optional<int64_t> stop = std::nullopt;
  int64_t step = 1;
};
struct NewAxis {};
struct Ellipsis {};

/// The subscripts `:`, `None` and `...`.
inline constexpr Slice kAll;
inline constexpr NewAxis kNewAxis;
inline constexpr Ellipsis kEllipsis;

/// How many elements `pad` adds at each end of one axis.
struct PadWidth {
  int64_t before = 0;
  int64_t after = 0;
};

struct PutOptions {
  int axis = 0;
  PutMode mode = PutMode::Raise;
  bool unique = false;  ///< A promise that no index repeats.
};

/// The axes that a reduction folds, in any order: `-1`, `{0, 2}`, or `{}` for all. `Dims()` folds none.
struct ReducedAxes {
  ReducedAxes() = default;
  template <std::integral T>
    requires(!std::same_as<T, bool>)
  ReducedAxes(T axis) : listed(Dims{static_cast<int64_t>(axis)}) {}
  ReducedAxes(std::initializer_list<int64_t> axes) : listed(Dims(axes)) {}
  ReducedAxes(Dims axes) : listed(std::move(axes)) {}

  std::optional<Dims> listed;
};

/// Elements in memory, with their type known at run time: how they enter and leave a Tensor without a copy.
struct Memory {
  void* data = nullptr;  ///< The element at coordinate zero, aligned to its size or to 8 bytes.
  DType dtype = DType::U8;
  Shape shape;
  Device device;
  bool read_only = false;
  std::shared_ptr<void> owner;  ///< Keeps the memory alive. May be null.
};

/// A lazy n-dimensional array. Operations mean what they do in NumPy 2, check their arguments at once, and
/// move no data until a result is needed. A copy of the handle refers to the same tensor. Any thread may use
/// one.
class TVJIT_API Tensor {
 public:
  /// No tensor: it may only be assigned to, tested and destroyed.
  Tensor() = default;
  Tensor(const Tensor& other);
  Tensor(Tensor&& other) noexcept : node_(std::exchange(other.node_, nullptr)) {}
  Tensor& operator=(Tensor other) & noexcept {
    std::swap(node_, other.node_);
    return *this;
  }
  ~Tensor();
  [[nodiscard]] bool defined() const { return node_ != nullptr; }

  // Sources. See also `arange`, `full` and `constant`.

  /// Uninitialised row-major memory.
  static Tensor empty(DType dtype, Dims shape, Device device = {});
  /// A shape and a type with no data, to inspect or prepare with.
  static Tensor input(DType dtype, Dims shape, Device device = {});
  /// The caller's memory. It is read at evaluation, and must live that long unless it has an owner.
  static Tensor borrow(Memory memory);
  template <class T>
  static Tensor borrow(const TensorView<T>& view, Device device = {}) {
    auto* first = const_cast<std::remove_const_t<T>*>(view.data() + view.offset());
    return borrow({first, dtype_of<T>, view.stride_map(), device, std::is_const_v<T>, nullptr});
  }
  /// A copy of `count_elements(shape)` row-major elements on the host.
  static Tensor from_host(const void* data, DType dtype, Dims shape, Device device = {});
  template <class T>
  static Tensor from(const std::vector<T>& values, Device device = {}) {
    return from_host(values.data(), dtype_of<T>, {std::ssize(values)}, device);
  }

  [[nodiscard]] DType dtype() const;
  [[nodiscard]] const Dims& shape() const;
  [[nodiscard]] int rank() const { return shape().size(); }
  [[nodiscard]] int64_t size() const;
  /// One made only from `arange`, `full` and `constant` follows the tensors that it meets, and is else on the
  /// host.
  [[nodiscard]] Device device() const;
  /// Whether the elements can be read without running a kernel.
  [[nodiscard]] bool is_evaluated() const;

  // Views. A negative axis counts from the end.

  /// `x[{0, Slice{1, 5}, kNewAxis, indices}]`. A tensor among the subscripts makes it a gather.
  Tensor operator[](std::span<const Subscript> subscripts) const;
  Tensor operator[](std::initializer_list<Subscript> subscripts) const;
  Tensor operator[](int64_t index) const;
  /// `start:stop:step` along one axis.
  [[nodiscard]] Tensor slice(int axis, Slice range) const;
  /// `length` elements from `start`, which must all lie inside the axis. The start may be a tensor of rank 0,
  /// and the result then cannot be written.
  [[nodiscard]] Tensor narrow(int axis, const Operand& start, int64_t length) const;
  /// Views of equal parts of `axis`, or of the parts between the given positions.
  [[nodiscard]] std::vector<Tensor> split(int64_t sections, int axis = 0) const;
  [[nodiscard]] std::vector<Tensor> split(const Dims& positions, int axis = 0) const;
  /// One view for each position along `axis`, without that axis.
  [[nodiscard]] std::vector<Tensor> unstack(int axis = 0) const;
  /// Any tensor can be reshaped, and nothing is copied. One extent may be -1.
  [[nodiscard]] Tensor reshape(Dims shape) const;
  [[nodiscard]] Tensor flatten() const { return reshape({-1}); }
  [[nodiscard]] Tensor permute(const Dims& axes) const;
  /// Swaps two axes.
  [[nodiscard]] Tensor transpose(int a, int b) const;
  /// Reverses the order of all axes.
  [[nodiscard]] Tensor T() const;  // NOLINT(readability-identifier-naming): NumPy's name
  /// Swaps the last two axes.
  [[nodiscard]] Tensor mT() const { return transpose(-2, -1); }  // NOLINT(readability-identifier-naming)
  [[nodiscard]] Tensor moveaxis(const Dims& source, const Dims& destination) const;
  [[nodiscard]] Tensor moveaxis(int source, int destination) const {
    return moveaxis(Dims{source}, Dims{destination});
  }
  /// Drops the given axes of extent 1, or all of them.
  [[nodiscard]] Tensor squeeze() const;
  [[nodiscard]] Tensor squeeze(const Dims& axes) const;
  [[nodiscard]] Tensor squeeze(int axis) const { return squeeze(Dims{axis}); }
  /// Adds axes of extent 1, at these places of the result.
  [[nodiscard]] Tensor unsqueeze(const Dims& axes) const;
  [[nodiscard]] Tensor unsqueeze(int axis) const { return unsqueeze(Dims{axis}); }
  [[nodiscard]] Tensor broadcast_to(Dims shape) const;
  /// Reverses the given axes, or all of them.
  [[nodiscard]] Tensor flip() const;
  [[nodiscard]] Tensor flip(const Dims& axes) const;
  [[nodiscard]] Tensor flip(int axis) const { return flip(Dims{axis}); }
  /// The diagonal becomes the last axis.
  [[nodiscard]] Tensor diagonal(int64_t offset = 0, int axis1 = 0, int axis2 = 1) const;
  /// Sliding windows along `axis`. The position inside a window is a new last axis.
  [[nodiscard]] Tensor windows(int axis, int64_t size, int64_t step = 1) const;
  [[nodiscard]] Tensor tile(const Dims& counts) const;
  /// Repeats each element along `axis`, or along the flattened tensor.
  [[nodiscard]] Tensor repeat(int64_t count, std::optional<int> axis = std::nullopt) const;
  /// With a count for each element, or one for all.
  [[nodiscard]] Tensor repeat(const Dims& counts, std::optional<int> axis = std::nullopt) const;
  /// Strides and offset count elements of the row-major flattening, and must stay inside it.
  [[nodiscard]] Tensor as_strided(Dims shape, Dims strides, int64_t offset = 0) const;
  /// An einops pattern, such as "b (h p) w -> b h (w p)", with the extents that it cannot infer.
  [[nodiscard]] Tensor rearrange(std::string_view pattern,
                                 const std::vector<std::pair<std::string, int64_t>>& extents = {}) const;

  // Pieces. See also `concat` and `stack`.

  /// One width for each axis, or one for all.
  [[nodiscard]] Tensor pad(const std::vector<PadWidth>& widths, PadMode mode = PadMode::Constant,
                           Scalar value = 0) const;
  /// Shifts along `axes`, or along the flattened tensor if there are none.
  [[nodiscard]] Tensor roll(const Dims& shifts, const Dims& axes = {}) const;
  [[nodiscard]] Tensor roll(int64_t shift, int axis) const { return roll(Dims{shift}, Dims{axis}); }

  // Gathers and scatters. A loaded index that is out of range throws IndexError at or after evaluation.

  /// The slices `index` along `axis`, or the elements of the flattened tensor. `fill` serves
  /// `TakeMode::Fill`.
  [[nodiscard]] Tensor take(const Tensor& index, std::optional<int> axis = std::nullopt,
                            TakeMode mode = TakeMode::Raise, Scalar fill = 0) const;
  [[nodiscard]] Tensor take_along_axis(const Tensor& index, int axis = -1) const;
  /// A copy whose slices `index` are `values`. The last duplicate wins.
  [[nodiscard]] Tensor put(const Tensor& index, const Operand& values, PutOptions options = {}) const;
  /// A copy with `values` added to the slices `index`. All duplicates count.
  [[nodiscard]] Tensor put_add(const Tensor& index, const Operand& values, PutOptions options = {}) const;

  // Reductions. `keepdims` leaves the folded axes with extent 1. Floats are combined in one fixed order, so a
  // result has the same bits on every device and for every layout. 16-bit floats are rounded only at the end.

  /// The elements are cast to `dtype` first. Without one, booleans and integers widen to 64 bits.
  [[nodiscard]] Tensor sum(const ReducedAxes& axes = {}, bool keepdims = false,
                           std::optional<DType> dtype = std::nullopt) const;
  [[nodiscard]] Tensor prod(const ReducedAxes& axes = {}, bool keepdims = false,
                            std::optional<DType> dtype = std::nullopt) const;
  /// NaN wins, and -0 is below +0. An empty axis is a ValueError.
  [[nodiscard]] Tensor min(const ReducedAxes& axes = {}, bool keepdims = false) const;
  [[nodiscard]] Tensor max(const ReducedAxes& axes = {}, bool keepdims = false) const;
  /// The position of the first extreme or NaN, in the row-major flattening of `axes`, as `i64`.
  [[nodiscard]] Tensor argmin(const ReducedAxes& axes = {}, bool keepdims = false) const;
  [[nodiscard]] Tensor argmax(const ReducedAxes& axes = {}, bool keepdims = false) const;
  [[nodiscard]] Tensor any(const ReducedAxes& axes = {}, bool keepdims = false) const;
  [[nodiscard]] Tensor all(const ReducedAxes& axes = {}, bool keepdims = false) const;
  [[nodiscard]] Tensor count_nonzero(const ReducedAxes& axes = {}, bool keepdims = false) const;

  // Statistics. Booleans and integers give `f64`.

  [[nodiscard]] Tensor mean(const ReducedAxes& axes = {}, bool keepdims = false) const;
  /// The squared distances from the mean, summed, and divided by their number less `correction`.
  [[nodiscard]] Tensor var(const ReducedAxes& axes = {}, bool keepdims = false, Scalar correction = 0) const;
  [[nodiscard]] Tensor std(const ReducedAxes& axes = {}, bool keepdims = false, Scalar correction = 0) const;
  /// `log(sum(exp(x)))`, without overflow.
  [[nodiscard]] Tensor logsumexp(const ReducedAxes& axes = {}, bool keepdims = false) const;
  /// `exp(x - max)`, divided by its sum.
  [[nodiscard]] Tensor softmax(const ReducedAxes& axes = -1) const;
  [[nodiscard]] Tensor log_softmax(const ReducedAxes& axes = -1) const;

  // Products: a multiplication and a sum, in the common type. See also `einsum` in "tvjit/reductions.h".

  /// NumPy's `@`. Leading axes broadcast, and an operand of rank 1 is a vector.
  [[nodiscard]] Tensor matmul(const Tensor& other) const;
  /// Dot products along `axis` of each. The other axes broadcast.
  [[nodiscard]] Tensor vecdot(const Tensor& other, int axis = -1) const;
  /// Contracts the last `count` axes with the first `count` of `other`, or `axes` with `other_axes`.
  [[nodiscard]] Tensor tensordot(const Tensor& other, int64_t count = 2) const;
  [[nodiscard]] Tensor tensordot(const Tensor& other, const Dims& axes, const Dims& other_axes) const;

  // Types. Arithmetic is in "tvjit/elementwise.h".

  /// A float saturates when it becomes an integer, and NaN gives 0.
  [[nodiscard]] Tensor astype(DType dtype) const;
  /// The same bytes as another type. A change of width rescales the last axis.
  [[nodiscard]] Tensor bitcast(DType dtype) const;

  // Writes. They start at once, behave as if every read came first, and change nothing if an index is bad.

  /// `x[...] = values`, broadcast and cast.
  void assign(const Operand& values) const;
  /// `x[subscripts] = values`. The last duplicate wins, unless `unique` promises that there is none.
  void assign(std::span<const Subscript> subscripts, const Operand& values, PutMode mode = PutMode::Raise,
              bool unique = false) const;
  void assign(std::initializer_list<Subscript> subscripts, const Operand& values,
              PutMode mode = PutMode::Raise, bool unique = false) const;
  void put_in_place(const Tensor& index, const Operand& values, PutOptions options = {}) const;
  void put_add_in_place(const Tensor& index, const Operand& values, PutOptions options = {}) const;

  // Evaluation. On a GPU it is queued on the current stream.

  /// Puts the elements in memory. A chain that is a view of memory moves nothing.
  Tensor eval() const;  // NOLINT(modernize-use-nodiscard): also called for its effect
  /// Evaluated and row-major: this tensor if its recorded strides are, else a value of its own.
  [[nodiscard]] Tensor contiguous() const;
  /// Evaluated into fresh row-major memory.
  [[nodiscard]] Tensor copy() const;
  /// This tensor if it is on `device`, else a copy there.
  [[nodiscard]] Tensor to(Device device) const;

  /// Evaluates, and says where the elements are, ready on the current stream. The result may be marked
  /// read-only unless `writable` is set, which gives a value memory of its own, and frees that from the
  /// lazy values that read it.
  [[nodiscard]] Memory memory(bool writable = false) const;
  /// `memory()` as a typed view, valid while this tensor lives and is not written. Use a const `T` to only
  /// read.
  template <class T>
  [[nodiscard]] TensorView<T> view() const {
    expect_dtype(dtype_of<T>);
    Memory found = memory(!std::is_const_v<T>);
    return TensorView<T>(static_cast<T*>(found.data), std::move(found.shape));
  }
  /// Evaluates, waits, and copies the elements to the host in row-major order.
  void to_host(void* destination) const;
  template <class T>
  [[nodiscard]] std::vector<T> to_vector() const {
    expect_dtype(dtype_of<T>);
    const auto elements = std::make_unique_for_overwrite<T[]>(size());
    to_host(elements.get());
    return std::vector<T>(elements.get(), elements.get() + size());
  }

 private:
  friend struct Node;

  void expect_dtype(DType expected) const;

  Node* node_ = nullptr;
};

/// A tensor or a number.
struct Operand : std::variant<Tensor, Scalar> {
  using variant::variant;
};

/// One item between the brackets of `x[...]`.
struct Subscript : std::variant<int64_t, Slice, NewAxis, Ellipsis, Tensor> {
  using variant::variant;
};

inline Tensor Tensor::operator[](std::initializer_list<Subscript> subscripts) const {
  return (*this)[std::span(subscripts)];
}
inline Tensor Tensor::operator[](int64_t index) const { return (*this)[{Subscript(index)}]; }
inline void Tensor::assign(std::initializer_list<Subscript> subscripts, const Operand& values, PutMode mode,
                           bool unique) const {
  assign(std::span(subscripts), values, mode, unique);
}

/// The numbers from `start` up to `stop`, as `dtype`. Fractions need a float type. Takes no memory.
TVJIT_API Tensor arange(Scalar start, Scalar stop, Scalar step = 1, DType dtype = DType::I64);
inline Tensor arange(int64_t stop) { return arange(0, stop); }
/// One value everywhere. Takes no memory.
TVJIT_API Tensor full(DType dtype, Dims shape, Scalar value);
/// The given numbers, in row-major order.
TVJIT_API Tensor constant(DType dtype, Dims shape, const std::vector<Scalar>& values);

TVJIT_API Tensor concat(const std::vector<Tensor>& parts, int axis = 0);
TVJIT_API Tensor stack(const std::vector<Tensor>& parts, int axis = 0);
/// Each of `tensors`, broadcast to their common shape.
TVJIT_API std::vector<Tensor> broadcast_arrays(const std::vector<Tensor>& tensors);

/// Evaluates several tensors together, so that shared work is done once.
TVJIT_API void eval(const std::vector<Tensor>& tensors);

/// As "Tensor(f32, [2, 3], cpu, lazy)". Evaluates nothing.
TVJIT_API std::string to_string(const Tensor& tensor);

}  // namespace tvjit
