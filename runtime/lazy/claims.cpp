#include "runtime/lazy/claims.h"

#include <bit>

#include "runtime/lazy/call.h"

namespace tvjit {

Span Span::of(const Node& node) {
  const Storage& storage = *node.located_storage();
  const auto [begin, end] = bytes_of(node);
  const uintptr_t space = storage.is_placeholder     ? reinterpret_cast<uintptr_t>(&storage)
                          : storage.device.is_cuda() ? storage.device.index + 1
                                                     : 0;
  return {space, static_cast<int>(std::bit_width(end - begin)), begin, end};
}

void Claims::remove(Claim& claim) {
  if (std::exchange(claim.serial, 0) == 0) return;
  if (claim.sorted_) {
    sorted_.erase(*std::exchange(claim.sorted_, std::nullopt));
  } else {
    Claim* last = unsorted_.back();
    unsorted_[last->position_ = claim.position_] = last;
    unsorted_.pop_back();
  }
}

llvm::SmallVector<Claim*, 4> Claims::meeting(const Span& span) {
  for (; !unsorted_.empty(); unsorted_.pop_back())
    unsorted_.back()->sorted_ = sorted_.emplace(Span::of(*unsorted_.back()->input), unsorted_.back());

  llvm::SmallVector<Claim*, 4> found;
  if (span.begin == span.end) return found;
  auto next = sorted_.lower_bound({span.space, 1});
  while (next != sorted_.end() && next->first.space == span.space) {
    const Span& other = next->first;
    const uintptr_t earliest = span.begin - std::min(span.begin, uintptr_t{1} << other.length_bits);
    if (other.begin < earliest)
      next = sorted_.lower_bound({span.space, other.length_bits, earliest});
    else if (other.begin >= span.end)
      next = sorted_.lower_bound({span.space, other.length_bits + 1});
    else if (other.end <= span.begin)
      next = sorted_.upper_bound(other);
    else
      found.push_back(next++->second);
  }
  return found;
}

}  // namespace tvjit
