#pragma once

#include <memory>
#include <string>

#include <llvm/ADT/ArrayRef.h>

#include "compiler/kernel/abi.h"
#include "compiler/schedule/target.h"
#include "runtime/device/storage.h"
#include "runtime/process/hook.h"
#include "tvjit/device.h"

namespace tvjit {

/// Code that is ready to run. It is unloaded once nobody holds it and no launch or captured graph needs it.
struct LoadedKernel {
  virtual ~LoadedKernel() = default;
};

/// Memory that a launch touches.
struct Use {
  const StoragePtr* storage;
  bool writes;
};

struct Launch {
  const std::shared_ptr<LoadedKernel>& kernel;
  LaunchShape shape;
  llvm::MutableArrayRef<uint64_t> arguments;
  /// The argument that the back end sets to the address of a FaultRecord, or -1.
  int fault_argument = -1;
  llvm::ArrayRef<Use> uses;
  /// Into how many parts the host cuts the work, between which the user may interrupt it.
  int64_t parts = 1;
};

/// One device's memory, compiler and launches. Work goes to the calling thread's current stream, ordered
/// after earlier work on the same storage. Any thread may call any member.
class Backend {
 public:
  virtual ~Backend() = default;

  [[nodiscard]] virtual const Target& target() const = 0;
  [[nodiscard]] virtual std::string description() const = 0;

  /// Uninitialised memory, aligned to 64 bytes. Throws MemoryError.
  virtual StoragePtr allocate(size_t bytes) = 0;
  /// The caller's memory, ready on the current stream. `owner` is held until all work on it is done.
  virtual StoragePtr borrow(std::byte* data, size_t bytes, std::shared_ptr<void> owner) = 0;

  /// Copies from the host. `source` is free again on return.
  virtual void upload(const StoragePtr& storage, std::byte* destination, const void* source,
                      size_t bytes) = 0;
  /// Copies to the host and waits. Throws any IndexError of the work that it waited for.
  virtual void download(void* destination, const StoragePtr& storage, const std::byte* source,
                        size_t bytes) = 0;
  /// Sets bytes to zero.
  virtual void clear(const StoragePtr& storage, std::byte* destination, size_t bytes) = 0;
  /// Orders `stream` after the work on `storage`, and the storage's release after what `stream` does with it.
  virtual void share(const StoragePtr& storage, Stream stream) = 0;

  /// Finds the kernel in memory, else on disk, else compiles it: once, however many threads ask.
  virtual std::shared_ptr<LoadedKernel> load(const KernelSource& source) = 0;
  /// The host runs the kernel at once and throws its IndexError. A GPU keeps that for a later wait or poll.
  virtual void launch(const Launch& launch) = 0;

  virtual void synchronize() = 0;
  virtual void poll_errors() = 0;

  /// Where set, `allocate` takes its memory from here.
  Hook<Allocator> allocator;
};

/// Memory from a supplied allocator. Throws if it has none, or gives less alignment than kernels count on.
std::byte* allocate_from(Allocator& allocator, size_t bytes, Device device, Stream stream);

/// How much released memory a back end may keep for reuse, on a device that has `device_bytes`.
size_t idle_pool_bytes(size_t device_bytes);

/// The back end of `device`, set up at first use. Throws DeviceError if the device is not there.
Backend& backend_of(Device device);

}  // namespace tvjit
