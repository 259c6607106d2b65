// The quick path of `jit` and `parse`, and inspection.
#include "tvjit/function.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "runtime/python/bind.h"
#include "runtime/python/work.h"
#include "tvjit/program.h"

namespace tvjit::python {
namespace {

using namespace nb::literals;

/// The arguments of one call, with the streams of their devices.
struct Call {
  Call(const nb::tuple& objects, Device device) {
    arguments.reserve(objects.size());
    for (const nb::handle object : objects) {
      const Operand& argument = arguments.emplace_back(to_operand(object));
      if (const auto* tensor = std::get_if<Tensor>(&argument)) streams.add(tensor->device());
    }
    streams.add(device);
  }

  void add_output(nb::handle object) { streams.add(outputs.emplace_back(to_tensor(object)).device()); }

  Streams streams;
  std::vector<Operand> arguments;
  std::vector<Tensor> outputs;
};

/// Whether `object` is surely one array.
bool is_array(nb::handle object) {
  PyObject* raw = object.ptr();
  if (as_tensor(object)) return true;
  if (PyBytes_Check(raw) || PyUnicode_Check(raw) || PyType_Check(raw)) return false;
  return PyObject_CheckBuffer(raw) || nb::hasattr(object, "__dlpack__");
}

/// A Function that takes arrays and numbers by position. Its Python subclass does all else:
/// `_trace(*tensors)` is the body, `_rebuild(results)` nests results, and `_dispatch` takes other calls.
/// It holds no reference itself, so the garbage collector sees every cycle.
class FlatFunction {
 public:
  FlatFunction(nb::handle self, Device device)
      : device_(device),
        function_(
            [self](std::span<const Tensor> arguments) {
              const nb::gil_scoped_acquire gil;
              return to_tensors(self.attr("_trace")(*to_python({arguments.begin(), arguments.end()})));
            },
            device) {}

  FlatFunction(const Program& program, Device device)
      : device_(device), function_(program.function(device)), input_count_(program.inputs().size()) {}

  nb::object call(nb::handle self, const nb::args& arguments, const nb::kwargs& keywords) const {
    if (takes_flat_calls && are_flat(arguments)) {
      if (keywords.empty()) return run(self, arguments);
      if (nb::object out = keywords.get("out", nb::none()); keywords.size() == 1 && is_array(out)) {
        run_into(arguments, nb::make_tuple(out), nb::none());
        return out;
      }
    }
    return self.attr("_dispatch")(arguments, keywords);
  }

  [[nodiscard]] nb::object run(nb::handle self, const nb::tuple& arguments) const {
    const Call call(arguments, device_);
    std::vector<Tensor> results = call.streams.run([&] { return function_(call.arguments); });
    if (nests_results) return self.attr("_rebuild")(to_python(std::move(results)));
    return returns_tuple ? to_python(std::move(results)) : nb::cast(std::move(results.at(0)));
  }

  void run_into(const nb::tuple& arguments, const nb::tuple& outputs, nb::handle scratch) const {
    Call call(arguments, device_);
    for (const nb::handle output : outputs) call.add_output(output);
    const Tensor memory = scratch.is_none() ? Tensor() : to_tensor(scratch);
    call.streams.run([&] { function_.call(call.arguments, call.outputs, memory); });
  }

  [[nodiscard]] size_t prepare(const nb::tuple& arguments, const nb::tuple& outputs) const {
    Call call(arguments, device_);
    for (const nb::handle output : outputs) call.add_output(output);
    return call.streams.run([&] { return function_.prepare(call.arguments, call.outputs); });
  }

  bool takes_flat_calls = true;
  bool returns_tuple = true;
  bool nests_results = false;

 private:
  /// A program's inputs have declared types, so a Python number must first become one of those.
  [[nodiscard]] bool are_flat(const nb::tuple& arguments) const {
    if (input_count_)
      return arguments.size() == *input_count_ && std::all_of(arguments.begin(), arguments.end(), is_array);
    return std::all_of(arguments.begin(), arguments.end(), [](nb::handle object) {
      return PyFloat_CheckExact(object.ptr()) || PyLong_CheckExact(object.ptr()) || is_array(object);
    });
  }

  Device device_;
  Function function_;
  std::optional<size_t> input_count_;  ///< Of a program.
};

nb::list describe(const std::vector<Program::Port>& ports) {
  nb::list described;
  for (const Program::Port& port : ports)
    described.append(nb::make_tuple(port.name, to_python(port.dtype), to_python(port.shape)));
  return described;
}

void bind_program(nb::module_& module) {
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

void bind_function(nb::module_& module) {
  using Self = nb::pointer_and_handle<FlatFunction>;
  using Objects = nb::typed<nb::tuple, nb::any, nb::ellipsis>;
  bind_program(module);
  module.def("_is_array", is_array, "obj"_a.none());
  nb::class_<FlatFunction>(module, "_Function")
      .def(
          "__init__",
          [](Self self, Device device, const Program* program) {
            if (program)
              new (self.p) FlatFunction(*program, device);
            else
              new (self.p) FlatFunction(self.h, device);
          },
          "device"_a, "program"_a = nb::none())
      .def(
          "__call__",
          [](Self self, const nb::args& arguments, const nb::kwargs& keywords) {
            return self.p->call(self.h, arguments, keywords);
          },
          nb::sig("def __call__(self, *args: typing.Any, **kwargs: typing.Any) -> typing.Any"))
      .def("_run", [](Self self, const Objects& arguments) { return self.p->run(self.h, arguments); })
      .def(
          "_run_into",
          [](const FlatFunction& self, const Objects& arguments, const Objects& outputs, nb::handle scratch) {
            self.run_into(arguments, outputs, scratch);
          },
          "arguments"_a, "outputs"_a, "scratch"_a.none())
      .def("_prepare", [](const FlatFunction& self, const Objects& arguments,
                          const Objects& outputs) { return self.prepare(arguments, outputs); })
      .def_rw("_takes_flat_calls", &FlatFunction::takes_flat_calls)
      .def_rw("_returns_tuple", &FlatFunction::returns_tuple)
      .def_rw("_nests_results", &FlatFunction::nests_results);
}

}  // namespace tvjit::python
