#pragma once

#include <atomic>
#include <string>

#include "compiler/schedule/target.h"
#include "runtime/device/cuda/heap.h"
#include "runtime/device/cuda/streams.h"

namespace tvjit::cu {

/// The compute capability of a GPU, as in `sm_90`.
int arch_of(int index);

/// What tvjit holds on one GPU, for the life of the process: CUDA may not be called after `main`, so none of
/// it is ever given back.
class Gpu {
 public:
  /// Throws DeviceError if the device is not there, or is too old.
  explicit Gpu(int index);

  /// Makes the context and the rest at first use. After a failure, the next call goes on from where it
  /// stopped.
  Caller enter();

  /// Only after `enter`.
  Heap& heap() { return *heap_; }
  /// Memory from the heap, ready on `stream`. Throws MemoryError.
  std::byte* take(size_t bytes, Stream stream);
  void give_back(std::byte* data, size_t bytes, Usage usage) noexcept;
  /// Waits for all work and releases what that frees.
  void reclaim(const Caller& caller);
  /// Calls `release` some time after `usage` has ended.
  void retire(Usage usage, const void* data, size_t bytes, llvm::unique_function<void()> release) noexcept;
  void collect_if_due() noexcept;

  /// Runs `work` on a stream that no capture sees, and waits for it.
  void run_aside(llvm::function_ref<void(Stream)> work);

  const int index;
  const int handle;
  const size_t memory_bytes;
  Streams streams;

  [[nodiscard]] std::string name() const;
  [[nodiscard]] CudaTarget target() const;

 private:
  void start();
  void free(std::byte* data, size_t bytes, Stream stream);

  const size_t idle_capacity_;
  std::mutex start_mutex_;
  std::atomic<bool> is_started_ = false;
  Context primary_ = nullptr;
  std::unique_ptr<Heap> heap_;
  Stream spare_ = nullptr;  ///< For what cannot go on the user's streams.
  std::atomic<size_t> live_bytes_ = 0;
};

}  // namespace tvjit::cu
