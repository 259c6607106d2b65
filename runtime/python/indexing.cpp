// Subscripts, item assignment, gathers and scatters.
#include <nanobind/stl/string_view.h>

#include "runtime/python/bind.h"
#include "runtime/python/work.h"

namespace tvjit::python {
namespace {

using namespace nb::literals;
using X = const Tensor&;

/// An integer beyond 64 bits raises `error`, or is clamped if that is null.
int64_t position_of(PyObject* object, PyObject* error) {
  const int64_t value = PyNumber_AsSsize_t(object, error);
  if (value == -1 && PyErr_Occurred()) throw nb::python_error();
  return value;
}

std::optional<int64_t> bound_of(PyObject* object) {
  if (object == Py_None) return std::nullopt;
  return std::max(position_of(object, nullptr), -INT64_MAX);
}

Subscript to_subscript(nb::handle item, X source) {
  PyObject* raw = item.ptr();
  if (PySlice_Check(raw)) {
    const auto* slice = reinterpret_cast<PySliceObject*>(raw);
    return Slice{bound_of(slice->start), bound_of(slice->stop), bound_of(slice->step).value_or(1)};
  }
  if (raw == Py_None) return kNewAxis;
  if (raw == Py_Ellipsis) return kEllipsis;
  // An array of rank 0 has `__index__` too, but gathers.
  if (PyLong_CheckExact(raw) || (PyIndex_Check(raw) && !PyBool_Check(raw) && !nb::hasattr(item, "__len__")))
    return position_of(raw, PyExc_IndexError);
  if (!is_array_like(item))
    throw IndexError(
        std::string("a subscript is an integer, a slice, None, ... or an array of integers, not ") +
        nb::inst_name(item).c_str());
  return to_indices(item, source);
}

std::vector<Subscript> to_subscripts(nb::handle key, X source) {
  if (!PyTuple_Check(key.ptr())) return {to_subscript(key, source)};
  std::vector<Subscript> subscripts;
  subscripts.reserve(PyTuple_GET_SIZE(key.ptr()));
  for (const nb::handle item : nb::borrow<nb::tuple>(key)) subscripts.push_back(to_subscript(item, source));
  return subscripts;
}

Tensor get_item(X x, nb::handle key) {
  const std::vector<Subscript> subscripts = to_subscripts(key, x);
  const Tensor selected = x[subscripts];
  // NumPy gives one element as a value rather than a view, which `x[0], x[1] = x[1], x[0]` relies on.
  const auto is_integer = [](const Subscript& item) { return std::holds_alternative<int64_t>(item); };
  return selected.rank() == 0 && std::ranges::all_of(subscripts, is_integer) ? selected.astype(x.dtype())
                                                                             : selected;
}

void set_item(X x, nb::handle key, nb::handle values) {
  const std::vector<Subscript> subscripts = to_subscripts(key, x);
  const Operand operand = to_values(values, x);
  run_on(x.device(), [&] { x.assign(subscripts, operand); });
}

Tensor take(X x, ArrayLike index, std::optional<int> axis, std::string_view mode, Scalar value) {
  return x.take(to_indices(index, x), axis, to_mode<TakeMode>(mode, kTakeModes), value);
}

Tensor take_along_axis(X x, ArrayLike index, std::optional<int> axis) {
  return (axis ? x : x.flatten()).take_along_axis(to_indices(index, x), axis.value_or(0));
}

template <class Result>
void bind_scatter(TensorClass& tensor, const char* name,
                  Result (Tensor::*scatter)(const Tensor&, const Operand&, PutOptions) const,
                  const char* doc) {
  tensor.def(
      name,
      [scatter](X x, ArrayLike index, ArrayLike values, Axis axis, std::string_view mode, bool unique) {
        const Tensor indices = to_indices(index, x);
        const Operand operand = to_values(values, x);
        const PutOptions options{axis, to_mode<PutMode>(mode, kPutModes), unique};
        return run_on(x.device(), [&] { return (x.*scatter)(indices, operand, options); });
      },
      "index"_a, "values"_a, "axis"_a = 0, "mode"_a = "raise", "unique"_a = false, doc);
}

}  // namespace

void bind_indexing(TensorClass& tensor) {
  tensor
      .def("__getitem__", get_item, "key"_a.none(),
           nb::sig("def __getitem__(self, key: tvjit._types.Key, /) -> Tensor"))
      .def("__setitem__", set_item, "key"_a.none(), "values"_a,
           nb::sig("def __setitem__(self, key: tvjit._types.Key, values: tvjit._types.ArrayLike, /) -> None"))
      .def("take", take, "index"_a, "axis"_a = nb::none(), "mode"_a = "raise", "value"_a = 0,
           "The slices `index` along `axis`, or elements of the flattened tensor. The modes are raise, wrap, "
           "clip, and fill, which gives `value` for an index outside [0, n).")
      .def("take_along_axis", take_along_axis, "index"_a, "axis"_a.none() = -1,
           "One element for each of `index`, which gives its place along `axis`.");
  bind_scatter(tensor, "put", &Tensor::put,
               "A lazy copy whose slices `index` along `axis` are `values`. The last duplicate wins, unless "
               "`unique` promises that there is none. The mode drop skips an index outside [0, n).");
  bind_scatter(tensor, "put_add", &Tensor::put_add, "As `put`, but adds `values`. All duplicates count.");
  bind_scatter(tensor, "put_in_place", &Tensor::put_in_place,
               "As `put`, but writes into this tensor at once.");
  bind_scatter(tensor, "put_add_in_place", &Tensor::put_add_in_place,
               "As `put_add`, but writes into this tensor at once.");
}

}  // namespace tvjit::python
