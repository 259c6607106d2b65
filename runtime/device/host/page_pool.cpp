#include "runtime/device/host/page_pool.h"

#include <sys/mman.h>
#include <sys/sysinfo.h>

#include <atomic>
#include <bit>
#include <ranges>

#include <llvm/Support/MathExtras.h>

#include "compiler/support/fail.h"
#include "runtime/device/host/cgroup.h"
#include "runtime/process/fork.h"

namespace tvjit {
namespace {

constexpr size_t huge_page = size_t{2} << 20;
constexpr size_t largest_base_page = size_t{64} << 10;
constexpr size_t most_idle_blocks = 256;
/// Offering pages costs a system call, and writing them again is slower, so the newest are not offered.
constexpr size_t most_held_bytes = size_t{64} << 20;
/// MADV_FREE, which the headers of old systems lack.
constexpr int free_when_short = 8;

/// Sizes come in steps of about an eighth, so that a tensor that grows a little finds its last buffer again.
size_t size_class(size_t bytes) {
  const size_t page = bytes > huge_page / 2 ? huge_page : largest_base_page;
  return llvm::alignTo(bytes, std::max(page, std::bit_floor(bytes) / 8));
}

std::byte* map_pages(size_t bytes) {
  const size_t slack = bytes >= huge_page ? huge_page : 0;
  void* mapping = mmap(nullptr, bytes + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  auto* data = static_cast<std::byte*>(mapping);
  if (slack == 0) return data;
  const size_t head = -reinterpret_cast<uintptr_t>(data) % huge_page;
  if (head > 0) munmap(data, head);
  munmap(data + head + bytes, slack - head);
  madvise(data + head, bytes, MADV_HUGEPAGE);
  return data + head;
}

}  // namespace

size_t machine_memory() {
  struct sysinfo info{};
  sysinfo(&info);
  const CgroupLimits limits = cgroup_limits();
  const uint64_t memory = std::min(info.totalram * info.mem_unit, limits.memory);
  const uint64_t swap = std::min(info.totalswap * info.mem_unit, limits.swap);
  return std::min(memory + swap, limits.memory_and_swap);
}

PagePool::PagePool(size_t idle_capacity) : idle_capacity_(idle_capacity) { idle_.reserve(most_idle_blocks); }

PagePool::Block PagePool::take(size_t bytes) {
  // The system may well grant more than it has, and kill the process when the pages are touched.
  // A container's limit may have been raised since it was last read.
  static std::atomic<size_t> limit = 0;
  if (bytes > limit && bytes > (limit = machine_memory()))
    fail<MemoryError>("cannot allocate {0} bytes on cpu: the machine, or this process's cgroup, has {1}",
                      bytes, limit.load());
  const size_t size = size_class(bytes);
  const ForkSafeLock lock(mutex_);
  if (const std::optional<Block> block = take_idle(size)) return *block;
  std::byte* data = map_pages(size);
  if (!data) {
    shrink(0);
    data = map_pages(size);
  }
  if (!data) fail<MemoryError>("cannot allocate {0} bytes on cpu: out of memory", bytes);
  return {data, size};
}

/// The smallest idle block that serves. Huge pages can be cut from a larger one, which spares faulting them
/// in.
std::optional<PagePool::Block> PagePool::take_idle(size_t size) {
  Idle* best = nullptr;
  // The newest is the likeliest to be in the CPU's cache.
  for (Idle& block : idle_ | std::views::reverse) {
    const bool serves = block.bytes == size || (block.bytes > size && size >= huge_page);
    if (serves && (!best || block.bytes < best->bytes)) best = &block;
  }
  if (!best) return std::nullopt;
  const Block taken{best->data, size};
  *best = {{best->data + size, best->bytes - size}, best->held - std::min(best->held, size)};
  if (best->bytes == 0) idle_.erase(idle_.begin() + (best - idle_.data()));
  idle_bytes_ -= size;
  return taken;
}

void PagePool::give_back(Block block) noexcept {
  if (block.bytes > idle_capacity_) {
    munmap(block.data, block.bytes);
    return;
  }
  const ForkSafeLock lock(mutex_);
  shrink(idle_capacity_ - block.bytes);
  idle_bytes_ += block.bytes;
  // Parts that were cut apart join up again.
  Idle joined{block, block.bytes};
  std::erase_if(idle_, [&](const Idle& other) {
    const bool is_before = other.data + other.bytes == block.data;
    if (!is_before && block.data + block.bytes != other.data) return false;
    if (std::min(block.bytes, other.bytes) < huge_page) return false;
    joined = {{std::min(joined.data, other.data), joined.bytes + other.bytes},
              joined.held + (is_before ? other.bytes : other.held)};
    return true;
  });
  idle_.push_back(joined);
  offer_older_pages();
}

void PagePool::offer_older_pages() noexcept {
  size_t allowance = std::min(most_held_bytes, idle_capacity_ / 8);
  for (Idle& block : idle_ | std::views::reverse) {
    if (block.held > allowance) {
      const size_t kept = llvm::alignDown(allowance, huge_page);
      madvise(block.data + kept, block.held - kept, free_when_short);
      block.held = kept;
    }
    allowance -= block.held;
  }
}

/// Leaves at most `bytes` idle, and room in the list for one more block.
void PagePool::shrink(size_t bytes) noexcept {
  while (idle_bytes_ > bytes || idle_.size() == most_idle_blocks) {
    Idle& oldest = idle_.front();
    const size_t excess = idle_.size() == most_idle_blocks ? oldest.bytes : idle_bytes_ - bytes;
    const size_t cut = std::min<size_t>(oldest.bytes, llvm::alignTo(excess, huge_page));
    oldest.bytes -= cut;
    oldest.held = std::min(oldest.held, oldest.bytes);
    idle_bytes_ -= cut;
    munmap(oldest.data + oldest.bytes, cut);
    if (oldest.bytes == 0) idle_.erase(idle_.begin());
  }
}

}  // namespace tvjit
