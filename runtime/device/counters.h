#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace tvjit {

/// What `stats()` reports.
struct Counters {
  std::atomic<int64_t> compiles, disk_hits, launches, allocations, live_bytes;

  void allocated(size_t bytes) {
    ++allocations;
    live_bytes += static_cast<int64_t>(bytes);
  }
  void released(size_t bytes) { live_bytes -= static_cast<int64_t>(bytes); }
};

inline constinit Counters counters{};

}  // namespace tvjit
