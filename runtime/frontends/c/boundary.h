#pragma once

#include <memory>
#include <span>
#include <vector>

#include "compiler/support/fail.h"
#include "tvjit/tensor.h"
#include "tvjit/tvjit.h"

struct tvjit_tensor {
  tvjit::Tensor tensor;
};

/// What every function of the C API does: check what comes in, and let no exception out.
namespace tvjit::c {

/// A pointer that must not be null is. `what` names it.
struct NullPointer {
  const char* what;
};

/// A callback has returned `status`.
struct CallbackFailure {
  tvjit_status status;
  bool has_message;  ///< From a call that failed inside it.
};

/// Turns the exception being handled into a status and this thread's message.
tvjit_status report(const char* function) noexcept;

/// How many calls have failed on this thread.
uint64_t failure_count();

template <class Work>
tvjit_status guard(const Work& work, const char* function = __builtin_FUNCTION()) noexcept {
  try {
    work();
    return TVJIT_OK;
  } catch (...) {
    return report(function);
  }
}

template <class T>
T* need(T* pointer, const char* what) {
  if (!pointer) throw NullPointer{what};
  return pointer;
}

/// Sets `*out` to what `make` returns, or to a new handle if that is a Tensor.
template <class Out, class Make>
tvjit_status give(Out* out, const Make& make, const char* function = __builtin_FUNCTION()) {
  const auto work = [&] {
    need(out, "the place for the result");
    if constexpr (std::is_same_v<Out, tvjit_tensor*>)
      *out = new tvjit_tensor{make()};
    else
      *out = make();
  };
  return guard(work, function);
}

/// Catches a negative number that has become a `size_t`.
inline size_t checked_count(size_t count) {
  if (count > INT32_MAX) fail("an array of {0} items is too long; check its count", count);
  return count;
}

template <class T>
std::span<T> array(T* data, size_t count) {
  return {count > 0 ? need(data, "an array") : data, checked_count(count)};
}

/// An enumerator of a C++ type that has `count` of them.
template <class Enum>
Enum choice(int32_t value, size_t count, const char* what) {
  if (value < 0 || value >= count) fail("{0} is not a {1}; use a constant from tvjit.h", value, what);
  return static_cast<Enum>(value);
}

/// Whether C has a constant of the same value for each of the `count` enumerators.
template <class Enum>
constexpr bool agree(std::initializer_list<std::pair<int, Enum>> pairs, size_t count) {
  return pairs.size() == count &&
         std::ranges::all_of(pairs, [](auto pair) { return pair.first == static_cast<int>(pair.second); });
}

// From C to C++.
inline const Tensor& in(const tvjit_tensor* x) { return need(x, "a tensor")->tensor; }
inline const char* in(const char* text) { return need(text, "a string"); }
Dims in(tvjit_dims dims);
Device in(tvjit_device device);
Operand in(const tvjit_operand& operand);
Subscript in(const tvjit_subscript& subscript);
Scalar number_in(const tvjit_operand& operand);
inline DType dtype_in(tvjit_dtype dtype) { return choice<DType>(dtype, kDTypes.size(), "type"); }
int axis_in(int64_t axis);
Slice slice_in(int64_t start, int64_t stop, int64_t step);

template <class T>
auto in(const T* data, size_t count) {
  std::vector<std::decay_t<decltype(in(*data))>> items;
  for (const T& item : array(data, count)) items.push_back(in(item));
  return items;
}

/// A caller's context and the function that releases it. Taking it over cannot fail, so it comes before any
/// check.
class Context {
 public:
  Context(tvjit_release release, void* pointer) : release_(release), pointer_(pointer) {}
  Context(Context&& other) noexcept : Context(std::exchange(other.release_, nullptr), other.pointer_) {}
  ~Context() {
    if (release_) release_(pointer_);
  }

  [[nodiscard]] void* get() const { return pointer_; }
  std::shared_ptr<Context> share() && { return std::make_shared<Context>(std::move(*this)); }

 private:
  tvjit_release release_;
  void* pointer_;
};

// From C++ to C.
inline tvjit_dims to_c(const Dims& dims) { return {dims.data(), static_cast<size_t>(dims.size())}; }
inline tvjit_device to_c(Device device) { return {device.is_cuda() ? TVJIT_CUDA : TVJIT_CPU, device.index}; }
inline tvjit_dtype to_c(DType dtype) { return static_cast<tvjit_dtype>(dtype); }
/// The caller's `count` places for results, which must be as many as `needed`.
std::span<tvjit_tensor*> places_in(tvjit_tensor** results, size_t count, size_t needed);
/// Fills all of `places` with new handles, or none.
void give_all(std::span<tvjit_tensor*> places, const std::vector<Tensor>& tensors);
/// For `tvjit_string_free`.
char* to_c(const std::string& text);

}  // namespace tvjit::c
