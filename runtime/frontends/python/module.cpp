// The module `tvjit._core`, with its errors and devices.
#include <nanobind/stl/string.h>

#include "runtime/frontends/python/bind.h"
#include "runtime/frontends/python/work.h"

namespace tvjit::python {
namespace {

using namespace nb::literals;

template <class E>
void translate(nb::handle (*type)()) {
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* find) {
        // Only the unwinding of a daemon thread as Python exits is no exception of C++.
        if (!thrown) sleep_for_ever();
        try {
          std::rethrow_exception(thrown);
        } catch (const E& error) {
          PyErr_SetString(reinterpret_cast<decltype(type)>(find)().ptr(), error.what());
        }
      },
      reinterpret_cast<void*>(type));
}

/// The translator that is registered last is tried first, so a base comes before what derives from it.
void bind_errors(nb::module_& module) {
  nb::exception<DeviceError>(module, "DeviceError", PyExc_RuntimeError).attr("__doc__") =
      "A device, driver or compiler that is missing or has failed.";
  nb::exception<InternalError>(module, "InternalError", PyExc_RuntimeError).attr("__doc__") =
      "A bug in tvjit. The message holds the graph as `.tv` text, for the report.";
  translate<MemoryError>([] { return nb::handle(PyExc_MemoryError); });
  translate<IndexError>([] { return nb::handle(PyExc_IndexError); });
  translate<TypeError>([] { return nb::handle(PyExc_TypeError); });
  translate<OverflowError>([] { return nb::handle(PyExc_OverflowError); });
  translate<ValueError>([] { return nb::handle(PyExc_ValueError); });
  translate<AxisError>([] { return nb::handle(nb::module_::import_("numpy.exceptions").attr("AxisError")); });
}

nb::typed<nb::dict, nb::str, int> describe_stats() {
  const Stats counts = stats();
  nb::dict described;
  described["compiles"] = counts.compiles;
  described["disk_hits"] = counts.disk_hits;
  described["launches"] = counts.launches;
  described["allocations"] = counts.allocations;
  described["live_bytes"] = counts.live_bytes;
  return described;
}

void bind_devices(nb::module_& module) {
  module
      .def(
          "synchronize", [](Device device) { run_on(device, [&] { synchronize(device); }); }, "device"_a,
          "Waits for all of tvjit's work on `device`, then raises any IndexError that a kernel has found.")
      .def(
          "poll_errors", [](Device device) { run_on(device, [&] { poll_errors(device); }); }, "device"_a,
          "Raises any IndexError that finished kernels have found, without waiting.")
      .def("cuda_device_count", cuda_device_count, nb::call_guard<WithoutGil>(),
           "How many GPUs the driver reports, or 0 where there is no driver. Initialises CUDA.")
      .def("stats", describe_stats,
           "Counts since the process began: compiles, disk_hits, launches, allocations and live_bytes.")
      .def("_load_interop", [] { interop_module(); })
      .def("_device_name", [](Device device) { return device.to_string(); });
}

}  // namespace
}  // namespace tvjit::python

NB_MODULE(_core, module) {
  using namespace tvjit::python;
  // Other libraries keep tensors until the process ends, which is no fault.
  nb::set_leak_warnings(false);
  module.attr("_VERSION") = TVJIT_VERSION;
  load_dtypes();
  introduce_interpreter();
  bind_errors(module);
  bind_devices(module);

  TensorClass tensor(
      module, "Tensor", nb::is_final(), nb::pooled(),
      "A lazy n-dimensional array. Make one with `asarray`.\n\n"
      "Operations mean what they do in NumPy 2, check their arguments at once, and move no data "
      "until a result is needed.");
  bind_tensor(module, tensor);
  bind_elementwise(module, tensor);
  bind_numbers(tensor);
  bind_indexing(module, tensor);
  bind_operations(module, tensor);
  bind_buffer(module, tensor);
  bind_dlpack(module, tensor);
  bind_program(module);
  bind_jit(module);
  bind_dsl(module);
}
