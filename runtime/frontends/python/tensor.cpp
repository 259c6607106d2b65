// What a tensor says of itself, and its evaluation.
#include <nanobind/stl/string.h>

#include "runtime/frontends/python/bind.h"
#include "runtime/frontends/python/numbers.h"

namespace tvjit::python {
namespace {

using namespace nb::literals;

int64_t length(const Tensor& x) {
  if (x.rank() == 0) throw TypeError("a tensor of rank 0 has no length");
  return x.shape()[0];
}

nb::object iterate(nb::handle self) {
  length(nb::cast<const Tensor&>(self));
  return nb::steal(PySeqIter_New(self.ptr()));
}

Tensor moved(const Tensor& x, Device device) {
  Streams streams;
  streams.add(x.device());
  streams.add(device);
  return like(x, streams.run([&] { return x.to(device); }));
}

Tensor copied(const Tensor& x) {
  return run_on(x.device(), [&] { return x.copy(); });
}

void eval_together(const nb::args& arguments) {
  const std::vector<Tensor> tensors = to_tensors(
      arguments.size() == 1 && !as_tensor(arguments[0]) ? nb::handle(arguments[0]) : nb::handle(arguments));
  Streams streams;
  for (const Tensor& tensor : tensors) streams.add(tensor.device());
  streams.run([&] { eval(tensors); });
}

void bind_properties(TensorClass& tensor) {
  tensor
      .def_prop_ro(
          "dtype", [](const Tensor& x) { return nb::borrow(to_python(x.dtype())); },
          nb::sig("def dtype(self) -> tvjit._dtypes.DType"), "The element type.")
      .def_prop_ro(
          "shape", [](const Tensor& x) { return to_python(x.shape()); },
          nb::sig("def shape(self) -> tuple[int, ...]"), "The extent of each axis.")
      .def_prop_ro("ndim", &Tensor::rank, "The number of axes.")
      .def_prop_ro("size", &Tensor::size, "The number of elements.")
      .def_prop_ro(
          "device", [](const Tensor& x) { return x.device().to_string(); }, "'cpu' or 'cuda:N'.")
      .def_prop_ro("is_evaluated", &Tensor::is_evaluated,
                   "Whether the elements can be read without running a kernel.")
      .def("__repr__", [](const Tensor& x) { return to_string(x); })
      .def("__len__", length)
      .def("__iter__", iterate, nb::sig("def __iter__(self) -> collections.abc.Iterator[Tensor]"))
      .def(
          "__array_namespace__",
          [](const Tensor&, nb::handle) { return nb::object(nb::module_::import_("tvjit")); }, nb::kw_only(),
          "api_version"_a = nb::none());
}

void bind_evaluation(nb::module_& module, TensorClass& tensor) {
  tensor
      .def(
          "eval",
          [](nb::pointer_and_handle<Tensor> x) {
            run_on(x.p->device(), [&] { x.p->eval(); });
            return nb::borrow(x.h);
          },
          nb::sig("def eval(self) -> Tensor"),
          "Puts the elements in memory, and returns this tensor. A view of memory moves nothing.")
      .def(
          "contiguous", [](const Tensor& x) { return run_on(x.device(), [&] { return x.contiguous(); }); },
          "Evaluated and row-major: the same memory if it already is.")
      .def("copy", copied, "Evaluated into fresh row-major memory.")
      .def("to", moved, "device"_a, "This tensor if it is on `device`, else a copy there.")
      .def("to_device", moved, "device"_a, "As `to`.")
      .def("__copy__", [](const Tensor& x) { return like(x, copied(x)); })
      .def("__deepcopy__", [](const Tensor& x, nb::handle /*memo*/) { return like(x, copied(x)); })
      .def(
          "__reduce__",
          [](nb::pointer_and_handle<Tensor> x) { return interop("reduce", x.h, is_element(*x.p)); },
          nb::sig("def __reduce__(self) -> tuple[typing.Any, ...]"));
  module.def("_is_view", is_view);
  module.def("eval", eval_together,
             nb::sig("def eval(*tensors: Tensor | collections.abc.Iterable[Tensor]) -> None"),
             "Evaluates several tensors together, so that shared work is done once.");
}

}  // namespace

void bind_tensor(nb::module_& module, TensorClass& tensor) {
  bind_properties(tensor);
  bind_evaluation(module, tensor);
}

}  // namespace tvjit::python
