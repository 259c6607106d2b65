#pragma once

#include <functional>
#include <future>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "runtime/device/backend.h"
#include "runtime/device/cache/disk_cache.h"

namespace tvjit {

using KernelPtr = std::shared_ptr<LoadedKernel>;

/// How a back end turns text into a kernel.
struct KernelBuilder {
  /// All that decides the code, apart from the source: the compiler's version, its options and the target.
  std::string identity;
  std::function<std::string(const KernelSource&)> compile;
  std::function<KernelPtr(const KernelSource&, const std::string& code)> load;
};

/// The kernels that one device used last, in front of the disk cache and the compiler.
class KernelCache {
 public:
  explicit KernelCache(KernelBuilder builder, DiskCache disk = DiskCache::from_environment(),
                       size_t capacity = 1024);

  /// Threads that ask for the same source share one build, and its failure, which is not remembered. Builds
  /// of different sources run side by side.
  KernelPtr get(const KernelSource& source);

 private:
  struct Entry {
    std::shared_future<KernelPtr> kernel;
    /// Its place in `recent_`. An entry that is being built has none, and so cannot be evicted.
    std::optional<std::list<Digest>::iterator> place;
  };

  std::optional<std::shared_future<KernelPtr>> find_or_claim(const Digest& key,
                                                             std::promise<KernelPtr>& promise);
  KernelPtr build(const Digest& key, const KernelSource& source) const;
  void keep(const Digest& key);

  const KernelBuilder builder_;
  const DiskCache disk_;
  const size_t capacity_;
  std::mutex mutex_;
  std::map<Digest, Entry> entries_;
  std::list<Digest> recent_;  ///< The most recently used comes first.
};

}  // namespace tvjit
