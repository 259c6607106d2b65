#include "runtime/frontends/python/source.h"

#include "runtime/frontends/python/ndarray.h"

namespace tvjit::python {
namespace {

LoadedType torch_tensor{"torch", "Tensor"};

nb::object storage_of(nb::handle tensor) {
  static const nb::handle name = PyUnicode_InternFromString("untyped_storage");
  return call_method(tensor, name);
}

}  // namespace

bool is_held_once(nb::handle object) {
  for (; Py_REFCNT(object.ptr()) == 1; object = NdArray::of(object)->base) {
    const NdArray* array = NdArray::of(object);
    if (!array) return PyBytes_CheckExact(object.ptr());
    if (array->weak_references) return false;
    if (!array->base) return (array->flags & NdArray::OwnsData) != 0;
  }
  return false;
}

Source::~Source() {
  if (!nb::is_alive()) return;
  const WithGil gil;
  in_python([&] {
    if (view.obj) PyBuffer_Release(&view);
    if (release) release();
    for (PyObject* held : {array_, storage_, weak_tensor_}) Py_XDECREF(held);
  });
}

void Source::attach(const Tensor& tensor, nb::handle array, Terms terms) {
  if (NdArray::of(array) && !release) array_ = Py_NewRef(array.ptr());
  if (terms == Terms::ForOneCall || !find_owner(array)) return;
  is_lent_ = terms == Terms::Lent;
  place_ = place();
  watch(tensor, *this);
}

bool Source::find_owner(nb::handle array) {
  nb::object owner = nb::borrow(array);
  // An unpickled array writes into the bytes that it was read from.
  bool is_writable = false;
  static LoadedType strided_view{"numpy.lib._stride_tricks_impl", "DummyArray"};
  for (;;) {
    if (const NdArray* link = NdArray::of(owner)) {
      is_writable |= (link->flags & NdArray::Writeable) != 0;
      if (!link->base) return base_ = owner.ptr(), true;
      owner = nb::borrow(link->base);
    } else if (PyMemoryView_Check(owner.ptr())) {
      owner = owner.attr("obj");
    } else if (strided_view.has(owner)) {
      owner = owner.attr("base");
    } else {
      break;
    }
  }
  if (torch_tensor.has(owner)) {
    // A tensor may be given other memory, so its storage is held instead.
    storage_ = storage_of(owner).release().ptr();
    if (release) {
      weak_tensor_ = nb::weakref(owner).release().ptr();
      std::exchange(release, nullptr)();
    }
    return true;
  }
  if (PyBytes_Check(owner.ptr())) return is_writable;
  // NumPy does not keep a mapping open for the arrays that are made over it.
  if (!view.obj && PyObject_CheckBuffer(owner.ptr()) &&
      PyObject_GetBuffer(owner.ptr(), &view, PyBUF_FULL_RO) != 0)
    PyErr_Clear();
  static LoadedType jax_array{"jaxlib._jax", "ArrayImpl"};
  return is_writable || !jax_array.has(owner);
}

Source::Place Source::place() const {
  if (base_) return {reinterpret_cast<uintptr_t>(NdArray::of(base_)->data), NdArray::of(base_)->bytes()};
  if (!storage_) return {};
  static const nb::handle address = PyUnicode_InternFromString("data_ptr"),
                          bytes = PyUnicode_InternFromString("nbytes");
  return {nb::cast<uintptr_t>(call_method(storage_, address)),
          nb::cast<int64_t>(call_method(storage_, bytes))};
}

bool Source::may_write() {
  if (is_lent_) return false;
  // Nobody writes a storage that its tensor has left, but that is an error now rather than at evaluation.
  if (weak_tensor_) check_in_place();
  const WithGil gil;
  if (array_) return !is_held_once(array_);
  if (storage_)
    return Py_REFCNT(storage_) > 1 || !nb::cast<bool>(interop("is_own_storage", nb::handle(storage_)));
  return !view.obj || release || !PyByteArray_CheckExact(view.obj) || Py_REFCNT(view.obj) > 1;
}

void Source::check_in_place() {
  if (!base_ && !storage_) return;
  const WithGil gil;
  const nb::object tensor = weak_tensor_ ? nb::handle(weak_tensor_)() : nb::none();
  if (const Place now = place(); now.address != place_.address || now.bytes < place_.bytes ||
                                 (!tensor.is_none() && !storage_of(tensor).is(storage_)))
    throw ValueError(
        "the array that this tensor shows has moved its memory, as resize, share_memory_ and a change of "
        "type do; "
        "take it again with asarray");
}

}  // namespace tvjit::python
