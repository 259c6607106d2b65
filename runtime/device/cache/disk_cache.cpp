#include "runtime/device/cache/disk_cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include <llvm/ADT/ScopeExit.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/BLAKE3.h>
#include <llvm/Support/Endian.h>
#include <llvm/Support/FileSystem.h>

#include "compiler/support/fail.h"
#include "runtime/process/debug.h"
#include "runtime/process/system.h"

namespace tvjit {
namespace {

namespace fs = std::filesystem;

/// Begins the name of each file, so that pruning leaves alone whatever else the folder holds.
constexpr llvm::StringLiteral prefix = "tvjit-kernel-";
constexpr int64_t block_bytes = 4096;

int64_t space_taken(int64_t bytes) { return (bytes / block_bytes + 1) * block_bytes; }

bool is_private(const struct stat& status) {
  return status.st_uid == geteuid() && !(status.st_mode & (S_IWGRP | S_IWOTH));
}

std::string checksum(const Digest& key, llvm::StringRef code) {
  return llvm::toStringRef(digest_of({llvm::toStringRef(key), code})).str();
}

void report(const fs::path& path, const char* problem) {
  if (debugging("cache")) debug_print("cache", format("{0} {1}", path.string(), problem));
}

fs::path default_folder() {
  if (std::string chosen = environment("TVJIT_CACHE_DIR"); !chosen.empty()) return chosen;
  if (const fs::path base = environment("XDG_CACHE_HOME"); base.is_absolute()) return base / "tvjit";
  if (const fs::path home = environment("HOME"); home.is_absolute()) return home / ".cache" / "tvjit";
  return {};
}

}  // namespace

Digest digest_of(llvm::ArrayRef<llvm::StringRef> parts) {
  llvm::BLAKE3 hash;
  for (const llvm::StringRef part : parts) {
    hash.update(std::to_string(part.size()) + ":");
    hash.update(part);
  }
  return hash.final();
}

DiskCache::DiskCache(const fs::path& folder, int64_t capacity_bytes) : capacity_(capacity_bytes) {
  std::error_code ignored;
  if (capacity_ > 0 && !folder.empty()) folder_ = fs::absolute(folder, ignored);
}

DiskCache DiskCache::from_environment() {
  return {default_folder(), environment_megabytes("TVJIT_CACHE_MB", int64_t{256} << 20)};
}

bool DiskCache::is_usable() const {
  struct stat status{};
  if (stat(folder_.c_str(), &status) != 0) return false;
  if (!is_private(status)) report(folder_, "is not used, since it is not private to this user");
  return is_private(status);
}

std::string DiskCache::path_of(const Digest& key) const {
  return folder_ / (prefix + llvm::toHex(key, /*LowerCase=*/true)).str();
}

std::optional<std::string> DiskCache::read(const Digest& key) const {
  if (!is_usable()) return std::nullopt;
  const std::string path = path_of(key);
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
  if (file < 0) return std::nullopt;
  const auto closer = llvm::make_scope_exit([&] { close(file); });
  struct stat status{};
  if (fstat(file, &status) != 0 || !is_private(status) || status.st_size > capacity_) return std::nullopt;

  std::string entry(status.st_size, '\0');
  const bool whole = ::read(file, entry.data(), entry.size()) == status.st_size;
  const llvm::StringRef code = llvm::StringRef(entry).substr(sizeof(Digest));
  if (!whole || !entry.starts_with(checksum(key, code))) {
    report(path, "is damaged");
    return std::nullopt;
  }
  futimens(file, nullptr);  // Pruning goes by this time.
  return code.str();
}

void DiskCache::write(const Digest& key, llvm::StringRef code) const {
  if (folder_.empty()) return;
  std::ignore = llvm::sys::fs::create_directories(folder_.string(), true, llvm::sys::fs::owner_all);
  if (!is_usable()) return;

  const std::string entry = checksum(key, code) + code.str();
  const std::string path = path_of(key);
  // A draft could be left behind. An entry that is cut short fails its checksum, and is written again.
  unlink(path.c_str());
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
  const bool whole = file >= 0 && ::write(file, entry.data(), entry.size()) == std::ssize(entry);
  if (file < 0 || close(file) != 0 || !whole) {
    if (file >= 0) unlink(path.c_str());
    report(path, "cannot be written");
  }

  // Keys are random, so this lists the folder about once for each 1/32 of the capacity written, however many
  // short-lived processes did the writing.
  const uint64_t draw = llvm::support::endian::read64le(key.data()) % (capacity_ / 32 + 1);
  if (draw < space_taken(std::ssize(entry))) prune();
}

void DiskCache::prune() const {
  struct File {
    fs::file_time_type used;
    int64_t bytes;
    fs::path path;
  };
  std::vector<File> files;
  std::error_code error;
  for (fs::directory_iterator it(folder_, error), end; !error && it != end; it.increment(error)) {
    if (!it->path().filename().string().starts_with(prefix)) continue;
    std::error_code gone;
    const auto bytes = static_cast<int64_t>(it->file_size(gone));
    if (!gone) files.push_back({it->last_write_time(gone), space_taken(bytes), it->path()});
  }
  std::ranges::sort(files, std::greater{}, &File::used);
  int64_t room = capacity_ - capacity_ / 8;  // What is left over takes the writes until the next pruning.
  for (const File& file : files) {
    room -= file.bytes;
    if (room < 0) fs::remove(file.path, error);
  }
}

}  // namespace tvjit
