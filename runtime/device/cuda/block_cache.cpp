#include <algorithm>
#include <bit>
#include <map>
#include <mutex>

#include <llvm/Support/MathExtras.h>

#include "runtime/device/cuda/heap.h"

namespace tvjit::cu {
namespace {

/// Sizes come in steps of about an eighth, so that a tensor that grows a little finds its last buffer again.
size_t size_class(size_t bytes) {
  return llvm::alignTo(bytes, std::clamp(std::bit_floor(bytes) / 8, size_t{512}, size_t{32} << 20));
}

/// cuMemFree waits for the whole GPU, so a freed block stays here, with an event that its next user waits
/// for.
class BlockCache final : public Heap {
 public:
  explicit BlockCache(size_t idle_capacity) : idle_capacity_(idle_capacity) {}

  Address take(size_t bytes, Stream stream) override {
    const size_t size = size_class(bytes);
    if (const Address address = reuse(size, stream)) return address;
    trim();
    if (const Address address = allocate(size)) return address;
    empty_if_over(0);
    return allocate(size);
  }

  void free(Address address, size_t bytes, Stream stream) override {
    const Driver& api = driver();
    Kind kind{nullptr, size_class(bytes)};
    api.PointerGetAttribute(&kind.context, pointer_context, address);
    Event event = nullptr;
    api.EventCreate(&event, event_without_timing);
    Block block{address, {event, api.EventDestroy.unchecked}};
    api.EventRecord(event, stream);
    const std::lock_guard lock(mutex_);
    idle_.emplace(kind, std::move(block));
    idle_bytes_ += kind.size;
  }

  void trim() override { empty_if_over(idle_capacity_); }

 private:
  /// Unlike a pool's memory, a block belongs to a context.
  struct Kind {
    Context context;
    size_t size;
    auto operator<=>(const Kind&) const = default;
  };

  struct Block {
    Address address;
    std::unique_ptr<OpaqueEvent, Result (*)(Event)> freed;
  };

  static Address allocate(size_t size) {
    Address address = 0;
    const Result result = driver().MemAlloc.unchecked(&address, size);
    if (result != success && result != out_of_memory) throw_driver_error("cuMemAlloc", result);
    return result == success ? address : 0;
  }

  Address reuse(size_t size, Stream stream) {
    Kind kind{nullptr, size};
    driver().CtxGetCurrent(&kind.context);
    const std::lock_guard lock(mutex_);
    const auto oldest = idle_.lower_bound(kind);
    if (oldest == idle_.end() || oldest->first != kind) return 0;
    driver().StreamWaitEvent(stream, oldest->second.freed.get(), 0);
    idle_bytes_ -= size;
    return idle_.extract(oldest).mapped().address;
  }

  /// Freeing all costs the same one wait as freeing some, and leaves no size that is no longer asked for.
  void empty_if_over(size_t bytes) {
    const std::lock_guard lock(mutex_);
    if (idle_bytes_ <= bytes) return;
    for (; !idle_.empty(); idle_.erase(idle_.begin())) {
      const auto& [kind, block] = *idle_.begin();
      driver().EventSynchronize(block.freed.get());
      driver().MemFree(block.address);
      idle_bytes_ -= kind.size;
    }
  }

  const size_t idle_capacity_;
  std::mutex mutex_;
  std::multimap<Kind, Block> idle_;
  size_t idle_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Heap> make_block_cache(size_t idle_capacity) {
  return std::make_unique<BlockCache>(idle_capacity);
}

}  // namespace tvjit::cu
