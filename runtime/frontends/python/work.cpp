#include "runtime/frontends/python/work.h"

#include <unistd.h>

#include <cstdlib>

#include "tvjit/binding.h"

namespace tvjit::python {
namespace {

nb::handle find_stream;
/// Set while a WithoutGil has let go of the GIL on this thread.
constinit thread_local PyThreadState* released = nullptr;

void take_back() {
  in_python([] { PyEval_RestoreThread(std::exchange(released, nullptr)); });
}

/// C++ code in the same process may use the library on threads that Python waits for, with the GIL held.
bool is_python_thread() { return released || (nb::is_alive() && PyGILState_GetThisThreadState()); }

void run_long(Interpreter::Work work) {
  if (released || !is_python_thread()) return work();
  const WithGil held;
  const WithoutGil without;
  work();
}

void run_on_stream(Device device, Interpreter::Work work) {
  if (released || !is_python_thread()) return work();
  const WithGil held;
  run_on(device, work);
}

void check_interrupt() {
  if (!is_python_thread()) return;
  const WithGil held;
  if (in_python(PyErr_CheckSignals) != 0) throw nb::python_error();
}

}  // namespace

void sleep_for_ever() {
  for (;;) pause();
}

WithoutGil::WithoutGil() { released = PyEval_SaveThread(); }
WithoutGil::~WithoutGil() { take_back(); }

WithGil::WithGil() : was_released_(released != nullptr) {
  if (was_released_)
    take_back();
  else
    state_ = in_python(PyGILState_Ensure);
}

WithGil::~WithGil() {
  if (was_released_)
    released = PyEval_SaveThread();
  else
    PyGILState_Release(state_);
}

void introduce_interpreter() {
  find_stream = nb::object(nb::module_::import_("tvjit._streams").attr("find")).release();
  set_interpreter({run_long, run_on_stream, check_interrupt});
  // What is registered last runs first, so this comes before the destructors of any compiler that gets
  // loaded.
  Py_AtExit([] { std::atexit(stop_compiling); });
}

void Streams::add_gpu(Device device) {
  for (const Entry& entry : entries_)
    if (entry.device == device) return;
  const nb::object found = in_python([&] { return find_stream(device.index); });
  Stream stream = PyLong_AsVoidPtr(nb::object(found[0]).ptr());
  if (PyErr_Occurred()) throw nb::python_error();
  entries_.emplace_front(device, stream,
                         nb::cast<bool>(found[1]) ? StreamLifetime::Process : StreamLifetime::Scope);
}

}  // namespace tvjit::python
