#pragma once

#include <atomic>
#include <string>

#include "compiler/schedule/target.h"
#include "runtime/cuda/streams.h"

namespace tvjit::cu {

/// What tvjit holds on one GPU, for the life of the process: CUDA may not be called after `main`, so none of
/// it is ever given back.
class Gpu {
 public:
  /// Throws DeviceError if the device is not there.
  explicit Gpu(int index);

  /// Makes the context and the rest at first use. After a failure, the next call goes on from where it
  /// stopped.
  Caller enter();

  /// Memory from the pool, ready on `stream`. Throws MemoryError.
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
  [[nodiscard]] int attribute(int which) const;
  void start();
  void free(std::byte* data, size_t bytes, Stream stream);
  void follow_demand(int64_t change) noexcept;

  const size_t idle_capacity_;
  std::mutex start_mutex_;
  std::atomic<bool> is_started_ = false;
  Context primary_ = nullptr;
  Pool pool_ = nullptr;
  Stream spare_ = nullptr;  ///< For what cannot go on the user's streams.
  std::atomic<int64_t> live_bytes_ = 0;
  std::atomic<int64_t> live_bytes_told_ = 0;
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
