// Subscripts, item assignment and `at`.
#include <nanobind/stl/string_view.h>

#include "runtime/frontends/python/bind.h"
#include "runtime/frontends/python/numbers.h"
#include "tvjit/registry.h"

namespace tvjit::python {
namespace {

using namespace nb::literals;
using X = const Tensor&;

int64_t position_of(PyObject* object) {
  const int64_t value = PyNumber_AsSsize_t(object, PyExc_IndexError);
  if (value == -1 && PyErr_Occurred()) throw nb::python_error();
  return value;
}

/// Python gives a missing bound as one far outside any axis, which means the same.
Slice to_slice(nb::handle slice) {
  Py_ssize_t start = 0, stop = 0, step = 0;
  if (PySlice_Unpack(slice.ptr(), &start, &stop, &step) != 0) throw nb::python_error();
  return {start, stop, step};
}

Subscript to_subscript(nb::handle item, X source) {
  PyObject* raw = item.ptr();
  if (PySlice_Check(raw)) return to_slice(item);
  if (raw == Py_None) return kNewAxis;
  if (raw == Py_Ellipsis) return kEllipsis;
  // An array of rank 0 has `__index__` too, but gathers.
  if (PyLong_CheckExact(raw) || (PyIndex_Check(raw) && !PyBool_Check(raw) && !has_attribute(item, "__len__")))
    return position_of(raw);
  if (!is_array_like(item))
    throw IndexError(
        std::string("a subscript is an integer, a slice, None, ... or an array of integers, not ") +
        nb::inst_name(item).c_str());
  return to_indices(item, source);
}

std::vector<Subscript> to_subscripts(nb::handle key, X source) {
  if (!PyTuple_Check(key.ptr())) return {to_subscript(key, source)};
  std::vector<Subscript> subscripts;
  subscripts.reserve(NB_TUPLE_GET_SIZE(key.ptr()));
  for (const nb::handle item : nb::borrow<nb::tuple>(key)) subscripts.push_back(to_subscript(item, source));
  return subscripts;
}

nb::object get_item(X x, nb::handle key) {
  const std::vector<Subscript> subscripts = to_subscripts(key, x);
  Tensor selected = x[subscripts];
  const auto holds = [&]<class Kind>(const Kind& /*kind*/) {
    return std::ranges::any_of(subscripts,
                               [](const Subscript& item) { return std::holds_alternative<Kind>(item); });
  };
  if (selected.rank() > 0 || holds(kEllipsis)) return to_python(std::move(selected));
  // NumPy gives one element as a value rather than a view, which `x[0], x[1] = x[1], x[0]` relies on.
  return to_python(as_element(holds(Tensor()) ? selected : selected.astype(x.dtype())));
}

void set_item(X x, nb::handle key, nb::handle values) {
  const std::vector<Subscript> subscripts = to_subscripts(key, x);
  const Operand operand = to_values(values, x);
  // Any view of an element is a copy, so the element itself has to refuse.
  run_on(x.device(), [&] { is_element(x) ? x.assign(operand) : x.assign(subscripts, operand); });
}

Tensor put_by_key(X x, nb::handle key, nb::handle values, bool adds, std::string_view mode, bool unique) {
  const std::vector<Subscript> subscripts = to_subscripts(key, x);
  const Operand operand = to_values(values, x);
  const auto put_mode = static_cast<PutMode>(registry::mode_named("at", mode, kPutModes).position);
  return run_on(x.device(), [&] { return put_at(x, subscripts, operand, adds, put_mode, unique); });
}

}  // namespace

void bind_indexing(nb::module_& module, TensorClass& tensor) {
  module.def("_put_at", put_by_key, "x"_a, "key"_a.none(), "values"_a, "adds"_a, "mode"_a, "unique"_a);
  tensor
      .def("__getitem__", get_item, "key"_a.none(),
           nb::sig("def __getitem__(self, key: tvjit._types.Key, /) -> Tensor"))
      .def("__setitem__", set_item, "key"_a.none(), "values"_a,
           nb::sig("def __setitem__(self, key: tvjit._types.Key, values: tvjit._types.ArrayLike, /) -> None"))
      .def_prop_ro(
          "at", [](nb::handle self) { return interop("At", self); }, nb::sig("def at(self) -> tvjit._at.At"),
          "`x.at[key].set(values)` and `.add(values)` give a changed copy of `x`.")
      .def(
          "put",
          [](X, const nb::args&, const nb::kwargs&) {
            throw TypeError(
                "put would write in NumPy and copy in tvjit's other interfaces, so say which: x[i] = v or "
                "x.put_in_place(i, v) writes into x, and x.at[i].set(v) gives a changed copy");
          },
          nb::sig("def put(self, *args: typing.Any, **kwargs: typing.Any) -> typing.NoReturn"),
          "Raises TypeError. Use `put_in_place` to write, or `at` for a changed copy.");
}

}  // namespace tvjit::python
