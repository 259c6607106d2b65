// Tensors as Python's numbers.
#include "runtime/frontends/python/numbers.h"

#include <cmath>
#include <cstring>

#include "runtime/frontends/python/bind.h"

namespace tvjit::python {
namespace {

using namespace nb::literals;

template <class T>
T read(const void* element) {
  T value;
  std::memcpy(&value, element, sizeof value);
  return value;
}

/// A float whose top exponent means infinity or NaN, unless it `is_finite`, and then has only one NaN.
double small_float(unsigned bits, int exponent_bits, int fraction_bits, bool is_finite = false) {
  const int top = (1 << exponent_bits) - 1, one = 1 << fraction_bits;
  const int exponent = static_cast<int>(bits >> fraction_bits) & top,
            fraction = static_cast<int>(bits) & (one - 1);
  double size =
      std::ldexp(fraction + (exponent > 0 ? one : 0), std::max(exponent, 1) - top / 2 - fraction_bits);
  if (exponent == top && (!is_finite || fraction == one - 1)) size = fraction == 0 ? INFINITY : NAN;
  return bits >> (exponent_bits + fraction_bits) != 0 ? -size : size;
}

nb::object to_number(const std::byte* element, DType type) {
  if (kind_of(type) != TypeKind::Complex)
    return std::visit([](auto value) { return nb::cast(value); },
                      static_cast<const Scalar::variant&>(read_number(element, type)));
  const DType half = type == DType::C64 ? DType::F32 : DType::F64;
  return nb::steal(PyComplex_FromDoubles(read_number(element, half).as<double>(),
                                         read_number(element + size_of(half), half).as<double>()));
}

nb::object to_lists(const Memory& memory, const std::byte* first, int axis) {
  if (axis == memory.shape.rank()) return to_number(first, memory.dtype);
  nb::object list = nb::steal(PyList_New(memory.shape.dims[axis]));
  if (!list.is_valid()) throw nb::python_error();
  for (int64_t k = 0; k < memory.shape.dims[axis]; ++k) {
    if (k % (1 << 16) == 0 && in_python(PyErr_CheckSignals) != 0) throw nb::python_error();
    const std::byte* item = first + k * memory.shape.strides[axis] * size_of(memory.dtype);
    NB_LIST_SET_ITEM(list.ptr(), k, to_lists(memory, item, axis + 1).release().ptr());
  }
  return list;
}

Memory on_host(const Tensor& x) {
  return run_on(x.device(), [&] { return x.to(Device::cpu()).memory(); });
}

nb::object tolist(const Tensor& x) {
  const Memory memory = on_host(x);
  return to_lists(memory, static_cast<const std::byte*>(memory.data), 0);
}

nb::object item(const Tensor& x) {
  if (x.size() != 1)
    throw ValueError("a tensor of the shape " + to_string(x.shape()) + " is not one number; use numpy()");
  return to_number(static_cast<const std::byte*>(on_host(x).data), x.dtype());
}

nb::object as_index(const Tensor& x) {
  if (x.rank() != 0 || !is_integer(x.dtype()))
    throw TypeError("only an integer of rank 0 can be an index, not " + to_string(x));
  return item(x);
}

Py_hash_t hash(const Tensor& x) {
  if (!is_element(x)) throw TypeError("unhashable type: 'Tensor'");
  // Python hashes a NaN by where it is, and this one is made anew.
  const nb::object number = item(x);
  return PyFloat_Check(number.ptr()) && std::isnan(PyFloat_AsDouble(number.ptr())) ? 0 : nb::hash(number);
}

nb::object format(nb::pointer_and_handle<Tensor> x, const nb::str& spec) {
  const bool is_number = is_element(*x.p) || (x.p->rank() == 0 && nb::len(spec) > 0);
  return (is_number ? interop("to_numpy_scalar", x.h) : nb::repr(x.h)).attr("__format__")(spec);
}

}  // namespace

Scalar read_number(const void* element, DType type) {
  switch (type) {
    case DType::Bool: return read<uint8_t>(element) != 0;
    case DType::I8: return read<int8_t>(element);
    case DType::I16: return read<int16_t>(element);
    case DType::I32: return read<int32_t>(element);
    case DType::I64: return read<int64_t>(element);
    case DType::U8: return read<uint8_t>(element);
    case DType::U16: return read<uint16_t>(element);
    case DType::U32: return read<uint32_t>(element);
    case DType::U64: return read<uint64_t>(element);
    case DType::F8E4M3: return small_float(read<uint8_t>(element), 4, 3, /*is_finite=*/true);
    case DType::F8E5M2: return small_float(read<uint8_t>(element), 5, 2);
    case DType::F16: return small_float(read<uint16_t>(element), 5, 10);
    case DType::BF16: return small_float(read<uint16_t>(element), 8, 7);
    case DType::F32: return read<float>(element);
    case DType::F64: return read<double>(element);
    default: throw TypeError("a complex number is not real");
  }
}

void bind_numbers(TensorClass& tensor) {
  tensor.def("item", item, nb::sig("def item(self) -> typing.Any"), "The only element, as a Python number.")
      .def("tolist", tolist, nb::sig("def tolist(self) -> typing.Any"),
           "The elements, as nested lists of Python numbers.")
      .def("__bool__", [](const Tensor& x) { return nb::bool_(item(x)); })
      .def("__int__", [](const Tensor& x) { return nb::int_(item(x)); })
      .def("__float__", [](const Tensor& x) { return nb::float_(item(x)); })
      .def(
          "__complex__",
          [](const Tensor& x) { return nb::handle(reinterpret_cast<PyObject*>(&PyComplex_Type))(item(x)); },
          nb::sig("def __complex__(self) -> complex"))
      .def("__index__", as_index, nb::sig("def __index__(self) -> int"))
      .def(
          "__round__",
          [](nb::pointer_and_handle<Tensor> x, nb::handle digits) {
            return digits.is_none() ? item(*x.p).attr("__round__")()
                                    : interop("to_numpy_scalar", x.h).attr("__round__")(digits);
          },
          "ndigits"_a = nb::none(), nb::sig("def __round__(self, ndigits: int | None = None) -> typing.Any"))
      .def("__hash__", hash)
      .def("__format__", format, nb::sig("def __format__(self, spec: str, /) -> str"))
      .def(
          "__str__",
          [](nb::pointer_and_handle<Tensor> x) {
            return is_element(*x.p) ? nb::str(interop("to_numpy_scalar", x.h)) : nb::repr(x.h);
          },
          nb::sig("def __str__(self) -> str"));
}

}  // namespace tvjit::python
