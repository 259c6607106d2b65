#include "runtime/device/cuda/shared_ranges.h"

namespace tvjit::cu {

Usage& SharedRange::usage() {
  SharedRange* last = this;
  while (last->merged_into) last = last->merged_into.get();
  return last->own_usage;
}

std::shared_ptr<SharedRange> SharedRanges::cover(uintptr_t begin, uintptr_t end) {
  if (by_start_.size() > next_sweep_) {
    std::erase_if(by_start_, [](const auto& entry) { return entry.second.expired(); });
    next_sweep_ = 2 * by_start_.size() + 64;
  }
  std::shared_ptr<SharedRange> whole;
  auto after = by_start_.lower_bound(end);
  while (after != by_start_.begin()) {
    const auto last = std::prev(after);
    if (const std::shared_ptr<SharedRange> part = last->second.lock()) {
      if (part->end <= begin) break;
      begin = std::min(begin, last->first);
      end = std::max(end, part->end);
      if (whole) {
        whole->own_usage.absorb(std::exchange(part->own_usage, {}));
        part->merged_into = whole;
      } else {
        whole = part;
      }
    }
    by_start_.erase(last);
  }
  if (!whole) whole = std::make_shared<SharedRange>();
  whole->end = end;
  by_start_.emplace_hint(after, begin, whole);
  return whole;
}

}  // namespace tvjit::cu
