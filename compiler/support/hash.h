#pragma once

#include <cstdint>

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/StringRef.h>

namespace tvjit {

/// Folds one word into a hash. It is on the path of every expression built, where `llvm::hash_combine` is too
/// slow.
inline uint64_t mix(uint64_t hash, uint64_t word) {
  const unsigned __int128 product =
      static_cast<unsigned __int128>(hash ^ word ^ 0x2545f4914f6cdd1d) * 0x9e3779b97f4a7c15;
  return static_cast<uint64_t>(product >> 64) ^ static_cast<uint64_t>(product) ^ (hash << 1);
}

/// A key made of words, as bytes for an `llvm::StringMap`.
inline llvm::StringRef as_key(llvm::ArrayRef<int64_t> words) {
  return {reinterpret_cast<const char*>(words.data()), words.size() * sizeof(int64_t)};
}

}  // namespace tvjit
