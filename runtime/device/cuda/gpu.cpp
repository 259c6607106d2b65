#include "runtime/device/cuda/gpu.h"

#include <bit>

#include "compiler/support/fail.h"
#include "runtime/device/cuda/backend.h"
#include "runtime/device/cuda/nvrtc.h"

namespace tvjit::cu {
namespace {

int find_device(int index) {
  const int count = driver().device_count;
  if (count == 0)
    fail<DeviceError>("the CUDA driver finds no GPU; check CUDA_VISIBLE_DEVICES, or use the device cpu");
  if (index >= count) fail<DeviceError>("there is no cuda:{0}; the last GPU is cuda:{1}", index, count - 1);
  int handle = 0;
  driver().DeviceGet(&handle, index);
  return handle;
}

size_t total_memory(int handle) {
  size_t bytes = 0;
  driver().DeviceTotalMem(&bytes, handle);
  return bytes;
}

int attribute(int handle, int which) {
  int value = 0;
  driver().DeviceGetAttribute(&value, which, handle);
  return value;
}

}  // namespace

int arch_of(int index) {
  const int handle = find_device(index);
  return attribute(handle, capability_major) * 10 + attribute(handle, capability_minor);
}

Gpu::Gpu(int index)
    : index(index),
      handle(find_device(index)),
      memory_bytes(total_memory(handle)),
      idle_capacity_(idle_pool_bytes(memory_bytes)) {
  if (const int arch = arch_of(index); arch < oldest_arch)
    fail<DeviceError>(
        "cuda:{0}, {1}, is an sm_{2}, and tvjit needs sm_{3} or later; use a newer GPU, or the device cpu",
        index, name(), arch, oldest_arch);
}

std::string Gpu::name() const {
  std::array<char, 256> text{};
  driver().DeviceGetName(text.data(), static_cast<int>(text.size() - 1), handle);
  return text.data();
}

CudaTarget Gpu::target() const {
  return {arch_of(index), attribute(handle, multiprocessors), attribute(handle, threads_per_multiprocessor),
          attribute(handle, shared_per_multiprocessor)};
}

void Gpu::start() {
  const Driver& api = driver();
  const std::lock_guard lock(start_mutex_);
  if (is_started_) return;
  const RelaxedCapture relaxed;
  if (!primary_) api.DevicePrimaryCtxRetain(&primary_, handle);
  const ContextScope scope(primary_);
  if (!spare_) api.StreamCreate(&spare_, stream_non_blocking);
  if (!heap_)
    heap_ = attribute(handle, pools_supported) ? make_driver_pool(handle, idle_capacity_)
                                               : make_block_cache(idle_capacity_);
  streams.reserve_fault_records(primary_);
  is_started_ = true;
}

Caller Gpu::enter() {
  if (!is_started_) start();
  return {primary_, handle, stream_binding(index)};
}

std::byte* Gpu::take(size_t bytes, Stream stream) {
  const Address address = heap_->take(bytes, stream);
  if (!address)
    fail<MemoryError>(
        "cannot allocate {0} bytes on cuda:{1}: out of memory, with {2} of its {3} bytes held by tvjit",
        bytes, index, live_bytes_.load(), memory_bytes);
  live_bytes_ += bytes;
  return std::bit_cast<std::byte*>(address);
}

void Gpu::free(std::byte* data, size_t bytes, Stream stream) {
  heap_->free(address_of(data), bytes, stream);
  live_bytes_ -= bytes;
}

void Gpu::give_back(std::byte* data, size_t bytes, Usage usage) noexcept {
  bool freed = false;
  attempt([&] {
    const ContextScope scope(primary_);
    const RelaxedCapture relaxed;
    freed = streams.release_in_order(usage, spare_, [&](Stream stream) { free(data, bytes, stream); });
  });
  if (freed) return;
  retire(std::move(usage), data, bytes, [this, data, bytes] {
    const ContextScope scope(primary_);
    free(data, bytes, spare_);
  });
}

void Gpu::retire(Usage usage, const void* data, size_t bytes,
                 llvm::unique_function<void()> release) noexcept {
  attempt([&] { streams.retire(std::move(usage), data, bytes, std::move(release)); });
  collect_if_due();
}

void Gpu::collect_if_due() noexcept {
  if (streams.is_due()) attempt([&] { streams.collect(enter()); });
}

void Gpu::reclaim(const Caller& caller) {
  streams.wait_for_all();
  streams.collect(caller);
  driver().StreamSynchronize(spare_);
  heap_->trim();
}

void Gpu::run_aside(llvm::function_ref<void(Stream)> work) {
  work(spare_);
  driver().StreamSynchronize(spare_);
}

}  // namespace tvjit::cu
