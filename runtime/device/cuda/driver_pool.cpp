#include <atomic>
#include <cstdlib>

#include "runtime/device/cuda/heap.h"

namespace tvjit::cu {
namespace {

class DriverPool final : public Heap {
 public:
  DriverPool(int device, size_t idle_capacity)
      : device_(device), idle_capacity_(static_cast<int64_t>(idle_capacity)) {
    const PoolProperties properties{.device = device};
    driver().MemPoolCreate(&pool_, &properties);
  }

  Address take(size_t bytes, Stream stream) override {
    Address address = 0;
    const Result result = driver().MemAllocFromPoolAsync.unchecked(&address, bytes, pool_, stream);
    if (result == out_of_memory) return 0;
    if (result != success) throw_driver_error("cuMemAllocFromPoolAsync", result);
    follow_demand(static_cast<int64_t>(bytes));
    return address;
  }

  void free(Address address, size_t bytes, Stream stream) override {
    driver().MemFreeAsync(address, stream);
    follow_demand(-static_cast<int64_t>(bytes));
  }

  /// A consumer's cuCtxEnablePeerAccess does not reach a pool. This reaches its earlier buffers too.
  void open_to_peers() override {
    if (is_open_) return;
    const Driver& api = driver();
    for (int index = 0; index < api.device_count; ++index) {
      PoolAccess peer;
      int can_access = 0;
      api.DeviceGet(&peer.device, index);
      if (peer.device != device_) api.DeviceCanAccessPeer(&can_access, peer.device, device_);
      // A GPU may have too many peers, which must not fail an export that no peer will touch.
      if (can_access) api.MemPoolSetAccess.unchecked(pool_, &peer, 1);
    }
    is_open_ = true;
  }

 private:
  /// At each synchronisation the pool shrinks to its threshold, which counts live memory too. So that the cap
  /// is on idle memory alone, the threshold moves with the live bytes, in steps.
  void follow_demand(int64_t change) {
    int64_t wanted = (live_bytes_ += change) + idle_capacity_;
    if (std::abs(wanted - threshold_) <= idle_capacity_ / 8) return;
    if (driver().MemPoolSetAttribute.unchecked(pool_, release_threshold, &wanted) == success)
      threshold_ = wanted;
  }

  const int device_;
  const int64_t idle_capacity_;
  Pool pool_ = nullptr;
  std::atomic<int64_t> live_bytes_ = 0;
  std::atomic<int64_t> threshold_ = 0;
  std::atomic<bool> is_open_ = false;
};

}  // namespace

std::unique_ptr<Heap> make_driver_pool(int device, size_t idle_capacity) {
  return std::make_unique<DriverPool>(device, idle_capacity);
}

}  // namespace tvjit::cu
