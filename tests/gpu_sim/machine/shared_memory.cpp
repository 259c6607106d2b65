#include "machine/shared_memory.h"

#include <algorithm>

#include "violation.h"

namespace gpu_sim {
namespace {

constexpr uint32_t kLaneBits = kLanes - 1;
constexpr uint32_t kThreadBits = 1023;
constexpr uint32_t kWarpBits = kThreadBits & ~kLaneBits;
constexpr uint32_t kSeveralLanes = 1 << 10;
constexpr uint32_t kSeveralWarps = 1 << 11;
constexpr uint32_t kAtomic = 1 << 12;
constexpr uint32_t kTick = 1 << 13;

[[noreturn]] void report_race(uint32_t thread, Access access, uint64_t offset, uint32_t earlier,
                              const char* what) {
  const bool several = earlier & (kSeveralLanes | kSeveralWarps);
  violate(CUDA_ERROR_LAUNCH_FAILED,
          "race in shared memory at offset {0}: thread {1}'s {2} follows {3} by {4} with no barrier", offset,
          thread, name_of(access), what,
          several ? "several threads" : "thread " + std::to_string(earlier & kThreadBits));
}

}  // namespace

void SharedMemory::start_block() {
  synchronize_block();
  block_started_ = now_;
}

void SharedMemory::synchronize_block() {
  if (now_ > UINT32_MAX / 2) {
    // Time starts again. All that matters of the past is what this block has written.
    for (Stamp& write : writes_) write = write >= block_started_ ? kTick : 0;
    std::ranges::fill(reads_, 0);
    warp_synchronized_.fill(0);
    now_ = block_started_ = kTick;
  }
  block_synchronized_ = now_ += kTick;
}

void SharedMemory::synchronize_warp(int warp) {
  if (now_ > UINT32_MAX - 2 * kTick)
    violate(CUDA_ERROR_NOT_SUPPORTED, "too many warp barriers between two block barriers to simulate");
  warp_synchronized_[warp] = now_ += kTick;
}

bool SharedMemory::is_ordered(Stamp earlier, uint32_t thread) const {
  if (earlier < block_synchronized_) return true;
  if ((earlier ^ thread) & (kWarpBits | kSeveralWarps)) return false;
  return earlier < warp_synchronized_[thread / kLanes] || !((earlier ^ thread) & (kLaneBits | kSeveralLanes));
}

/// The stamp that stands for both an earlier access and one made now.
SharedMemory::Stamp SharedMemory::joined(Stamp earlier, uint32_t thread) const {
  if (is_ordered(earlier, thread)) return now_ | thread;
  return now_ | thread | ((earlier ^ thread) & (kWarpBits | kSeveralWarps) ? kSeveralWarps : kSeveralLanes);
}

void SharedMemory::record_byte(uint32_t thread, Access access, uint64_t offset) {
  Stamp& write = writes_[offset];
  Stamp& read = reads_[offset];
  if (access != Access::Write && write < block_started_)
    violate(CUDA_ERROR_ILLEGAL_ADDRESS, "thread {0} reads unwritten shared memory at offset {1}", thread,
            offset);
  if (!is_ordered(write, thread) && !(access == Access::Atomic && write & kAtomic))
    report_race(thread, access, offset, write, "a write");
  if (access == Access::Read) {
    read = joined(read, thread);
    return;
  }
  if (!is_ordered(read, thread)) report_race(thread, access, offset, read, "a read");
  write = joined(write, thread) | (access == Access::Atomic ? kAtomic : 0);
}

template <int kBytes>
void SharedMemory::record(int warp, Mask mask, Access access, const Lanes<uint64_t>& offsets) {
  const Stamp earliest = access == Access::Read ? block_started_ : 0;
  const Stamp span = access == Access::Atomic ? 0 : block_synchronized_ - earliest;
  const Stamp synchronized = block_synchronized_;
  const Stamp now = now_;
  const Stamp* writes = writes_.data();
  const Stamp* reads = reads_.data();
  Stamp* stamps = access == Access::Read ? reads_.data() : writes_.data();
  for_each_lane(mask, [&](int lane) {
    const uint32_t thread = warp * kLanes + lane;
    const uint64_t offset = offsets[lane];
    // Mostly, nothing has touched these bytes since the last barrier.
    uint32_t touched = 0;
    for (int i = 0; i < kBytes; ++i)
      touched |= (writes[offset + i] - earliest >= span) | (reads[offset + i] >= synchronized);
    if (touched)
      for (int i = 0; i < kBytes; ++i) record_byte(thread, access, offset + i);
    else
      std::fill_n(stamps + offset, kBytes, now | thread);
  });
}

void SharedMemory::record(int warp, Mask mask, Access access, int bytes, const Lanes<uint64_t>& offsets) {
  switch (bytes) {
    case 1: return record<1>(warp, mask, access, offsets);
    case 2: return record<2>(warp, mask, access, offsets);
    case 4: return record<4>(warp, mask, access, offsets);
    case 8: return record<8>(warp, mask, access, offsets);
    case 16: return record<16>(warp, mask, access, offsets);
    default: violate(CUDA_ERROR_ILLEGAL_INSTRUCTION, "shared memory has no accesses of {0} bytes", bytes);
  }
}

}  // namespace gpu_sim
