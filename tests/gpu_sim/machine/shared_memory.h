#pragma once

#include <vector>

#include "machine/memory.h"
#include "machine/warp.h"

namespace gpu_sim {

/// A block's shared memory. It remembers who last wrote and read each byte, and when, to find races.
class SharedMemory {
 public:
  explicit SharedMemory(uint32_t size) : bytes_(size), size_(size), writes_(size), reads_(size) {}

  [[nodiscard]] std::byte* data() const { return bytes_.data(); }
  [[nodiscard]] uint32_t size() const { return size_; }

  void start_block();
  void synchronize_block();
  void synchronize_warp(int warp);
  /// Records the accesses of some lanes of a warp, which must be in bounds.
  void record(int warp, Mask mask, Access access, int bytes, const Lanes<uint64_t>& offsets);

 private:
  /// From the top: a time, three flags, and a thread.
  using Stamp = uint32_t;

  template <int kBytes>
  void record(int warp, Mask mask, Access access, const Lanes<uint64_t>& offsets);
  void record_byte(uint32_t thread, Access access, uint64_t offset);
  [[nodiscard]] bool is_ordered(Stamp earlier, uint32_t thread) const;
  [[nodiscard]] Stamp joined(Stamp earlier, uint32_t thread) const;

  Pages bytes_;
  uint32_t size_;
  std::vector<Stamp> writes_;
  std::vector<Stamp> reads_;
  Stamp now_ = 0;
  Stamp block_started_ = 0;
  Stamp block_synchronized_ = 0;
  std::array<Stamp, 32> warp_synchronized_{};
};

}  // namespace gpu_sim
