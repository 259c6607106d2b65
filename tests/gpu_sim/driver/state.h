// The simulated driver's objects. One lock, taken by `call`, guards them all.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <thread>

#include <llvm/ADT/STLFunctionalExtras.h>

#include "control.h"
#include "machine/launch.h"
#include "violation.h"

namespace gpu_sim {

/// Objects by their handles, which are never reused.
template <class Handle, class T>
class Handles {
 public:
  explicit Handles(const char* what) : what_(what) {}

  Handle add(std::shared_ptr<T> object) {
    const auto handle = std::bit_cast<Handle>(next_ += 16);
    objects.emplace(handle, std::move(object));
    return handle;
  }
  Handle add(T object) { return add(std::make_shared<T>(std::move(object))); }

  const std::shared_ptr<T>& share(Handle handle) const {
    const auto found = objects.find(handle);
    if (found == objects.end())
      violate(CUDA_ERROR_INVALID_HANDLE, "{0} is not a live {1}", static_cast<void*>(handle), what_);
    return found->second;
  }
  T& operator[](Handle handle) const { return *share(handle); }

  void remove(Handle handle) {
    share(handle);
    objects.erase(handle);
  }

  std::map<Handle, std::shared_ptr<T>> objects;

 private:
  const char* what_;
  uintptr_t next_ = 0x10000;
};

/// For each stream, the last piece of its work that something is ordered after.
struct Clock {
  [[nodiscard]] bool covers(Moment moment) const;
  [[nodiscard]] bool covers(const Clock& other) const;
  void join(const Clock& other);

  std::map<uint64_t, uint64_t> ticks;
};

struct Stream;

/// Calls its function, outside the lock, once nothing refers to it.
using UserObject = std::shared_ptr<void>;

struct Graph {
  std::vector<std::function<void(Stream&)>> nodes;
  std::vector<std::weak_ptr<Program>> programs;
  std::vector<UserObject> user_objects;
  std::vector<uint64_t> allocations;
  bool frees_on_launch = false;
};

struct Capture {
  uint64_t id;
  uint64_t origin;  ///< The stream that began it.
  std::thread::id thread;
  CUstreamCaptureMode mode;
  CUgraph graph;
  Clock all;  ///< Covers every node.
  bool invalidated = false;
  bool ended = false;
};

struct Stream {
  uint64_t id;
  CUcontext context;
  bool blocking;
  bool legacy = false;
  Clock clock;
  std::shared_ptr<Capture> capture;
  Clock captured;  ///< Like `clock`, within the capture.
};

struct Event {
  CUcontext context;
  bool timed;
  Clock clock;
  std::shared_ptr<Capture> capture;
  std::optional<std::chrono::steady_clock::time_point> time;
};

struct Context {
  int device;
  uint64_t id = 0;
  int retains = 0;
  CUstream legacy = nullptr;
  std::map<std::thread::id, CUstream> per_thread;
  Clock all;                  ///< Covers all of its work.
  std::set<CUcontext> peers;  ///< Those whose memory it may use, pools apart.
};

struct Pool {
  int device;
  uint64_t release_threshold = 0;
  std::set<int> peers;  ///< The other devices that may use its memory.
};

struct Library {
  std::shared_ptr<Program> program;
  CUcontext context;  ///< Null unless it is a module.
  std::map<std::pair<const Kernel*, CUcontext>, CUfunction> functions;
};

/// A CUfunction, or, with no context, a CUkernel.
struct Function {
  CUlibrary library;
  const Kernel* kernel;
  CUcontext context;
  std::optional<int> max_dynamic_shared;
};

struct State {
  Settings settings;
  bool initialised = false;
  uint64_t last_id = 0;
  Memory memory;
  std::map<int, uint64_t> bytes_in_use;
  std::set<uint64_t> graph_addresses;

  Handles<CUcontext, Context> contexts{"context"};
  Handles<CUstream, Stream> streams{"stream"};
  Handles<CUevent, Event> events{"event"};
  Handles<CUmemoryPool, Pool> pools{"memory pool"};
  Handles<CUlibrary, Library> libraries{"library or module"};
  Handles<CUfunction, Function> functions{"kernel or function"};
  Handles<CUgraph, Graph> graphs{"graph"};
  Handles<CUgraphExec, Graph> executables{"instantiated graph"};
  Handles<CUuserObject, std::vector<UserObject>> user_objects{"user object"};
  std::map<int, CUcontext> primary_contexts;
  std::map<int, CUmemoryPool> default_pools;

  Clock finished;                      ///< What the host has waited for.
  std::map<uint64_t, uint64_t> holds;  ///< For each held stream, its last tick that is ready.
  std::vector<std::shared_ptr<Capture>> captures;
  std::vector<std::function<void()>> callbacks;  ///< To run when the current call has let go of the lock.
  std::vector<Counts> counts;
};

State& state();

/// Runs the body of the driver call `name` under the lock, and turns a `Violation` into its code.
CUresult call_returning(const char* name, llvm::function_ref<CUresult()> body);
CUresult call(const char* name, llvm::function_ref<void()> body);

/// Thrown for an error that a correct program may meet, so nothing is printed.
struct Refusal {
  CUresult code;
};

// Devices and contexts.
int architecture_of(int device);
/// Of the current context's device, unless one is named.
int attribute(CUdevice_attribute which, std::optional<int> device = {});
bool are_peers(int device, int other);
uint64_t blocks_per_sm(const Counts& counts);
int checked_device(CUdevice device);
CUcontext current_context();
int current_device();
void synchronize(CUcontext context);

// The order of work.
Stream& stream_of(CUstream handle);
Stream& legacy_stream();
/// Runs work as the next in a stream, or adds it to the stream's capture.
void enqueue(Stream& stream, std::function<void(Stream&)> work);
/// The moment of the work that a stream is running.
Moment now(const Stream& stream);
/// Checks and records that this work used an allocation.
void use(const Stream& stream, Allocation& allocation, Use use);
/// Checks that `clock` is after everything done to an allocation, and releases it.
void release(const Clock& clock, Allocation& allocation);

// Capture.
/// Refuses a call that the capture modes in force forbid.
void forbid_during_capture();
/// Invalidates a capture, and reports why.
[[noreturn]] void spoil(Capture& capture, CUresult code, const char* why);
/// The capture that work on a legacy stream would have to wait for, or null.
Capture* implicit_capture(const Stream& stream);

}  // namespace gpu_sim
