#pragma once

#include <map>
#include <memory>

#include "runtime/cuda/timeline.h"

namespace tvjit::cu {

/// Memory that several buffers may lie over, because they were borrowed or exported.
struct Region {
  /// tvjit's work through any of those buffers.
  Usage& usage();

  uintptr_t end = 0;
  Usage own_usage;
  std::shared_ptr<Region> merged_into;
};

/// The regions of one GPU, which are disjoint and last as long as a buffer holds them. The lock of `Streams`
/// guards them.
class Regions {
 public:
  /// The region of `[begin, end)`. It takes in all those that the range meets.
  std::shared_ptr<Region> cover(uintptr_t begin, uintptr_t end);

 private:
  std::map<uintptr_t, std::weak_ptr<Region>> by_start_;
  size_t next_sweep_ = 0;
};

}  // namespace tvjit::cu
