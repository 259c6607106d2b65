#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include <llvm/ADT/SmallVector.h>

namespace tvjit {

struct Claim;
struct Node;

/// The bytes `[begin, end)` of one device or placeholder. Spans sort by their lengths' powers of two, and
/// then by where they begin, so that a search knows how far back one can start that still reaches an address.
struct Span {
  /// The bytes that hold the elements of a located node.
  static Span of(const Node& node);
  auto operator<=>(const Span&) const = default;

  uintptr_t space = 0;
  int length_bits = 0;
  uintptr_t begin = 0, end = 0;
};

/// Says that lazy work still needs the memory of a node as it is now. Whoever changes that must act first.
struct Claim {
  Node* user = nullptr;
  /// The node whose memory `user` reads, or `user` itself if its snapshot shows another's memory.
  Node* input = nullptr;
  /// Never the same for two claims, and 0 while there is none.
  uint64_t serial = 0;

 private:
  friend class Claims;

  size_t position_ = 0;
  std::optional<std::multimap<Span, Claim*>::iterator> sorted_;
};

/// All claims, by address, so that a write looks only at those that it meets. Most end before any write
/// comes, so they are sorted only then.
class Claims {
 public:
  void add(Claim& claim) {
    claim.serial = ++last_serial_;
    claim.position_ = unsorted_.size();
    unsorted_.push_back(&claim);
  }
  /// Does nothing for one that was not added.
  void remove(Claim& claim);

  [[nodiscard]] bool empty() const { return unsorted_.empty() && sorted_.empty(); }
  [[nodiscard]] llvm::SmallVector<Claim*, 4> meeting(const Span& span);

 private:
  std::vector<Claim*> unsorted_;
  std::multimap<Span, Claim*> sorted_;
  uint64_t last_serial_ = 0;
};

}  // namespace tvjit
