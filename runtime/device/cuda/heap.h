#pragma once

#include <memory>

#include "runtime/device/cuda/driver.h"

namespace tvjit::cu {

/// Where one GPU's buffers come from. Taking and freeing are ordered in a stream, whose context is current.
/// Any thread may call any member, once its capture mode is relaxed.
class Heap {
 public:
  virtual ~Heap() = default;

  /// Zero where the GPU is out of memory.
  virtual Address take(size_t bytes, Stream stream) = 0;
  /// Does not wait.
  virtual void free(Address address, size_t bytes, Stream stream) = 0;
  /// Follows a wait by the host: gives the driver the idle memory that is over the cap.
  virtual void trim() {}
  /// Lets kernels on other GPUs use the memory, as far as that is the producer's to allow.
  virtual void open_to_peers() {}
};

/// A stream-ordered pool of the driver's, on `device`.
std::unique_ptr<Heap> make_driver_pool(int device, size_t idle_capacity);
/// For a GPU that has no pools: plain allocations, kept for reuse.
std::unique_ptr<Heap> make_block_cache(size_t idle_capacity);

}  // namespace tvjit::cu
