// What every driver call goes through, how calls are found, and the controls for tests.
#include <pthread.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <mutex>

#include <llvm/ADT/STLExtras.h>

#include "driver/state.h"

namespace gpu_sim {
namespace {

template <class T>
void read_setting(const char* name, T& setting) {
  const llvm::StringRef text = std::getenv(name);
  uint64_t value = 0;
  if (text.empty()) return;
  if (text.getAsInteger(10, value)) {
    std::fprintf(stderr, "gpu_sim: %s must be a whole number, not '%s'\n", name, text.str().c_str());
    std::abort();
  }
  setting = static_cast<T>(value);
}

Settings settings_from_environment() {
  Settings settings;
  read_setting("TVJIT_SIM_DEVICES", settings.devices);
  read_setting("TVJIT_SIM_ARCH", settings.architecture);
  read_setting("TVJIT_SIM_DRIVER", settings.driver_version);
  read_setting("TVJIT_SIM_MEMORY", settings.memory_bytes);
  read_setting("TVJIT_SIM_SAMPLE", settings.sample_blocks);
  read_setting("TVJIT_SIM_SEED", settings.seed);
  read_setting("TVJIT_SIM_ABORT", settings.abort_on_violation);
  read_setting("TVJIT_SIM_POOLS", settings.pools);
  read_setting("TVJIT_SIM_PEERS", settings.peer_group);
  settings.report = llvm::StringRef(std::getenv("TVJIT_SIM_REPORT"));
  return settings;
}

std::atomic<bool> forked = false;
thread_local bool in_callback = false;

class Simulator final : public Control {
 public:
  Simulator() { state.settings = settings_from_environment(); }

  CUresult call(llvm::StringRef name, llvm::function_ref<CUresult()> body) {
    std::unique_lock lock(mutex_);
    ++calls_[name.str()];
    const bool counts_down = calls_to_failure_ && (failing_.empty() || failing_ == name);
    if (counts_down && --calls_to_failure_ == 0) return failure_;
    const CUresult result = attempt(name, body);
    const auto callbacks = std::exchange(state.callbacks, {});
    lock.unlock();
    for (const auto& callback : callbacks) {
      in_callback = true;
      callback();
      in_callback = false;
    }
    return result;
  }

  Settings settings() override { return copy(state.settings); }
  std::map<std::string, uint64_t> calls() override { return copy(calls_); }
  bool failure_pending() override { return copy(calls_to_failure_) != 0; }
  std::vector<std::string> take_violations() override { return take(violations_); }
  std::vector<Counts> take_counts() override { return take(state.counts); }

  void configure(const Settings& settings) override {
    const std::lock_guard lock(mutex_);
    state.settings = settings;
  }

  void fail_call(const std::string& name, uint64_t nth, int error) override {
    const std::lock_guard lock(mutex_);
    failing_ = name;
    calls_to_failure_ = nth;
    failure_ = static_cast<CUresult>(error);
  }

  Live live() override {
    const std::lock_guard lock(mutex_);
    Live live{.pools = state.pools.objects.size() - state.default_pools.size(),
              .streams = state.streams.objects.size(),
              .events = state.events.objects.size(),
              .libraries = state.libraries.objects.size(),
              .graphs = state.graphs.objects.size() + state.executables.objects.size()};
    for (const auto& [handle, context] : state.contexts.objects)
      live.streams -= context->per_thread.size() + (context->legacy != nullptr);
    for (const auto& [address, allocation] : state.memory.allocations) {
      live.host_allocations += allocation->kind == Allocation::Kind::Pinned;
      live.device_allocations += allocation->on_device();
      if (allocation->on_device()) live.device_bytes += allocation->size;
    }
    return live;
  }

  void hold(void* handle, bool held) override {
    const std::lock_guard lock(mutex_);
    const Stream& stream = stream_of(static_cast<CUstream>(handle));
    if (held)
      state.holds.emplace(stream.id, now(stream).tick);
    else
      state.holds.erase(stream.id);
  }

  State state;

 private:
  CUresult attempt(llvm::StringRef name, llvm::function_ref<CUresult()> body) {
    try {
      if (!state.initialised && !llvm::is_contained({"cuInit", "cuDriverGetVersion"}, name))
        violate(CUDA_ERROR_NOT_INITIALIZED, "cuInit has not been called");
      if (in_callback)
        violate(CUDA_ERROR_NOT_PERMITTED, "a user object's destructor may not call the driver");
      return body();
    } catch (const Refusal& refusal) {
      return refusal.code;
    } catch (const std::bad_alloc&) {
      return CUDA_ERROR_OUT_OF_MEMORY;
    } catch (const Violation& violation) {
      violations_.push_back(name.str() + ": " + violation.what());
      std::fprintf(stderr, "gpu_sim: %s\n", violations_.back().c_str());
      if (state.settings.abort_on_violation) std::abort();
      return violation.code;
    }
  }

  template <class T>
  T copy(const T& value) {
    const std::lock_guard lock(mutex_);
    return value;
  }

  template <class T>
  T take(T& value) {
    const std::lock_guard lock(mutex_);
    return std::exchange(value, {});
  }

  std::mutex mutex_;
  std::map<std::string, uint64_t> calls_;
  std::vector<std::string> violations_;
  std::string failing_;
  uint64_t calls_to_failure_ = 0;
  CUresult failure_ = CUDA_SUCCESS;
};

/// Never destroyed, since a program may call the driver while it exits.
Simulator& simulator() {
  static auto* const instance = new Simulator;
  return *instance;
}

/// The signatures of CUDA 12.0 are the `_v2` ones, wherever this library has one.
void* find_entry(const std::string& name) {
  Dl_info self;
  dladdr(reinterpret_cast<void*>(&find_entry), &self);
  void* library = dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD);
  void* entry = dlsym(library, (name + (name == "cuCtxCreate" ? "_v3" : "_v2")).c_str());
  return entry ? entry : dlsym(library, name.c_str());
}

}  // namespace

State& state() { return simulator().state; }

CUresult call_returning(const char* name, llvm::function_ref<CUresult()> body) {
  // The lock may have been held at the fork, so the child must not touch it.
  if (forked) {
    std::fprintf(stderr, "gpu_sim: %s: called in a child that was forked after cuInit\n", name);
    if (state().settings.abort_on_violation) std::abort();
    return CUDA_ERROR_NOT_INITIALIZED;
  }
  return simulator().call(llvm::StringRef(name).split('_').first, body);
}

CUresult call(const char* name, llvm::function_ref<void()> body) {
  return call_returning(name, [&] {
    body();
    return CUDA_SUCCESS;
  });
}

extern "C" {

Control* gpu_sim_control() { return &simulator(); }

CUresult cuInit(unsigned /*flags*/) {
  return call(__func__, [&] {
    if (state().settings.devices == 0) throw Refusal{CUDA_ERROR_NO_DEVICE};
    if (!std::exchange(state().initialised, true)) pthread_atfork(nullptr, nullptr, [] { forked = true; });
  });
}

// NVRTC's own cache asks for this private interface, and does without it.
CUresult cuGetExportTable(const void** table, const CUuuid* /*id*/) {
  *table = nullptr;
  return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuDriverGetVersion(int* version) {
  return call(__func__, [&] { *version = state().settings.driver_version; });
}

CUresult cuGetProcAddress(const char* name, void** entry, int version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult* status) {
  if (version > simulator().settings().driver_version) return CUDA_ERROR_INVALID_VALUE;
  const bool simulated = version == 12000 && !(flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
  *entry = simulated ? find_entry(name) : nullptr;
  if (status) *status = *entry ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  if (!*entry)
    std::fprintf(stderr, "gpu_sim: %s (version %d, flags %d) is not simulated\n", name, version, int(flags));
  return CUDA_SUCCESS;
}

}  // extern "C"
}  // namespace gpu_sim
