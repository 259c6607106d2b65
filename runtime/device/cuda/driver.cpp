#include "runtime/device/cuda/driver.h"

#include <dlfcn.h>

#include "compiler/support/fail.h"
#include "runtime/process/once.h"

namespace tvjit::cu {
namespace {

constexpr const char* install_advice = "install NVIDIA's driver, version 525 or newer, or use the device cpu";
constexpr const char* fork_advice = "start workers with spawn, or use the device cpu in them";

constinit Once<Driver> loaded;

/// After these the driver fails every call.
bool is_sticky(Result result) {
  constexpr std::array sticky{226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911};
  return llvm::is_contained(sticky, result);
}

std::string explain(const Driver& api, Result result) {
  const char* name = nullptr;
  const char* text = nullptr;
  api.GetErrorName.unchecked(result, &name);
  api.GetErrorString.unchecked(result, &text);
  return name && text ? format("{0} ({1})", name, text) : format("error {0}", result);
}

/// Asking by version gets the prototypes of api.h from any newer driver. A bare symbol has the oldest ones.
Driver find_functions(void* library) {
  Driver api;
  const auto get_version = reinterpret_cast<Result (*)(int*)>(dlsym(library, "cuDriverGetVersion"));
  const auto look_up = reinterpret_cast<GetProcAddress>(dlsym(library, "cuGetProcAddress_v2"));
  const Result result = get_version ? get_version(&api.version) : stub_library;
  if (result == stub_library) fail<DeviceError>("libcuda.so.1 is a stub, not a driver; {0}", install_advice);
  if (result != success)
    fail<DeviceError>("cuDriverGetVersion failed: error {0}; {1}", result, install_advice);
  if (api.version < api_version || !look_up)
    fail<DeviceError>("the driver is for CUDA {0}.{1}, and tvjit needs 12.0; {2}", api.version / 1000,
                      api.version % 1000 / 10, install_advice);

  const auto find = [&](auto& call) {
    void* address = nullptr;
    if (look_up(call.name, &address, api_version, lookup_legacy_stream, nullptr) != success || !address)
      fail<DeviceError>("the CUDA driver lacks {0}; {1}", call.name, install_advice);
    call.unchecked = reinterpret_cast<decltype(call.unchecked)>(address);
  };
#define TVJIT_FIND(name, ...) find(api.name);
  TVJIT_DRIVER_FUNCTIONS(TVJIT_FIND)
#undef TVJIT_FIND
  return api;
}

Driver load_driver() {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library) fail<DeviceError>("there is no CUDA driver ({0}); {1}", dlerror(), install_advice);
  Driver api = find_functions(library);
  api.fork_generation = fork_generation();
  Result result = api.Init.unchecked(0);
  if (result == success) result = api.DeviceGetCount.unchecked(&api.device_count);
  if (result == not_initialized)
    fail<DeviceError>("CUDA does not start: {0}; if this process was forked from one that used CUDA, {1}",
                      explain(api, result), fork_advice);
  if (result != success && result != no_device)
    fail<DeviceError>("CUDA does not start: {0}; check the driver with nvidia-smi, or use the device cpu",
                      explain(api, result));
  return api;
}

}  // namespace

bool is_forked() {
  const Driver* api = loaded.peek();
  return api && api->fork_generation != fork_generation();
}

const Driver& driver() {
  if (is_forked())
    fail<DeviceError>("CUDA cannot be used in a process forked after it had started; {0}", fork_advice);
  return loaded.get(load_driver);
}

void throw_driver_error(const char* name, Result result) {
  const std::string message = format("{0} failed: {1}", name, explain(driver(), result));
  if (result == out_of_memory) throw MemoryError(message);
  if (is_sticky(result))
    fail<DeviceError>("{0}; CUDA cannot recover from this, so restart the process", message);
  throw DeviceError(message);
}

bool is_capturing(Stream stream) {
  int status = capture_none;
  const Result result = driver().StreamIsCapturing.unchecked(stream, &status);
  if (result != success && result != capture_implicit) throw_driver_error("cuStreamIsCapturing", result);
  return result == capture_implicit || status != capture_none;
}

// cuCtxSynchronize spoils every capture in the context, and nothing tells whether another thread has one.
// Freeing memory that is not from a pool waits for the same work, and a relaxed thread may do that.
void drain(Context context) {
  const Driver& api = driver();
  const ContextScope scope(context);
  if (Address byte = 0; api.MemAlloc.unchecked(&byte, 1) == success) return api.MemFree(byte);
  void* pinned = nullptr;  // The GPU is full.
  api.MemHostAlloc(&pinned, 1, 0);
  api.MemFreeHost(pinned);
}

ContextScope::ContextScope(Context fallback, int device) {
  const Driver& api = driver();
  api.CtxGetCurrent(&context_);
  if (context_ == fallback) return;
  if (context_ && device >= 0) {
    int current_device = -1;
    api.CtxGetDevice(&current_device);
    if (current_device == device) return;
  }
  api.CtxPushCurrent(fallback);
  context_ = fallback;
  pushed_ = true;
}

ContextScope::~ContextScope() {
  if (pushed_) loaded.peek()->CtxPopCurrent.unchecked(&context_);
}

RelaxedCapture::~RelaxedCapture() { loaded.peek()->ThreadExchangeStreamCaptureMode.unchecked(&mode_); }

}  // namespace tvjit::cu
