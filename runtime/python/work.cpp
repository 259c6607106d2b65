#include "runtime/python/work.h"

#include <unistd.h>

namespace tvjit::python {
namespace {

nb::handle find_stream;

}  // namespace

WithoutGil::~WithoutGil() {
  try {
    PyEval_RestoreThread(state_);
  } catch (...) {
    // Python is exiting, and ends this daemon thread by unwinding it. That would abort the process.
    for (;;) pause();
  }
}

void load_streams() {
  find_stream = nb::object(nb::module_::import_("tvjit._streams").attr("find")).release();
}

void Streams::add_gpu(Device device) {
  for (const Entry& entry : entries_)
    if (entry.device == device) return;
  const nb::object found = find_stream(device.index);
  Stream stream = PyLong_AsVoidPtr(nb::object(found[0]).ptr());
  if (PyErr_Occurred()) throw nb::python_error();
  entries_.emplace_front(device, stream,
                         nb::cast<bool>(found[1]) ? StreamLifetime::Process : StreamLifetime::Scope);
}

}  // namespace tvjit::python
