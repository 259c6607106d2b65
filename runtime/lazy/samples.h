#pragma once

#include <array>

#include <llvm/ADT/DenseMap.h>

#include "runtime/lazy/node.h"

namespace tvjit {

/// Some words of each host array that is lent, by which to notice that other code has overwritten it
/// under a lazy value. A copy would be sure, but not to copy is what a loan is for.
class Samples {
 public:
  /// For a `value` that has just been recorded over `storage`: checks the samples of that, or takes them.
  void watch(const StoragePtr& storage, const Node& value);
  /// Throws ValueError if a sample has changed that a lazy value other than `newest` still has to read.
  void check(const Storage& storage, const Node* newest = nullptr);
  /// For after a write by tvjit, which has seen to the readers.
  void renew(const Storage& storage);

 private:
  static constexpr size_t kCount = 16;
  using Words = std::array<uint64_t, kCount>;
  struct Entry {
    std::weak_ptr<Storage> storage;  ///< Keeps its address from being used again.
    Words words;
  };

  static uintptr_t place_of(const Storage& storage, size_t k);
  static Words read(const Storage& storage);

  llvm::SmallDenseMap<const Storage*, Entry, 2> entries_;
};

}  // namespace tvjit
