// Host memory in and out through the buffer protocol.
#include "runtime/frontends/python/buffer.h"

#include <bit>

#include "runtime/frontends/python/bind.h"
#include "runtime/frontends/python/ndarray.h"
#include "runtime/frontends/python/numbers.h"
#include "runtime/frontends/python/source.h"

namespace tvjit::python {
namespace {

using namespace nb::literals;

/// Reads a format of the module `struct`.
std::optional<DType> dtype_of_format(const Py_buffer& view) {
  static_assert(std::endian::native == std::endian::little);
  std::string_view format = view.format ? view.format : "B";
  if (format.starts_with('@') || format.starts_with('=') || format.starts_with('<')) format.remove_prefix(1);
  const auto size = static_cast<int>(view.itemsize);
  if (format == "Zf" || format == "Zd") return find_dtype(TypeKind::Complex, size);
  if (format.size() != 1) return std::nullopt;
  const auto is_among = [&](std::string_view codes) { return std::ranges::count(codes, format[0]) > 0; };
  if (is_among("fde")) return find_dtype(TypeKind::Float, size);
  if (is_among("bhilqn")) return find_dtype(TypeKind::Signed, size);
  if (is_among("BHILQN")) return find_dtype(TypeKind::Unsigned, size);
  return is_among("?") ? find_dtype(TypeKind::Bool, size) : std::nullopt;
}

/// Borrows memory whose strides count bytes, if the elements are aligned and whole elements apart.
Tensor borrow_strided(Memory memory, int rank, const Py_ssize_t* extents, const Py_ssize_t* strides) {
  const auto size = static_cast<size_t>(size_of(memory.dtype));
  Shape& shape = memory.shape;
  for (int axis = 0; axis < rank; ++axis) shape.dims.push_back(extents[axis]);
  const bool is_empty = std::ranges::count(shape.dims, 0) > 0;
  if (!strides || is_empty) {
    shape = Shape(shape.dims);
  } else {
    for (int axis = 0; axis < rank; ++axis) {
      if (extents[axis] > 1 && (strides[axis] & (size - 1)) != 0) return {};
      shape.strides.push_back(strides[axis] >> std::countr_zero(size));
    }
  }
  if (!is_empty && (reinterpret_cast<uintptr_t>(memory.data) & (std::min<size_t>(size, 8) - 1)) != 0)
    return {};
  return Tensor::borrow(std::move(memory));
}

Tensor borrow_ndarray(const NdArray& array, const std::shared_ptr<Source>& source) {
  const std::optional<DType> dtype = array.dtype();
  if (!dtype) return {};
  return borrow_strided(
      {.data = array.data, .dtype = *dtype, .read_only = !array.can_be_written(), .owner = source},
      array.rank, array.extents, array.strides);
}

/// Fills in `view`, and gives the type of its elements.
std::optional<DType> open_buffer(nb::handle object, Py_buffer& view) {
  if (PyObject_GetBuffer(object.ptr(), &view, PyBUF_RECORDS_RO) == 0) return dtype_of_format(view);
  PyErr_Clear();
  return std::nullopt;
}

/// The bytes that an evaluated tensor spans, for NumPy to look at.
struct Bytes {
  static int get_buffer(PyObject* self, Py_buffer* view, int flags) {
    const Bytes& bytes = *nb::inst_ptr<Bytes>(self);
    return PyBuffer_FillInfo(view, self, bytes.begin, bytes.size, bytes.read_only, flags);
  }

  std::byte* begin;
  int64_t size;
  bool read_only;
  std::shared_ptr<void> owner;
};

/// Evaluates `tensor` into a NumPy array. One that `only_reads`, and at once, may show a source's memory.
nb::object to_numpy(const Tensor& tensor, bool only_reads, bool may_copy) {
  Memory memory = run_on(tensor.device(), [&] {
    const Tensor on_host = tensor.to(Device::cpu());
    return only_reads ? on_host.memory() : export_guarded(on_host, may_copy);
  });
  memory.read_only |= only_reads;
  static const nb::handle numpy = interop("numpy").release();
  const nb::object dtype = in_python([&] { return nb::getattr(to_python(memory.dtype), "dtype"); });
  if (tensor.size() == 0) return numpy.attr("empty")(to_python(tensor.shape()), dtype);
  const int size = size_of(memory.dtype);
  const OffsetSpan span = memory.shape.span();
  for (int64_t& stride : memory.shape.strides) stride *= size;
  Bytes bytes{static_cast<std::byte*>(memory.data) + span.first * size, (span.last - span.first + 1) * size,
              memory.read_only, std::move(memory.owner)};
  return numpy.attr("ndarray")(to_python(tensor.shape()), dtype, std::move(bytes), -span.first * size,
                               to_python(memory.shape.strides));
}

}  // namespace

Tensor borrow_buffer(nb::handle object, Terms terms) {
  if (!PyObject_CheckBuffer(object.ptr())) return {};
  const auto source = std::make_shared<Source>();
  Tensor tensor;
  if (const NdArray* array = NdArray::of(object)) {
    if (!array->is_plain()) interop("check_subclass", object);
    tensor = borrow_ndarray(*array, source);
  } else if (const std::optional<DType> dtype = open_buffer(object, source->view)) {
    const Py_buffer& view = source->view;
    tensor =
        borrow_strided({.data = view.buf, .dtype = *dtype, .read_only = view.readonly != 0, .owner = source},
                       view.ndim, view.shape, view.strides);
  }
  if (tensor.defined()) source->attach(tensor, object, terms);
  return tensor;
}

Tensor from_numpy_scalar(nb::handle object) {
  if (!is_numpy_scalar(object)) return {};
  Source source;
  const std::optional<DType> dtype = open_buffer(object, source.view);
  if (!dtype || source.view.ndim != 0 || kind_of(*dtype) == TypeKind::Complex) return {};
  return full(*dtype, {}, read_number(source.view.buf, *dtype));
}

void bind_buffer(nb::module_& module, TensorClass& tensor) {
  static const PyType_Slot slots[] = {{Py_bf_getbuffer, reinterpret_cast<void*>(Bytes::get_buffer)}, {}};
  const nb::class_<Bytes> bytes(module, "_Bytes", nb::type_slots(slots), nb::is_final());

  module.def(
      "_from_buffer",
      [](nb::handle object, bool is_lent) {
        Tensor borrowed = borrow_buffer(object, is_lent ? Terms::Lent : Terms::Shared);
        return borrowed.defined() ? nb::cast(std::move(borrowed)) : nb::object(nb::none());
      },
      "obj"_a.none(), "is_lent"_a, nb::sig("def _from_buffer(obj: object, is_lent: bool) -> Tensor | None"));
  module.def(
      "_is_held_once", [](const nb::list& holder) { return is_held_once(NB_LIST_GET_ITEM(holder.ptr(), 0)); },
      nb::sig("def _is_held_once(holder: list[typing.Any], /) -> bool"));
  module.def("_to_numpy", to_numpy, "x"_a, nb::kw_only(), "only_reads"_a = false, "may_copy"_a = true,
             nb::sig("def _to_numpy(x: Tensor, *, only_reads: bool = False, may_copy: bool = True) "
                     "-> tvjit._types.NDArray"));

  tensor
      .def(
          "numpy", [](const Tensor& x) { return to_numpy(x, /*only_reads=*/false, /*may_copy=*/true); },
          nb::sig("def numpy(self) -> tvjit._types.NDArray"),
          "Evaluates, and gives a NumPy array: the same memory on the host, and a copy from a GPU.")
      .def(
          "__array__",
          [](nb::handle self, nb::handle dtype, nb::handle copy) {
            return interop("to_array", self, dtype, copy);
          },
          "dtype"_a = nb::none(), "copy"_a = nb::none(),
          nb::sig("def __array__(self, dtype: typing.Any = None, copy: bool | None = None) "
                  "-> tvjit._types.NDArray"))
      .def(
          "__array_ufunc__",
          [](nb::handle /*self*/, const nb::args& arguments, const nb::kwargs& options) {
            return interop("apply_ufunc", arguments, options);
          },
          nb::sig("def __array_ufunc__(self, *args: typing.Any, **kwargs: typing.Any) -> typing.Any"))
      .def(
          "__array_function__",
          [](nb::handle /*self*/, nb::handle function, nb::handle /*types*/, nb::handle arguments,
             nb::handle options) { return interop("apply_function", function, arguments, options); },
          nb::sig("def __array_function__(self, function: typing.Any, types: typing.Any, args: typing.Any, "
                  "kwargs: typing.Any, /) -> typing.Any"));
}

}  // namespace tvjit::python
