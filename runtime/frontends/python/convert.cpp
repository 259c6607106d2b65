#include "runtime/frontends/python/convert.h"

#include <algorithm>
#include <climits>

#include "runtime/frontends/python/buffer.h"
#include "runtime/frontends/python/dlpack.h"
#include "runtime/frontends/python/ndarray.h"

namespace tvjit::python {
namespace {

std::array<nb::handle, kDTypes.size()> dtype_objects;

nb::handle tensor_type() {
  static const nb::handle type = nb::type<Tensor>();
  return type;
}

bool is_list_or_tuple(nb::handle object) { return PyList_Check(object.ptr()) || PyTuple_Check(object.ptr()); }

Scalar to_wide_integer(nb::handle object) {
  int overflow = 0;
  const int64_t value = PyLong_AsLongLongAndOverflow(object.ptr(), &overflow);
  if (overflow == 0) return value;
  const uint64_t wide = PyLong_AsUnsignedLongLong(object.ptr());
  if (!PyErr_Occurred()) return wide;
  PyErr_Clear();
  throw OverflowError("a Python integer does not fit in 64 bits; convert it with float()");
}

}  // namespace

nb::handle interop_module() {
  // No import works once Python has begun to exit, so the package makes the first call.
  static PyObject* module = nullptr;
  if (!module) module = nb::module_::import_("tvjit._interop").release().ptr();
  return module;
}

bool has_attribute(nb::handle object, const char* name) {
  return in_python([&] { return PyObject_HasAttrString(object.ptr(), name) != 0; });
}

nb::object call_method(nb::handle object, nb::handle name) {
  return in_python([&] { return object.attr(name)(); });
}

PyTypeObject* LoadedType::find() {
  if (!key_) key_ = PyUnicode_InternFromString(module_);
  static PyObject* const modules = Py_NewRef(PyImport_GetModuleDict());
  if (PyObject* module = PyDict_GetItem(modules, key_))
    if (nb::object type = nb::getattr(module, name_, nb::none()); PyType_Check(type.ptr()))
      type_ = reinterpret_cast<PyTypeObject*>(type.release().ptr());
  return type_;
}

void load_dtypes() {
  const nb::module_ module = nb::module_::import_("tvjit._dtypes");
  for (size_t k = 0; k < kDTypes.size(); ++k)
    dtype_objects[k] = nb::getattr(module, std::string(kDTypes[k].name).c_str()).release();
}

nb::handle to_python(DType dtype) { return dtype_objects[static_cast<int>(dtype)]; }

bool is_dtype(nb::handle object) { return object.type().is(dtype_objects[0].type()); }

nb::tuple to_python(const Dims& dims) {
  auto tuple = nb::steal<nb::tuple>(PyTuple_New(dims.size()));
  for (int k = 0; k < dims.size(); ++k) NB_TUPLE_SET_ITEM(tuple.ptr(), k, nb::int_(dims[k]).release().ptr());
  return tuple;
}

nb::object to_python(Tensor&& tensor) {
  // `nb::cast` would look the type up each time.
  nb::object object = nb::inst_alloc(tensor_type());
  new (nb::inst_ptr<Tensor>(object)) Tensor(std::move(tensor));
  nb::inst_mark_ready(object);
  return object;
}

nb::tuple to_python(std::vector<Tensor> tensors) {
  auto tuple = nb::steal<nb::tuple>(PyTuple_New(std::ssize(tensors)));
  for (int k = 0; k < std::ssize(tensors); ++k)
    NB_TUPLE_SET_ITEM(tuple.ptr(), k, to_python(std::move(tensors[k])).release().ptr());
  return tuple;
}

const Tensor* as_tensor(nb::handle object) {
  return object.type().is(tensor_type()) && nb::inst_ready(object) ? nb::inst_ptr<Tensor>(object) : nullptr;
}

std::optional<Scalar> as_number(nb::handle object) {
  PyObject* raw = object.ptr();
  if (PyBool_Check(raw)) return raw == Py_True;
  if (PyLong_Check(raw)) return to_wide_integer(object);
  if (!PyObject_CheckBuffer(raw) && PyFloat_Check(raw)) return PyFloat_AsDouble(raw);
  return std::nullopt;
}

bool is_numpy_scalar(nb::handle object) {
  static LoadedType generic{"numpy", "generic"};
  return generic.has(object);
}

bool is_array(nb::handle object) {
  PyObject* raw = object.ptr();
  if (as_tensor(object)) return true;
  if (const NdArray* array = NdArray::of(object))
    return array->dtype() || nb::cast<bool>(interop("holds_numbers", object));
  if (raw == Py_None || PyLong_Check(raw) || PyFloat_Check(raw) || PyBytes_Check(raw) ||
      PyUnicode_Check(raw) || is_numpy_scalar(object))
    return false;
  if (PyObject_CheckBuffer(raw)) return true;
  static const nb::handle name = PyUnicode_InternFromString("__dlpack__");
  // An object that forwards its attributes to an array is not one.
  const bool is_plain =
      PyType_GetSlot(Py_TYPE(raw), Py_tp_getattro) == reinterpret_cast<void*>(PyObject_GenericGetAttr);
  return nb::hasattr(is_plain ? object : object.type(), name);
}

bool is_array_like(nb::handle object) {
  PyObject* raw = object.ptr();
  return as_tensor(object) || PyLong_Check(raw) || PyObject_CheckBuffer(raw) || PyFloat_Check(raw) ||
         PyComplex_Check(raw) || is_list_or_tuple(object) || PyRange_Check(raw) ||
         has_attribute(object, "__dlpack__") || has_attribute(object, "__array__");
}

int64_t to_integer(nb::handle object) {
  const int64_t value = PyLong_AsLongLong(object.ptr());
  if (value == -1 && PyErr_Occurred()) throw nb::python_error();
  return value;
}

int to_axis(nb::handle object) {
  return static_cast<int>(std::clamp<int64_t>(to_integer(object), INT_MIN, INT_MAX));
}

Dims to_dims(nb::handle object) {
  Dims dims;
  if (PyLong_Check(object.ptr())) {
    dims.push_back(to_integer(object));
  } else if (PyTuple_Check(object.ptr())) {
    for (const nb::handle item : nb::borrow<nb::tuple>(object)) dims.push_back(to_integer(item));
  } else if (PyObject_Length(object.ptr()) >= 0) {
    for (const nb::handle item : object) dims.push_back(to_integer(item));
  } else {
    PyErr_Clear();
    dims.push_back(to_integer(object));
  }
  return dims;
}

Dims to_dims(const nb::args& arguments) {
  return to_dims(arguments.size() == 1 ? nb::handle(arguments[0]) : nb::handle(arguments));
}

std::string_view to_text(nb::handle object) {
  if (!PyUnicode_Check(object.ptr()))
    nb::raise_type_error("expected a str, not %s", nb::inst_name(object).c_str());
  Py_ssize_t size = 0;
  const char* text = PyUnicode_AsUTF8AndSize(object.ptr(), &size);
  if (!text) throw nb::python_error();
  return {text, static_cast<size_t>(size)};
}

DType to_dtype(nb::handle object) {
  for (size_t k = 0; k < kDTypes.size(); ++k)
    if (object.is(dtype_objects[k])) return kDTypes[k].type;
  return to_dtype(interop("as_dtype", object));
}

Device to_device(nb::handle object) { return Device::parse(nb::str(object).c_str()); }

Scalar to_scalar(nb::handle object) {
  std::optional<Scalar> number = as_number(object);
  if (!number && NdArray::of(object)) interop("check_subclass", object);
  if (!number && has_attribute(object, "item")) number = as_number(object.attr("item")());
  if (!number) nb::raise_type_error("expected a real number, not %s", nb::inst_name(object).c_str());
  return *number;
}

Tensor to_tensor(nb::handle object, Terms terms) {
  if (const Tensor* tensor = as_tensor(object)) return *tensor;
  // NumPy's scalars have buffers too, but are no sequences, and belong to no device.
  Tensor tensor = PySequence_Check(object.ptr()) ? borrow_buffer(object, terms) : from_numpy_scalar(object);
  if (!tensor.defined()) tensor = borrow_by_exchange(object, terms);
  return tensor.defined() ? std::move(tensor) : nb::cast<Tensor>(interop("operand", object));
}

std::vector<Tensor> to_tensors(nb::handle sequence) {
  std::vector<Tensor> tensors;
  for (const nb::handle item : in_python([&] { return nb::tuple(sequence); }))
    tensors.push_back(to_tensor(item));
  return tensors;
}

Operand to_operand(nb::handle object) {
  if (const Tensor* tensor = as_tensor(object)) return *tensor;
  if (const std::optional<Scalar> number = as_number(object)) return *number;
  return to_tensor(object);
}

const OpenNumber* as_open_number(nb::handle object) {
  static const nb::handle type = nb::type<OpenNumber>();
  return object.type().is(type) ? nb::inst_ptr<OpenNumber>(object) : nullptr;
}

Operand to_open_operand(nb::handle object) {
  const OpenNumber* number = as_open_number(object);
  return number ? number->tensor : to_operand(object);
}

Tensor to_indices(nb::handle object, const Tensor& source) {
  if (const Tensor* tensor = as_tensor(object);
      tensor && (tensor->device().is_cuda() || !source.device().is_cuda()))
    return *tensor;
  if (!source.device().is_cuda() && PyObject_CheckBuffer(object.ptr())) return to_tensor(object);
  return nb::cast<Tensor>(interop("indices", object, source.device().to_string().c_str()));
}

Operand to_values(nb::handle object, const Tensor& destination) {
  if (!is_list_or_tuple(object) && !PyComplex_CheckExact(object.ptr())) return to_open_operand(object);
  return nb::cast<Tensor>(interop("constant", to_python(destination.dtype()), object));
}

}  // namespace tvjit::python
