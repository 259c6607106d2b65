#pragma once

#include <map>
#include <memory>

#include "runtime/device/cuda/timeline.h"

namespace tvjit::cu {

/// Memory that several buffers may lie over, because they were borrowed or exported.
struct SharedRange {
  /// tvjit's work through any of those buffers.
  Usage& usage();

  uintptr_t end = 0;
  Usage own_usage;
  std::shared_ptr<SharedRange> merged_into;
};

/// The ranges of one GPU, which are disjoint and last as long as a buffer holds them. The lock of `Streams`
/// guards them.
class SharedRanges {
 public:
  /// The range of `[begin, end)`. It takes in all those that the range meets.
  std::shared_ptr<SharedRange> cover(uintptr_t begin, uintptr_t end);

 private:
  std::map<uintptr_t, std::weak_ptr<SharedRange>> by_start_;
  size_t next_sweep_ = 0;
};

}  // namespace tvjit::cu
