#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include "runtime/device/backend.h"
#include "runtime/device/cache/bounded_cache.h"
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

  /// Threads that ask for the same source share one build. A failure is not remembered. Builds of
  /// different sources run side by side.
  KernelPtr get(const KernelSource& source);

 private:
  struct Entry {
    std::mutex mutex;  ///< Held for the whole of a build.
    KernelPtr kernel;
  };

  KernelPtr build(const Digest& key, const KernelSource& source) const;

  const KernelBuilder builder_;
  const DiskCache disk_;
  BoundedCache<Entry> entries_;
};

}  // namespace tvjit
