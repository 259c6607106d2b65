#include "tvjit/device.h"

#include <utility>

#include "compiler/support/fail.h"
#include "runtime/device/backend.h"
#include "runtime/device/counters.h"
#include "runtime/device/cuda/backend.h"
#include "runtime/device/host/backend.h"
#include "runtime/process/system.h"

namespace tvjit {

Device Device::parse(std::string_view text) {
  if (text == "cpu") return cpu();
  if (text == "cuda") return cuda();
  llvm::StringRef rest = text;
  int index = 0;
  if (!rest.consume_front("cuda:") || rest.getAsInteger(10, index) || index < 0)
    fail("'{0}' is not a device; use cpu, cuda or cuda:N", text);
  return cuda(index);
}

Device Device::best() {
  const std::optional<int> index = first_usable_gpu();
  return index ? cuda(*index) : cpu();
}

std::string Device::to_string() const { return is_cuda() ? format("cuda:{0}", index) : "cpu"; }

std::string Device::description() const { return backend_of(*this).description(); }

Backend& backend_of(Device device) { return device.is_cuda() ? cuda_backend(device.index) : host_backend(); }

std::byte* allocate_from(Allocator& allocator, size_t bytes, Device device, Stream stream) {
  void* data = allocator.allocate(bytes, stream);
  if (!data)
    fail<MemoryError>("cannot allocate {0} bytes on {1}: the supplied allocator has none", bytes,
                      device.to_string());
  if (const auto past = reinterpret_cast<uintptr_t>(data) % 64; past != 0) {
    allocator.release(data, bytes, stream);
    fail<MemoryError>("the allocator for {0} must align to 64 bytes, but gave an address {1} past that",
                      device.to_string(), past);
  }
  return static_cast<std::byte*>(data);
}

size_t idle_pool_bytes(size_t device_bytes) {
  const size_t usual = std::min(device_bytes / 4, size_t{4} << 30);
  return environment_megabytes("TVJIT_POOL_MB", static_cast<int64_t>(usual));
}

Stream current_stream(Device device) {
  return device.is_cuda() ? stream_binding(device.index).stream : nullptr;
}

StreamScope::StreamScope(Device device, Stream stream, StreamLifetime lifetime) : device_(device) {
  if (device.is_cuda()) previous_ = std::exchange(stream_binding(device.index), {stream, lifetime});
}

StreamScope::~StreamScope() {
  if (device_.is_cuda()) restore_stream_binding(device_.index, previous_);
}

void synchronize(Device device) { backend_of(device).synchronize(); }

void poll_errors(Device device) { backend_of(device).poll_errors(); }

void set_allocator(Device device, std::shared_ptr<Allocator> allocator) {
  backend_of(device).allocator.set(std::move(allocator));
}

Stats stats() {
  return {counters.compiles, counters.disk_hits, counters.launches, counters.allocations,
          counters.live_bytes};
}

}  // namespace tvjit
