#include "runtime/device/cuda/backend.h"

#include <limits>

#include <llvm/ADT/StringExtras.h>

#include "compiler/support/fail.h"
#include "runtime/device/cache/kernel_cache.h"
#include "runtime/device/counters.h"
#include "runtime/device/cuda/gpu.h"
#include "runtime/device/cuda/nvrtc.h"
#include "runtime/process/once.h"

namespace tvjit {
namespace {

using cu::address_of;
using cu::Caller;
using cu::driver;
using cu::Gpu;
using cu::Touch;

constexpr int most_devices = 64;

struct CudaStorage : Storage, cu::Resource {
  CudaStorage(Gpu& gpu, size_t size) : gpu(gpu) {
    bytes = size;
    device = Device::cuda(gpu.index);
  }

  Gpu& gpu;
};

struct PooledStorage final : CudaStorage {
  using CudaStorage::CudaStorage;
  ~PooledStorage() override {
    if (data) gpu.give_back(data, bytes, std::move(usage));
  }

  void take(Stream stream) { own(gpu.take(bytes, stream), bytes); }
};

struct SuppliedStorage final : CudaStorage {
  using CudaStorage::CudaStorage;
  ~SuppliedStorage() override {
    if (!data) return;
    auto release = [from = allocator, memory = data, size = bytes, on = stream] {
      from->release(memory, size, on);
    };
    // The allocator knows of one stream. Work on any other has to end first.
    bool released = false;
    cu::attempt([&] {
      const Caller caller = gpu.enter();
      released = gpu.streams.is_confined_to(usage, stream);
      if (released) release();
    });
    if (!released) gpu.retire(std::move(usage), data, bytes, std::move(release));
  }

  void take(std::shared_ptr<Allocator> from, Stream on) {
    allocator = std::move(from);
    stream = on;
    own(allocate_from(*allocator, bytes, device, stream), bytes);
  }

  std::shared_ptr<Allocator> allocator;
  Stream stream = nullptr;
};

struct BorrowedStorage final : CudaStorage {
  using CudaStorage::CudaStorage;
  ~BorrowedStorage() override {
    gpu.retire(std::move(usage), data, bytes, [held = std::move(owner)]() mutable { held.reset(); });
  }

  std::shared_ptr<void> owner;
};

Touch touch(const StoragePtr& storage, bool writes) {
  return {static_cast<CudaStorage*>(storage.get()), writes};
}

class CudaKernel final : public LoadedKernel, public cu::Resource {
 public:
  explicit CudaKernel(Gpu& gpu) : gpu_(gpu) {}
  CudaKernel(const CudaKernel&) = delete;
  CudaKernel& operator=(const CudaKernel&) = delete;
  ~CudaKernel() override {
    if (!library_) return;
    // This may run inside the kernel cache, where the owners' code may not, so it does not collect.
    const auto unload = [library = library_] { driver().LibraryUnload(library); };
    cu::attempt([&] { gpu_.streams.retire(std::move(usage), library_, 0, unload); });
  }

  void load(const std::string& name, const std::string& image) {
    const Caller caller = gpu_.enter();
    driver().LibraryLoadData(&library_, image.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0);
    driver().LibraryGetKernel(&kernel_, library_, name.c_str());
    // The driver loads lazily. This makes it load now, and fail now, rather than in the first launch.
    cu::Function function = nullptr;
    driver().KernelGetFunction(&function, kernel_);
  }

  void launch(const LaunchShape& shape, llvm::MutableArrayRef<uint64_t> arguments, Stream stream) {
    if (shape.shared_bytes > shared_limit_) raise_shared_limit(shape.shared_bytes);
    llvm::SmallVector<void*, 64> addresses(llvm::make_pointer_range(arguments));
    driver().LaunchKernel(kernel_, static_cast<unsigned>(shape.blocks), shape.more_blocks[0],
                          shape.more_blocks[1], shape.threads, shape.more_threads[0], shape.more_threads[1],
                          shape.shared_bytes, stream, addresses.data(), nullptr);
  }

 private:
  /// A block gets more than 48 KB, static and dynamic together, only on request.
  void raise_shared_limit(int bytes) {
    const std::lock_guard lock(mutex_);
    if (bytes <= shared_limit_) return;
    driver().KernelSetAttribute(cu::max_dynamic_shared, bytes, kernel_, gpu_.handle);
    shared_limit_ = bytes;
  }

  Gpu& gpu_;
  cu::Library library_ = nullptr;
  cu::Function kernel_ = nullptr;
  std::mutex mutex_;
  std::atomic<int> shared_limit_ = 0;
};

void refuse_capture(const Caller& caller, const char* action) {
  if (caller.is_capturing())
    fail<DeviceError>("cannot {0} while the stream captures a CUDA graph; do it before or after the capture",
                      action);
}

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(int index) : gpu_(index), target_(gpu_.target()) {}

  const Target& target() const override { return target_; }
  std::string description() const override { return gpu_.name(); }

  StoragePtr allocate(size_t bytes) override {
    if (bytes == 0) return std::make_shared<CudaStorage>(gpu_, 0);
    const Caller caller = gpu_.enter();
    if (caller.is_capturing()) return try_allocate(caller, bytes);
    if (gpu_.streams.is_clogged()) gpu_.reclaim(caller);
    try {
      return try_allocate(caller, bytes);
    } catch (const MemoryError&) {
      if (bytes > gpu_.memory_bytes) throw;
      gpu_.reclaim(caller);
      return try_allocate(caller, bytes);
    }
  }

  StoragePtr borrow(std::byte* data, size_t bytes, std::shared_ptr<void> owner) override {
    const Caller caller = gpu_.enter();
    auto storage = std::make_shared<BorrowedStorage>(gpu_, bytes);
    storage->data = data;
    storage->owner = std::move(owner);
    // Whatever filled the memory counts as a write on this stream, but not for others who have borrowed it.
    gpu_.streams.submit(caller, Touch{storage.get(), true}, [](FaultRecord*) {});
    gpu_.streams.expose(*storage, data, bytes);
    return storage;
  }

  void upload(const StoragePtr& storage, std::byte* destination, const void* source, size_t bytes) override {
    if (bytes == 0) return;
    const Caller caller = gpu_.enter();
    const auto copy = [&](Stream stream) {
      driver().MemcpyHtoDAsync(address_of(destination), source, bytes, stream);
    };
    // A captured copy would read `source` at each replay. A constant made for the graph is filled once, now.
    if (caller.is_capturing() && is_made_for_graph(storage)) return gpu_.run_aside(copy);
    refuse_capture(caller, "copy from the host");
    gpu_.streams.submit(caller, touch(storage, true), [&](FaultRecord*) { copy(caller.stream()); });
    gpu_.streams.wait(caller);  // The driver reads pinned memory after the call has returned.
  }

  void download(void* destination, const StoragePtr& storage, const std::byte* source,
                size_t bytes) override {
    const Caller caller = gpu_.enter();
    refuse_capture(caller, "copy to the host");
    gpu_.streams.submit(caller, touch(storage, false), [&](FaultRecord*) {
      if (bytes > 0) driver().MemcpyDtoHAsync(destination, address_of(source), bytes, caller.stream());
    });
    gpu_.streams.wait(caller);
    gpu_.streams.collect(caller);
    gpu_.heap().trim();
    gpu_.streams.raise_fault(&caller);
  }

  void clear(const StoragePtr& storage, std::byte* destination, size_t bytes) override {
    if (bytes == 0) return;
    const Caller caller = gpu_.enter();
    gpu_.streams.submit(caller, touch(storage, true), [&](FaultRecord*) {
      driver().MemsetD8Async(address_of(destination), 0, bytes, caller.stream());
    });
  }

  void share(const StoragePtr& storage, Stream stream) override {
    if (storage->bytes == 0) return;
    const StreamScope scope(Device::cuda(gpu_.index), stream);
    auto& resource = static_cast<CudaStorage&>(*storage);
    const Caller caller = gpu_.enter();
    gpu_.heap().open_to_peers();
    gpu_.streams.share(caller, resource);
    gpu_.streams.expose(resource, storage->data, storage->bytes);
  }

  KernelPtr load(const KernelSource& source) override {
    driver();  // Refuses a forked child.
    return kernels_.get([&] { return kernel_builder(); }).get(source);
  }

  void launch(const Launch& launch) override {
    if (launch.shape.blocks <= 0) return;
    if (launch.shape.blocks > std::numeric_limits<int32_t>::max())
      fail("a kernel would need {0} blocks, and CUDA allows 2^31 - 1; do the work in parts",
           launch.shape.blocks);
    auto& kernel = static_cast<CudaKernel&>(*launch.kernel);
    llvm::SmallVector<Touch, 16> touches{{&kernel, false}};
    for (const Use& use : launch.uses) touches.push_back(touch(*use.storage, use.writes));
    const Caller caller = gpu_.enter();
    gpu_.streams.submit(caller, touches, [&](FaultRecord* fault) {
      if (launch.fault_argument >= 0) launch.arguments[launch.fault_argument] = address_of(fault);
      kernel.launch(launch.shape, launch.arguments, caller.stream());
    });
    ++counters.launches;
    // Evicted kernels are unloaded here, since `load` may be on a compiler's thread, where no owner may die.
    gpu_.collect_if_due();
  }

  void synchronize() override {
    const Caller caller = gpu_.enter();
    refuse_capture(caller, "synchronize");
    // The stream may hold replays of tvjit's kernels, which no ticket counts.
    if (!cu::is_capturing(caller.stream())) gpu_.streams.wait(caller);
    gpu_.reclaim(caller);
    gpu_.streams.raise_fault();
  }

  void poll_errors() override {
    gpu_.streams.collect(gpu_.enter());
    gpu_.streams.raise_fault();
  }

  void leave(cu::Timeline& timeline) { gpu_.streams.leave(timeline); }

 private:
  StoragePtr try_allocate(const Caller& caller, size_t bytes) {
    if (std::shared_ptr<Allocator> supplied = allocator.get()) {
      auto storage = std::make_shared<SuppliedStorage>(gpu_, bytes);
      gpu_.streams.submit(caller, Touch{storage.get(), true},
                          [&](FaultRecord*) { storage->take(std::move(supplied), caller.stream()); });
      return storage;
    }
    if (bytes > gpu_.memory_bytes)
      fail<MemoryError>("cannot allocate {0} bytes on cuda:{1}: the GPU has {2}", bytes, gpu_.index,
                        gpu_.memory_bytes);
    auto storage = std::make_shared<PooledStorage>(gpu_, bytes);
    // Memory allocated on a capturing stream would belong to the graph, and exist only while that runs.
    if (caller.is_capturing())
      gpu_.run_aside([&](Stream stream) { storage->take(stream); });
    else
      gpu_.streams.submit(caller, Touch{storage.get(), true},
                          [&](FaultRecord*) { storage->take(caller.stream()); });
    return storage;
  }

  /// Whether the pool gave this during a capture, and nothing has touched it since.
  bool is_made_for_graph(const StoragePtr& storage) {
    const auto* pooled = dynamic_cast<const PooledStorage*>(storage.get());
    return pooled && gpu_.streams.is_untouched(*pooled);
  }

  KernelBuilder kernel_builder() {
    const cu::Toolchain tools = cu::choose_toolchain(std::get<CudaTarget>(target_).arch, driver().version);
    return {tools.nvrtc->build + " " + llvm::join(tools.options(), " "),
            [tools](const KernelSource& source) {
              CudaBinary binary = tools.compile(source);
              return std::move(tools.ptx_only ? binary.ptx : binary.cubin);
            },
            [this](const KernelSource& source, const std::string& image) {
              auto kernel = std::make_shared<CudaKernel>(gpu_);
              kernel->load(source.name, image);
              return kernel;
            }};
  }

  Gpu gpu_;
  const Target target_;
  Once<KernelCache> kernels_;
};

constinit std::array<Once<CudaBackend>, most_devices> backends;
constinit thread_local std::array<detail::StreamBinding, most_devices> bindings;

int checked_index(int index) {
  if (index < 0 || index >= most_devices)
    fail<DeviceError>("there is no cuda:{0}; GPUs are numbered from 0 to at most {1}", index,
                      most_devices - 1);
  return index;
}

}  // namespace

int cuda_device_count() {
  try {
    return std::min(driver().device_count, most_devices);
  } catch (const DeviceError&) {
    return 0;
  }
}

Backend& cuda_backend(int index) {
  return backends[checked_index(index)].get([&] { return CudaBackend(index); });
}

std::optional<int> first_usable_gpu() {
  for (int index = 0; index < cuda_device_count(); ++index)
    if (cu::arch_of(index) >= cu::oldest_arch) return index;
  return std::nullopt;
}

int gpu_of_memory(const void* data) {
  int index = 0;
  driver().PointerGetAttribute(&index, cu::pointer_device, address_of(data));
  return std::max(index, 0);  // Managed memory may belong to no GPU, and then serves all.
}

detail::StreamBinding& stream_binding(int index) { return bindings[checked_index(index)]; }

void restore_stream_binding(int index, const detail::StreamBinding& previous) noexcept {
  void* timeline = std::exchange(bindings[index], previous).timeline;
  // Without its event the work is stranded, which is slow but safe.
  if (timeline) cu::attempt([&] { backends[index].peek()->leave(*static_cast<cu::Timeline*>(timeline)); });
}

}  // namespace tvjit
