#include "machine/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <new>

#include <llvm/Support/MathExtras.h>

#include "violation.h"

namespace gpu_sim {
namespace {

constexpr std::align_val_t kAlignment{256};
constexpr uint64_t kGap = 1ULL << 34;

/// The bits for the bytes from `offset` up to `end`, within the word that holds the first.
uint32_t bits_from(uint64_t offset, uint64_t end) {
  return llvm::maskTrailingOnes<uint32_t>(std::min<uint64_t>(end - offset, 32)) << offset % 32;
}

}  // namespace

const char* name_of(Access access) {
  if (access == Access::Atomic) return "atomic update";
  return access == Access::Read ? "read" : "write";
}

Pages::Pages(uint64_t size) {
  if (size < 1 << 20) {
    data_ = static_cast<std::byte*>(std::memset(operator new(size, kAlignment), 0, size));
    return;
  }
  void* pages =
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();
  // Huge pages would fill an allocation that is only sampled.
  madvise(pages, size, MADV_NOHUGEPAGE);
  data_ = static_cast<std::byte*>(pages);
  mapped_ = size;
}

Pages::~Pages() {
  if (mapped_)
    munmap(data_, mapped_);
  else
    operator delete(data_, kAlignment);
}

Allocation::Allocation(Kind kind, uint64_t address, uint64_t size)
    : kind(kind), address(address), size(size), bytes_(size) {
  if (kind == Kind::Pinned) this->address = reinterpret_cast<uintptr_t>(data());
  if (on_device()) written_ = std::make_unique<Pages>(llvm::divideCeil(size, 32) * sizeof(uint32_t));
}

void Allocation::mark_written(uint64_t offset, uint64_t length) {
  if (length == size) written_.reset();
  if (!written_) return;
  const uint64_t end = offset + length;
  for (; offset < end; offset = (offset | 31) + 1) written()[offset / 32] |= bits_from(offset, end);
}

uint64_t Allocation::first_unwritten(uint64_t offset, uint64_t length) const {
  const uint64_t end = offset + length;
  for (; written_ && offset < end; offset = (offset | 31) + 1)
    if (const uint32_t missing = ~written()[offset / 32] & bits_from(offset, end))
      return offset / 32 * 32 + std::countr_zero(missing);
  return end;
}

uint64_t Memory::reserve(uint64_t size) {
  // No more aligned than the driver promises.
  const uint64_t address = next_ + static_cast<uint64_t>(kAlignment);
  next_ += llvm::alignTo(size, kGap) + kGap;
  return address;
}

Allocation& Memory::add(Allocation::Kind kind, uint64_t address, uint64_t size) {
  auto allocation = std::make_unique<Allocation>(kind, address, size);
  auto& place = allocations[allocation->address];
  place = std::move(allocation);
  return *place;
}

Allocation* Memory::find(uint64_t address) {
  const auto above = allocations.upper_bound(address);
  if (above == allocations.begin()) return nullptr;
  Allocation* below = std::prev(above)->second.get();
  return below->holds(address, 1) ? below : nullptr;
}

Allocation& Memory::at(uint64_t address, uint64_t length, Access access) {
  if (Allocation* found = find(address); found && found->holds(address, length)) return *found;
  for (const auto& [start, near] : allocations)
    if (const uint64_t margin = near->on_device() ? kGap / 2 : 4096;
        address - start + margin < near->size + 2 * margin)
      violate(CUDA_ERROR_ILLEGAL_ADDRESS,
              "out of bounds: {0} of {1} bytes at offset {2} of the {3} bytes at {4:x}", name_of(access),
              length, static_cast<int64_t>(address - start), near->size, start);
  violate(CUDA_ERROR_ILLEGAL_ADDRESS, "{0} of {1} bytes at {2:x}, which is {3}", name_of(access), length,
          address, address >= kFirstAddress && address < next_ ? "released memory" : "not device memory");
}

void report_unwritten(const Allocation& allocation, uint64_t offset) {
  violate(CUDA_ERROR_ILLEGAL_ADDRESS, "read of unwritten memory at offset {0} of the {1} bytes at {2:x}",
          offset, allocation.size, allocation.address);
}

}  // namespace gpu_sim
