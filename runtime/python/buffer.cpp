// Host memory in and out through the buffer protocol.
#include "runtime/python/buffer.h"

#include <bit>

#include "runtime/python/bind.h"
#include "runtime/python/work.h"
#include "tvjit/dlpack.h"

namespace tvjit::python {
namespace {

using namespace nb::literals;

/// A hold on another object's memory, which any thread may let go.
struct Buffer {
  Buffer() { view.obj = nullptr; }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() {
    if (!view.obj || !nb::is_alive()) return;
    if (const nb::gil_scoped_acquire gil; gil) PyBuffer_Release(&view);
  }

  Py_buffer view;
};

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

/// Fills in extents and strides, if the elements are aligned and whole elements apart.
bool read_layout(const Py_buffer& view, Shape& shape) {
  const auto size = static_cast<size_t>(view.itemsize);
  for (int axis = 0; axis < view.ndim; ++axis) shape.dims.push_back(view.shape[axis]);
  if (!view.strides || view.len == 0) {
    shape = Shape(shape.dims);
  } else {
    for (int axis = 0; axis < view.ndim; ++axis) {
      if (view.shape[axis] > 1 && (view.strides[axis] & (size - 1)) != 0) return false;
      shape.strides.push_back(view.strides[axis] >> std::countr_zero(size));
    }
  }
  return view.len == 0 || (reinterpret_cast<uintptr_t>(view.buf) & (std::min<size_t>(size, 8) - 1)) == 0;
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

}  // namespace

Tensor borrow_buffer(nb::handle object, std::optional<DType> dtype) {
  if (!PyObject_CheckBuffer(object.ptr())) return {};
  auto buffer = std::make_shared<Buffer>();
  const Py_buffer& view = buffer->view;
  if (PyObject_GetBuffer(object.ptr(), &buffer->view, PyBUF_RECORDS_RO) != 0) {
    PyErr_Clear();
    return {};
  }
  if (!dtype) dtype = dtype_of_format(view);
  Memory memory{.data = view.buf, .read_only = view.readonly != 0};
  if (!dtype || size_of(*dtype) != view.itemsize || !read_layout(view, memory.shape)) return {};
  memory.dtype = *dtype;
  memory.owner = std::move(buffer);
  return Tensor::borrow(std::move(memory));
}

nb::object to_numpy(const Tensor& tensor, bool only_reads) {
  Memory memory = run_on(tensor.device(), [&] {
    const Tensor on_host = tensor.to(Device::cpu());
    return only_reads ? on_host.memory() : export_memory(on_host);
  });
  const nb::module_ numpy = nb::module_::import_("numpy");
  const nb::object dtype = to_python(memory.dtype).attr("dtype");
  if (tensor.size() == 0) return numpy.attr("empty")(to_python(tensor.shape()), dtype);
  const int size = size_of(memory.dtype);
  const OffsetSpan span = memory.shape.span();
  for (int64_t& stride : memory.shape.strides) stride *= size;
  Bytes bytes{static_cast<std::byte*>(memory.data) + span.first * size, (span.last - span.first + 1) * size,
              memory.read_only, std::move(memory.owner)};
  return numpy.attr("ndarray")(to_python(tensor.shape()), dtype, std::move(bytes), -span.first * size,
                               to_python(memory.shape.strides));
}

void bind_buffer(nb::module_& module, TensorClass& tensor) {
  static const PyType_Slot slots[] = {{Py_bf_getbuffer, reinterpret_cast<void*>(Bytes::get_buffer)}, {}};
  const nb::class_<Bytes> bytes(module, "_Bytes", nb::type_slots(slots), nb::is_final());

  module.def(
      "_from_buffer",
      [](nb::handle object, std::optional<DType> dtype) {
        Tensor borrowed = borrow_buffer(object, dtype);
        return borrowed.defined() ? nb::cast(std::move(borrowed)) : nb::object(nb::none());
      },
      "obj"_a.none(), "dtype"_a = nb::none(),
      nb::sig("def _from_buffer(obj: object, dtype: tvjit._dtypes.DType | None = None) -> Tensor | None"));

  tensor
      .def(
          "numpy", [](const Tensor& x) { return to_numpy(x, /*only_reads=*/false); },
          nb::sig("def numpy(self) -> tvjit._types.NDArray"),
          "Evaluates, and gives a NumPy array: the same memory on the host, and a copy from a GPU.")
      .def(
          "__array__",
          [](nb::handle self, nb::handle dtype, nb::handle copy) {
            return interop("to_array")(self, dtype, copy);
          },
          "dtype"_a = nb::none(), "copy"_a = nb::none(),
          nb::sig("def __array__(self, dtype: typing.Any = None, copy: bool | None = None) "
                  "-> tvjit._types.NDArray"))
      .def(
          "__array_ufunc__",
          [](nb::handle /*self*/, const nb::args& arguments, const nb::kwargs& options) {
            return interop("apply_ufunc")(*arguments, **options);
          },
          nb::sig("def __array_ufunc__(self, *args: typing.Any, **kwargs: typing.Any) -> typing.Any"));
}

}  // namespace tvjit::python
