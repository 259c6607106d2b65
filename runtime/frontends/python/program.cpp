// `.tv` programs, and inspection.
#include "tvjit/program.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "runtime/frontends/python/bind.h"
#include "runtime/frontends/python/tree.h"
#include "tvjit/binding.h"
#include "tvjit/function.h"

namespace tvjit::python {
namespace {

using namespace nb::literals;

/// The arrays of one call, with the streams of their devices.
struct Call {
  Call(const nb::tuple& inputs, nb::handle out, Device device)
      // Inside a function under `jit`, the results stay lazy.
      : terms(Loan::is_open() ? Terms::Shared : Terms::ForOneCall),
        outputs(out.is_none() ? std::vector<Tensor>() : outputs_in(out, terms)) {
    arguments.reserve(inputs.size());
    for (const nb::handle input : inputs)
      streams.add(std::get<Tensor>(arguments.emplace_back(to_tensor(input, terms))).device());
    for (const Tensor& output : outputs) streams.add(output.device());
    streams.add(device);
  }

  Terms terms;
  Streams streams;
  std::vector<Operand> arguments;
  std::vector<Tensor> outputs;
};

/// A program as a Function. Its Python subclass has `_dispatch`, for a call with more than an array by
/// position for each input, and one for `out`.
class Callable {
 public:
  Callable(const Program& program, Device device)
      : device_(device), function_(program.function(device)), input_count_(program.inputs().size()) {}

  nb::object call(nb::handle self, const nb::args& arguments, const nb::kwargs& keywords) const {
    if (arguments.size() == input_count_ && std::all_of(arguments.begin(), arguments.end(), is_array)) {
      if (keywords.empty()) return run(arguments, nb::none(), nb::none());
      if (const nb::object out = keywords.get("out", nb::none()); keywords.size() == 1 && is_array(out))
        return run(arguments, out, nb::none());
    }
    return in_python([&] { return self.attr("_dispatch")(arguments, keywords); });
  }

  [[nodiscard]] nb::object run(const nb::tuple& inputs, nb::handle out, nb::handle scratch) const {
    const Call call(inputs, out, device_);
    if (out.is_none() && scratch.is_none())
      return to_python(call.streams.run([&] { return function_(call.arguments); }));
    const Tensor memory = scratch.is_none() ? Tensor() : to_tensor(scratch, call.terms);
    call.streams.run([&] { function_.call(call.arguments, call.outputs, memory); });
    return nb::borrow(out);
  }

  [[nodiscard]] size_t prepare(const nb::tuple& inputs, nb::handle out) const {
    const Call call(inputs, out, device_);
    return call.streams.run([&] { return function_.prepare(call.arguments, call.outputs); });
  }

 private:
  Device device_;
  Function function_;
  size_t input_count_;
};

nb::list describe(const std::vector<Program::Port>& ports) {
  nb::list described;
  for (const Program::Port& port : ports)
    described.append(nb::make_tuple(port.name, to_python(port.dtype), to_python(port.shape)));
  return described;
}

void bind_text(nb::module_& module) {
  using Port = nb::typed<nb::tuple, nb::str, nb::any, nb::any>;
  using Ports = nb::typed<nb::list, Port>;
  nb::class_<Program>(module, "_Program")
      .def_static("parse", Program::parse)
      .def("inputs", [](const Program& program) { return Ports(describe(program.inputs())); })
      .def("outputs", [](const Program& program) { return Ports(describe(program.outputs())); })
      .def("record",
           [](const Program& program, const std::vector<Tensor>& inputs) {
             return nb::typed<nb::tuple, Tensor, nb::ellipsis>(to_python(program.record(inputs)));
           })
      .def(
          "dump",
          [](const Program& program, std::string_view stage, std::string arch) {
            return program.dump(stage, {std::move(arch)});
          },
          nb::call_guard<WithoutGil>());
  module.def("_dump", [](const std::vector<Tensor>& outputs, std::string_view stage, std::string arch) {
    const WithoutGil released;
    return dump(outputs, stage, {std::move(arch)});
  });
}

}  // namespace

void bind_program(nb::module_& module) {
  using Self = nb::pointer_and_handle<Callable>;
  using Objects = nb::typed<nb::tuple, nb::any, nb::ellipsis>;
  bind_text(module);
  module.def("_is_array", is_array, "obj"_a.none());
  nb::class_<Callable>(module, "_Callable")
      .def(nb::init<const Program&, Device>())
      .def(
          "__call__",
          [](Self self, const nb::args& arguments, const nb::kwargs& keywords) {
            return self.p->call(self.h, arguments, keywords);
          },
          nb::sig("def __call__(self, *args: typing.Any, **kwargs: typing.Any) -> typing.Any"))
      .def(
          "_run",
          [](const Callable& self, const Objects& inputs, nb::handle out, nb::handle scratch) {
            return self.run(inputs, out, scratch);
          },
          "inputs"_a, "out"_a.none(), "scratch"_a.none())
      .def(
          "_prepare",
          [](const Callable& self, const Objects& inputs, nb::handle out) {
            return self.prepare(inputs, out);
          },
          "inputs"_a, "out"_a.none());
}

}  // namespace tvjit::python
