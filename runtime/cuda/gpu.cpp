#include "runtime/cuda/gpu.h"

#include <bit>

#include "compiler/support/fail.h"
#include "runtime/cuda/backend.h"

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

}  // namespace

Gpu::Gpu(int index)
    : index(index),
      handle(find_device(index)),
      memory_bytes(total_memory(handle)),
      idle_capacity_(idle_pool_bytes(memory_bytes)) {}

int Gpu::attribute(int which) const {
  int value = 0;
  driver().DeviceGetAttribute(&value, which, handle);
  return value;
}

std::string Gpu::name() const {
  std::array<char, 256> text{};
  driver().DeviceGetName(text.data(), static_cast<int>(text.size() - 1), handle);
  return text.data();
}

CudaTarget Gpu::target() const {
  return {attribute(capability_major) * 10 + attribute(capability_minor), attribute(multiprocessors),
          attribute(threads_per_multiprocessor), attribute(shared_per_multiprocessor)};
}

void Gpu::start() {
  const Driver& api = driver();
  const std::lock_guard lock(start_mutex_);
  if (is_started_) return;
  if (!attribute(pools_supported))
    fail<DeviceError>("cuda:{0} has no stream-ordered memory pools, which tvjit needs; use the device cpu",
                      index);
  const RelaxedCapture relaxed;
  if (!primary_) api.DevicePrimaryCtxRetain(&primary_, handle);
  const ContextScope scope(primary_);
  if (!spare_) api.StreamCreate(&spare_, stream_non_blocking);
  const PoolProperties properties{.device = handle};
  if (!pool_) api.MemPoolCreate(&pool_, &properties);
  uint64_t threshold = idle_capacity_;
  api.MemPoolSetAttribute(pool_, release_threshold, &threshold);
  streams.reserve_fault_records(primary_);
  is_started_ = true;
}

Caller Gpu::enter() {
  if (!is_started_) start();
  return {primary_, handle, stream_binding(index)};
}

/// At each synchronisation the pool shrinks to its threshold, which counts live memory too. So that the cap
/// is on idle memory alone, the threshold moves with the live bytes, in steps.
void Gpu::follow_demand(int64_t change) noexcept {
  const int64_t live = live_bytes_ += change;
  if (std::abs(live - live_bytes_told_) <= idle_capacity_ / 8) return;
  live_bytes_told_ = live;
  uint64_t threshold = live + idle_capacity_;
  attempt([&] { driver().MemPoolSetAttribute(pool_, release_threshold, &threshold); });
}

std::byte* Gpu::take(size_t bytes, Stream stream) {
  Address address = 0;
  const Result result = driver().MemAllocFromPoolAsync.unchecked(&address, bytes, pool_, stream);
  if (result == out_of_memory)
    fail<MemoryError>(
        "cannot allocate {0} bytes on cuda:{1}: out of memory, with {2} of its {3} bytes held by tvjit",
        bytes, index, live_bytes_.load(), memory_bytes);
  if (result != success) throw_driver_error("cuMemAllocFromPoolAsync", result);
  follow_demand(static_cast<int64_t>(bytes));
  return std::bit_cast<std::byte*>(address);
}

void Gpu::free(std::byte* data, size_t bytes, Stream stream) {
  driver().MemFreeAsync(address_of(data), stream);
  follow_demand(-static_cast<int64_t>(bytes));
}

void Gpu::give_back(std::byte* data, size_t bytes, Usage usage) noexcept {
  bool freed = false;
  attempt([&] {
    const ContextScope scope(primary_);
    const RelaxedCapture relaxed;
    freed = streams.release_in_order(usage, spare_, [&](Stream stream) { free(data, bytes, stream); });
  });
  if (!freed) retire(std::move(usage), data, bytes, [this, data, bytes] { free(data, bytes, spare_); });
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
}

void Gpu::run_aside(llvm::function_ref<void(Stream)> work) {
  work(spare_);
  driver().StreamSynchronize(spare_);
}

}  // namespace tvjit::cu
