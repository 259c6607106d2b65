#include "runtime/device/host/backend.h"

#include <cstdlib>
#include <cstring>
#include <thread>

#include "compiler/support/fail.h"
#include "runtime/device/counters.h"
#include "runtime/device/fault.h"
#include "runtime/device/host/compiler.h"
#include "runtime/device/host/page_pool.h"
#include "runtime/device/host/thread_pool.h"
#include "runtime/device/toolchain.h"
#include "runtime/process/guest.h"
#include "runtime/process/once.h"
#include "runtime/process/stack.h"
#include "runtime/process/system.h"

namespace tvjit {
namespace {

constexpr size_t alignment = 64;
/// From here on malloc may go to the system each time, and the pages would fault again.
constexpr size_t smallest_pooled = size_t{64} << 10;

struct PooledStorage final : Storage {
  PooledStorage(size_t size, PagePool& pool) : pool(pool), block(pool.take(size)) { own(block.data, size); }
  ~PooledStorage() override { pool.give_back(block); }

  PagePool& pool;
  PagePool::Block block;
};

struct SuppliedStorage final : Storage {
  SuppliedStorage(size_t size, std::shared_ptr<Allocator> from) : allocator(std::move(from)) {
    own(allocate_from(*allocator, size, device, nullptr), size);
  }
  ~SuppliedStorage() override { allocator->release(data, bytes, nullptr); }

  std::shared_ptr<Allocator> allocator;
};

struct BorrowedStorage final : Storage {
  std::shared_ptr<void> owner;
};

/// Makes `allocate_shared` leave aligned room behind its object, and says where.
template <class T>
struct WithTail {
  using value_type = T;

  WithTail(size_t bytes, std::byte** tail) : bytes(bytes), tail(tail) {}
  template <class U>
  explicit WithTail(const WithTail<U>& other) : bytes(other.bytes), tail(other.tail) {}

  T* allocate(size_t count) {
    auto* block = static_cast<std::byte*>(std::malloc(count * sizeof(T) + alignment - 1 + bytes));
    if (!block) fail<MemoryError>("cannot allocate {0} bytes on cpu: out of memory", bytes);
    std::byte* end = block + count * sizeof(T);
    *tail = end + -reinterpret_cast<uintptr_t>(end) % alignment;
    return reinterpret_cast<T*>(block);
  }
  void deallocate(T* block, size_t /*count*/) { std::free(block); }
  bool operator==(const WithTail& /*other*/) const { return true; }

  size_t bytes;
  std::byte** tail;
};

/// Runs `task` over ranges that cover `[0, bytes)`, on as many threads as are worth waking.
void for_byte_ranges(size_t bytes, RangeTask task) {
  constexpr int64_t block = 4 << 10, least_for_a_thread = 128 << 10;
  const auto size = static_cast<int64_t>(bytes);
  if (size < 2 * least_for_a_thread) return task(0, size);
  run_long([&] {
    const auto threads =
        static_cast<int>(std::min<int64_t>(size / least_for_a_thread, host_target().threads));
    run_in_parallel((size - 1) / block + 1, threads,
                    [&](int64_t first, int64_t last) { task(first * block, std::min(last * block, size)); });
  });
}

void copy_bytes(void* destination, const void* source, size_t bytes) {
  if (bytes > 0) std::memmove(destination, source, bytes);
}

void run_items(const LaunchShape& shape, RangeTask task) {
  if (shape.threads <= 1 || shape.blocks == 1) return task(0, shape.blocks);
  run_in_parallel(shape.blocks, std::min(shape.threads, host_target().threads), task);
}

/// The caller's own thread asks for interrupts between the parts that it runs, and the others then stop too.
void run_interruptibly(const Launch& launch, RangeTask task) {
  using Clock = std::chrono::steady_clock;
  const int64_t step = std::max<int64_t>(launch.shape.blocks / launch.parts, 1);
  const std::thread::id caller = std::this_thread::get_id();
  Clock::time_point last_asked = Clock::now();
  std::exception_ptr interrupt;
  std::atomic<bool> has_stopped = false;
  run_items(launch.shape, [&](int64_t first, int64_t last) {
    for (; first < last && !has_stopped; first += step) {
      task(first, std::min(first + step, last));
      if (std::this_thread::get_id() != caller || Clock::now() - last_asked < kPollInterval) continue;
      interrupt = error_of(check_interrupt);
      has_stopped = interrupt != nullptr;
      last_asked = Clock::now();
    }
  });
  if (interrupt) std::rethrow_exception(interrupt);
}

class HostBackend final : public Backend {
 public:
  const Target& target() const override { return target_.get(host_target); }

  std::string description() const override {
    const HostTarget& host = host_target();
    return format("{0}, {1} {2}, {3}-byte vectors", host.cpu, host.threads,
                  host.threads == 1 ? "thread" : "threads", host.vector_bytes);
  }

  StoragePtr allocate(size_t bytes) override {
    if (auto supplied = allocator.get(); supplied && bytes > 0)
      return std::make_shared<SuppliedStorage>(bytes, std::move(supplied));
    if (bytes >= smallest_pooled) return std::make_shared<PooledStorage>(bytes, pages_);
    std::byte* tail = nullptr;
    auto storage = std::allocate_shared<Storage>(WithTail<Storage>(bytes, &tail));
    storage->own(tail, bytes);
    return storage;
  }

  StoragePtr borrow(std::byte* data, size_t bytes, std::shared_ptr<void> owner) override {
    auto storage = std::make_shared<BorrowedStorage>();
    storage->data = data;
    storage->bytes = bytes;
    storage->owner = std::move(owner);
    return storage;
  }

  void upload(const StoragePtr& /*storage*/, std::byte* destination, const void* source,
              size_t bytes) override {
    copy_bytes(destination, source, bytes);
  }

  void download(void* destination, const StoragePtr& /*storage*/, const std::byte* source,
                size_t bytes) override {
    copy_bytes(destination, source, bytes);
  }

  void clear(const StoragePtr& /*storage*/, std::byte* destination, size_t bytes) override {
    if (bytes > 0) std::memset(destination, 0, bytes);
  }

  KernelPtr load(const KernelSource& source) override {
    return kernels_.get(host_kernel_builder).get(source);
  }

  void launch(const Launch& launch) override {
    const int64_t items = launch.shape.blocks;
    if (items <= 0) return;
    const HostEntry entry = static_cast<const HostKernel&>(*launch.kernel).entry;
    const uint64_t* arguments = launch.arguments.data();
    FaultRecord fault;
    if (launch.fault_argument >= 0)
      launch.arguments[launch.fault_argument] = reinterpret_cast<uintptr_t>(&fault);
    ++counters.launches;
    const auto run = [&](int64_t first, int64_t last) {
      run_with_ample_stack([&] { entry(arguments, first, last); });
    };
    if (launch.parts > 1 && can_be_interrupted())
      run_interruptibly(launch, run);
    else
      run_items(launch.shape, run);
    if (fault.state != FaultRecord::Clear) throw IndexError(describe(fault));
  }

  // Work is done by the time that `launch` returns.
  void share(const StoragePtr& /*storage*/, Stream /*stream*/) override {}
  void synchronize() override {}
  void poll_errors() override {}

 private:
  mutable Once<Target> target_;
  Once<KernelCache> kernels_;
  PagePool pages_{idle_pool_bytes(machine_memory())};
};

}  // namespace

void copy_on_host(std::byte* to, const std::byte* from, size_t bytes) {
  for_byte_ranges(bytes,
                  [&](int64_t first, int64_t last) { copy_bytes(to + first, from + first, last - first); });
}

bool are_equal_on_host(const std::byte* a, const std::byte* b, size_t bytes) {
  std::atomic<bool> are_equal = true;
  for_byte_ranges(bytes, [&](int64_t first, int64_t last) {
    if (are_equal && std::memcmp(a + first, b + first, last - first) != 0) are_equal = false;
  });
  return are_equal;
}

Backend& host_backend() {
  static constinit Once<HostBackend> backend;
  return backend.get([] { return HostBackend(); });
}

}  // namespace tvjit
