#include "runtime/device/cache/kernel_cache.h"

#include <bit>
#include <chrono>

#include "compiler/support/fail.h"
#include "runtime/device/counters.h"
#include "runtime/process/debug.h"
#include "runtime/process/fork.h"

namespace tvjit {
namespace {

void report(const KernelSource& source, const std::string& event) {
  if (debugging("cache")) debug_print("cache", format("{0}: {1}", source.name, event));
}

}  // namespace

KernelCache::KernelCache(KernelBuilder builder, DiskCache disk, size_t capacity)
    : builder_(std::move(builder)), disk_(std::move(disk)), entries_(capacity) {}

KernelPtr KernelCache::get(const KernelSource& source) {
  const Digest key = digest_of({TVJIT_VERSION, builder_.identity, source.name, source.text});
  const auto entry = entries_.insert(std::bit_cast<std::array<int64_t, 4>>(key), std::make_shared<Entry>());
  // A child would wait for ever on a build that was under way, and on any lock that the compiler held.
  const ForkSafeLock lock(entry->mutex);
  if (entry->kernel)
    report(source, "found in memory");
  else
    entry->kernel = build(key, source);
  return entry->kernel;
}

KernelPtr KernelCache::build(const Digest& key, const KernelSource& source) const {
  if (const std::optional<std::string> code = disk_.read(key)) {
    try {
      KernelPtr kernel = builder_.load(source, *code);
      ++counters.disk_hits;
      report(source, "read from disk");
      return kernel;
    } catch (const Error& error) {
      report(source, format("the code on disk does not load: {0}", error.what()));
    }
  }
  const auto start = std::chrono::steady_clock::now();
  const std::string code = builder_.compile(source);
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
  ++counters.compiles;
  report(source, format("compiled in {0:f1} ms", time.count()));
  KernelPtr kernel = builder_.load(source, code);
  disk_.write(key, code);
  return kernel;
}

}  // namespace tvjit
