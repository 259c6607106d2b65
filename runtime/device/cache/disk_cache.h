#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/StringRef.h>

namespace tvjit {

using Digest = std::array<uint8_t, 32>;

/// A cryptographic hash of a list of texts.
Digest digest_of(llvm::ArrayRef<llvm::StringRef> parts);

/// Compiled code in a folder that any number of processes share. Whatever goes wrong is a miss.
///
/// An entry is a checksum of its key and code, then the code. It appears whole, by a rename. Since it will be
/// run, it counts only if it and its folder belong to this user and nobody else can write to them.
class DiskCache {
 public:
  /// An empty path or a capacity of zero keeps nothing.
  DiskCache(const std::filesystem::path& folder, int64_t capacity_bytes);
  /// The cache that the environment asks for.
  static DiskCache from_environment();

  [[nodiscard]] std::optional<std::string> read(const Digest& key) const;
  /// Now and then also removes the entries used longest ago, which keeps the folder near its capacity.
  void write(const Digest& key, llvm::StringRef code) const;

 private:
  [[nodiscard]] bool is_usable() const;
  [[nodiscard]] std::string path_of(const Digest& key) const;
  void prune() const;

  std::filesystem::path folder_;
  int64_t capacity_;
};

}  // namespace tvjit
