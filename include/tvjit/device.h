#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "tvjit/export.h"

namespace tvjit {

/// Where memory lives and kernels run.
struct TVJIT_API Device {
  enum class Kind : uint8_t { Cpu, Cuda };

  Kind kind = Kind::Cpu;
  int index = 0;

  static constexpr Device cpu() { return {}; }
  static constexpr Device cuda(int index = 0) { return {Kind::Cuda, index}; }
  /// Reads "cpu", "cuda" or "cuda:N".
  static Device parse(std::string_view text);
  /// The first GPU of compute capability 7.5 or later, else the host.
  static Device best();

  [[nodiscard]] constexpr bool is_cuda() const { return kind == Kind::Cuda; }
  /// "cpu" or "cuda:N".
  [[nodiscard]] std::string to_string() const;
  /// The hardware's own name. Throws DeviceError if the device is not there.
  [[nodiscard]] std::string description() const;
  bool operator==(const Device&) const = default;
};

/// How many GPUs the driver reports, or 0 where there is no driver. Initialises CUDA.
TVJIT_API int cuda_device_count();

/// A `CUstream` or `cudaStream_t`. Null is the legacy default stream.
using Stream = void*;

/// The stream to which this thread sends its work for `device`.
TVJIT_API Stream current_stream(Device device);

/// How long a stream is sure to exist.
enum class StreamLifetime : uint8_t {
  Scope,    ///< Until the StreamScope ends. A scope that sent work then records one event.
  Process,  ///< For good, as PyTorch's streams do, which saves that event.
};

namespace detail {
/// What a StreamScope sets.
struct StreamBinding {
  Stream stream = nullptr;
  StreamLifetime lifetime = StreamLifetime::Process;
  void* timeline = nullptr;  ///< The back end's record of the stream, once the scope has used it.
};
}  // namespace detail

/// Sends this thread's work for one device to `stream` until the scope ends.
class TVJIT_API StreamScope {
 public:
  StreamScope(Device device, Stream stream, StreamLifetime lifetime = StreamLifetime::Scope);
  StreamScope(const StreamScope&) = delete;
  StreamScope& operator=(const StreamScope&) = delete;
  ~StreamScope();

 private:
  Device device_;
  detail::StreamBinding previous_;
};

/// Waits for all of tvjit's work on `device`, then throws any IndexError that a kernel has found.
TVJIT_API void synchronize(Device device);

/// Throws any IndexError that finished kernels have found, without waiting. For callers who synchronise
/// alone.
TVJIT_API void poll_errors(Device device);

/// A source of memory that replaces tvjit's own pool.
class TVJIT_API Allocator {
 public:
  virtual ~Allocator() = default;
  /// Memory aligned to 64 bytes and ready for use on `stream`, or null if there is none.
  virtual void* allocate(size_t bytes, Stream stream) = 0;
  /// The memory is free once the work now on `stream`, the one it was allocated for, is done. That
  /// stream must still exist.
  virtual void release(void* data, size_t bytes, Stream stream) noexcept = 0;
};

/// Takes later allocations on `device` from `allocator`. Null brings back the pool.
TVJIT_API void set_allocator(Device device, std::shared_ptr<Allocator> allocator);

/// Calls `task(i)` for each `i` in `[0, count)`, on any threads, and returns when all are done.
using ParallelFor = std::function<void(int64_t count, const std::function<void(int64_t)>& task)>;

/// Runs host kernels on the caller's threads. An empty function brings back tvjit's own.
TVJIT_API void set_parallel_for(ParallelFor parallel_for);

/// Counts since the process began.
struct Stats {
  int64_t compiles = 0;     ///< Kernels that NVRTC or LLVM compiled.
  int64_t disk_hits = 0;    ///< Kernels read from the disk cache.
  int64_t launches = 0;     ///< Kernels run.
  int64_t allocations = 0;  ///< Buffers taken from a pool or an allocator.
  int64_t live_bytes = 0;   ///< Bytes in those that have not been released.
};

TVJIT_API Stats stats();

}  // namespace tvjit
