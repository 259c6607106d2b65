#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/frontends/python/work.h"
#include "tvjit/tensor.h"

/// How Python objects become the arguments of the C++ API. All of it needs the GIL.
namespace tvjit::python {

/// Calls a function of the module `tvjit._interop`, which holds the conversions that need not be quick.
nb::handle interop_module();
template <class... Arguments>
nb::object interop(const char* name, const Arguments&... arguments) {
  return in_python([&] { return interop_module().attr(name)(arguments...); });
}

/// As `nb::hasattr`, which cannot let a daemon thread end in a `__getattr__`.
bool has_attribute(nb::handle object, const char* name);
/// Calls a method that takes no arguments, by its interned name.
nb::object call_method(nb::handle object, nb::handle name);

/// A type of a library that tvjit does not import. No object has it before somebody else does.
class LoadedType {
 public:
  constexpr LoadedType(const char* module, const char* name) : module_(module), name_(name) {}

  /// Null until then.
  PyTypeObject* get() { return type_ ? type_ : find(); }
  bool has(nb::handle object) { return object.ptr() && get() && PyObject_TypeCheck(object.ptr(), type_); }

 private:
  PyTypeObject* find();

  const char *module_, *name_;
  PyObject* key_ = nullptr;
  PyTypeObject* type_ = nullptr;
};

/// On what terms tvjit has another library's memory.
enum class Terms : uint8_t {
  Shared,      ///< Values copy what they read of it, for as long as other code can write it.
  Lent,        ///< The user answers for leaving it alone.
  ForOneCall,  ///< No Python code runs until tvjit is done with it.
};

/// Looks up the dtype objects, once.
void load_dtypes();
nb::handle to_python(DType dtype);
/// Whether `object` is one of those.
bool is_dtype(nb::handle object);
nb::tuple to_python(const Dims& dims);
nb::object to_python(Tensor&& tensor);
nb::tuple to_python(std::vector<Tensor> tensors);

/// The tensor inside `object`, or null if it is of another type.
const Tensor* as_tensor(nb::handle object);
/// A Python bool, int or float. NumPy's scalars are none of these, since they have a type of their own.
std::optional<Scalar> as_number(nb::handle object);
bool is_numpy_scalar(nb::handle object);
/// Whether `object` is surely one array of numbers, and no scalar of NumPy's.
bool is_array(nb::handle object);
/// Whether `to_tensor` knows the type of `object`.
bool is_array_like(nb::handle object);

int64_t to_integer(nb::handle object);
int to_axis(nb::handle object);
/// An integer, or a sequence of them.
Dims to_dims(nb::handle object);
/// The arguments of `f(2, 3)` or of `f([2, 3])`.
Dims to_dims(const nb::args& arguments);
/// Valid as long as `object`.
std::string_view to_text(nb::handle object);
DType to_dtype(nb::handle object);
Device to_device(nb::handle object);
Scalar to_scalar(nb::handle object);
/// Shares the memory of an array. Where that takes a copy, the copy is read-only, so that no write is lost.
Tensor to_tensor(nb::handle object, Terms terms = Terms::Shared);
std::vector<Tensor> to_tensors(nb::handle sequence);
Operand to_operand(nb::handle object);
/// A number that a function under `jit` was given, while it is recorded for all values of that. Whatever
/// could depend on its value raises, so only `to_open_operand` gets at it.
struct OpenNumber {
  Tensor tensor;
};
const OpenNumber* as_open_number(nb::handle object);
/// As `to_operand`, for an operation that treats a weak tensor just as it does a number.
Operand to_open_operand(nb::handle object);
/// Indices into `source`, moved to its device if they are on the host.
Tensor to_indices(nb::handle object, const Tensor& source);
/// Values to store in `destination`. As in NumPy, a list is read as its type.
Operand to_values(nb::handle object, const Tensor& destination);

/// An argument that has been converted to a `T` in a way of its own.
template <class T, class Tag>
struct Converted {
  operator const T&() const { return value; }
  T value;
};
using Integer = Converted<int64_t, struct IntegerTag>;
using TensorLike = Converted<Tensor, struct TensorLikeTag>;
/// An argument that its function converts.
using ArrayLike = Converted<nb::handle, struct ArrayLikeTag>;

}  // namespace tvjit::python

/// Lets a binding take a `Type`. The conversion happens as the function is called, so its errors reach the
/// caller as they are.
#define TVJIT_ARGUMENT(Type, annotation, ...)                           \
  template <>                                                           \
  struct nanobind::detail::type_caster<Type> {                          \
    using Value = Type;                                                 \
    template <class>                                                    \
    using Cast = Value;                                                 \
    static constexpr auto Name = const_name(annotation);                \
    bool from_python(handle source, uint32_t, cleanup_list*) noexcept { \
      given = source;                                                   \
      return true;                                                      \
    }                                                                   \
    explicit operator Value() const {                                   \
      using namespace tvjit::python;                                    \
      return in_python([&] { return Value(__VA_ARGS__); });             \
    }                                                                   \
    handle given;                                                       \
  }

// NOLINTBEGIN(readability-identifier-naming): nanobind's names
TVJIT_ARGUMENT(tvjit::python::Integer, "typing.SupportsIndex", to_integer(given));
TVJIT_ARGUMENT(tvjit::python::TensorLike, "tvjit._types.ArrayLike", to_tensor(given));
TVJIT_ARGUMENT(tvjit::python::ArrayLike, "tvjit._types.ArrayLike", given);
TVJIT_ARGUMENT(tvjit::Scalar, "float", to_scalar(given));
TVJIT_ARGUMENT(tvjit::Dims, "tvjit._types.Ints", to_dims(given));
TVJIT_ARGUMENT(tvjit::DType, "tvjit._types.DTypeLike", to_dtype(given));
TVJIT_ARGUMENT(tvjit::Device, "tvjit._types.DeviceLike", to_device(given));
TVJIT_ARGUMENT(std::vector<tvjit::Tensor>, "collections.abc.Iterable[tvjit._types.ArrayLike]",
               to_tensors(given));
TVJIT_ARGUMENT(std::optional<tvjit::Dims>, "tvjit._types.Ints",
               given.is_none() ? Value() : Value(to_dims(given)));
// NOLINTEND(readability-identifier-naming)
