#pragma once

#include <exception>

#include "runtime/device/cuda/api.h"

namespace tvjit::cu {

/// Throws MemoryError or DeviceError for the failed call `name`.
[[noreturn]] void throw_driver_error(const char* name, Result result);

struct Driver {
#define TVJIT_DECLARE(name, ...) Call<Result(__VA_ARGS__), throw_driver_error> name{"cu" #name};
  TVJIT_DRIVER_FUNCTIONS(TVJIT_DECLARE)
#undef TVJIT_DECLARE

  int version = 0;  ///< As 13000 for CUDA 13.0.
  int device_count = 0;
  int fork_generation = 0;
};

/// Loads and initialises the driver at first use. Throws DeviceError where there is none, and in a forked
/// child.
const Driver& driver();
/// Whether this process was forked from one that had initialised the driver, and so must leave it alone.
bool is_forked();

/// Whether work sent to `stream` now would go into a graph or, for the legacy stream, spoil one.
bool is_capturing(Stream stream);

/// Waits for all work in `context`, on any stream, destroyed ones too. Where the thread's capture mode is
/// relaxed, it harms no capture.
void drain(Context context);

/// Makes a context current until the scope ends.
class ContextScope {
 public:
  explicit ContextScope(Context context) : ContextScope(context, -1) {}
  /// Keeps the thread's own context if that is on `device`.
  ContextScope(Context fallback, int device);
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope();

  [[nodiscard]] Context context() const { return context_; }

 private:
  Context context_ = nullptr;
  bool pushed_ = false;
};

/// While any thread captures a graph, the driver refuses calls that allocate, query or wait, on all streams,
/// and spoils the capture. This scope declares that they have nothing to do with it.
class RelaxedCapture {
 public:
  RelaxedCapture() { driver().ThreadExchangeStreamCaptureMode(&mode_); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;
  ~RelaxedCapture();

 private:
  int mode_ = capture_relaxed;
};

/// For destructors, which have nobody to tell of a failure. Returns whether `work` ran to its end. A forked
/// child leaves everything to its parent.
template <class Work>
bool attempt(const Work& work) noexcept {
  if (is_forked()) return false;
  try {
    work();
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

inline Address address_of(const void* data) { return reinterpret_cast<uintptr_t>(data); }

}  // namespace tvjit::cu
