#pragma once

#include <cxxabi.h>

#include <forward_list>

#include <nanobind/nanobind.h>

#include "tvjit/device.h"

/// The GIL, streams, and the end of the process.
namespace tvjit::python {

namespace nb = nanobind;

[[noreturn]] void sleep_for_ever();

/// Runs code that may wait for the GIL. When Python exits, it ends a daemon thread at such a wait by
/// unwinding it, which the frames of C++ would turn into an abort. The thread sleeps here instead.
template <class Code>
auto in_python(const Code& code) {
  try {
    return code();
  } catch (const abi::__forced_unwind&) {
    sleep_for_ever();
  }
}

/// Lets go of the GIL until the scope ends.
class WithoutGil {
 public:
  WithoutGil();
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil();
};

/// Holds the GIL until the scope ends, on any thread.
class WithGil {
 public:
  WithGil();
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;
  ~WithGil();

 private:
  bool was_released_;
  PyGILState_STATE state_{};
};

/// Sends work for the given GPUs to the streams that the Python program has made current, until the scope
/// ends.
class Streams {
 public:
  Streams() = default;
  Streams(const Streams&) = delete;
  Streams& operator=(const Streams&) = delete;

  /// Needs the GIL.
  void add(Device device) {
    if (device.is_cuda()) add_gpu(device);
  }

  /// Runs `work`, without the GIL if it may wait for a GPU. On the host, the library lets go of the GIL for
  /// what takes long, so that small work does not have to queue for it again.
  template <class Work>
  auto run(const Work& work) const {
    if (entries_.empty()) return work();
    const WithoutGil released;
    return work();
  }

 private:
  struct Entry {
    Entry(Device device, Stream stream, StreamLifetime lifetime)
        : device(device), scope(device, stream, lifetime) {}
    Device device;
    StreamScope scope;
  };

  void add_gpu(Device device);

  std::forward_list<Entry> entries_;
};

/// Tells the library how to be Python's guest, once.
void introduce_interpreter();

/// Runs `work` on the current stream of `device`.
template <class Work>
auto run_on(Device device, const Work& work) {
  Streams streams;
  streams.add(device);
  return streams.run(work);
}

}  // namespace tvjit::python
