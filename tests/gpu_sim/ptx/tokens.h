#pragma once

#include <cstdint>
#include <vector>

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/StringRef.h>

namespace gpu_sim {

/// Splits PTX into words, numbers and punctuation, without its comments and line information.
/// A dot starts a new word, so `ld.global.u32` is three.
std::vector<llvm::StringRef> tokenize(llvm::StringRef text);

/// The bits of an integer, or of a float written as `0f...` or `0d...`.
uint64_t bits_of(llvm::StringRef number);

/// A place in a run of tokens.
class Tokens {
 public:
  Tokens() = default;
  explicit Tokens(llvm::ArrayRef<llvm::StringRef> tokens) : rest_(tokens) {}

  [[nodiscard]] bool empty() const { return rest_.empty(); }
  [[nodiscard]] llvm::StringRef peek(size_t ahead = 0) const {
    return ahead < rest_.size() ? rest_[ahead] : "";
  }
  llvm::StringRef next();
  bool accept(llvm::StringRef token);
  void expect(llvm::StringRef token);
  /// Takes a number with an optional minus sign.
  uint64_t number();
  /// Takes everything up to the `close` that matches an `open` just taken, and returns what lay between.
  Tokens enclosed(llvm::StringRef open, llvm::StringRef close);

 private:
  llvm::ArrayRef<llvm::StringRef> rest_;
};

}  // namespace gpu_sim
