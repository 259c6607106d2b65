#pragma once

#include <forward_list>

#include "runtime/python/convert.h"

namespace tvjit::python {

/// Lets go of the GIL until the scope ends.
class WithoutGil {
 public:
  WithoutGil() = default;
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil();

 private:
  PyThreadState* state_ = PyEval_SaveThread();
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

  /// Runs `work` without the GIL. What it returns, and what the caller holds, dies after the GIL is back.
  template <class Work>
  auto run(Work work) const {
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

/// Looks up how to ask for the current stream, once.
void load_streams();

/// Runs `work` on the current stream of `device`, without the GIL.
template <class Work>
auto run_on(Device device, Work work) {
  Streams streams;
  streams.add(device);
  return streams.run(work);
}

}  // namespace tvjit::python
