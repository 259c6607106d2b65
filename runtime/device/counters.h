#pragma once

#include <atomic>
#include <cstdint>

namespace tvjit {

/// What `stats()` reports.
struct Counters {
  std::atomic<int64_t> compiles, disk_hits, launches, allocations, live_bytes;
};

inline constinit Counters counters{};

}  // namespace tvjit
