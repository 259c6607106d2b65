#include "runtime/device/cache/kernel_cache.h"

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
    : builder_(std::move(builder)), disk_(std::move(disk)), capacity_(capacity) {}

KernelPtr KernelCache::get(const KernelSource& source) {
  const Digest key = digest_of({TVJIT_VERSION, builder_.identity, source.name, source.text});
  // A child would wait for ever on a build that was under way, and on any lock that the compiler held.
  const DelayFork delay;
  std::promise<KernelPtr> promise;
  if (const auto known = find_or_claim(key, promise)) {
    report(source, "found in memory");
    return known->get();
  }
  try {
    KernelPtr kernel = build(key, source);
    keep(key);
    promise.set_value(kernel);
    return kernel;
  } catch (...) {
    const std::lock_guard lock(mutex_);
    entries_.erase(key);
    promise.set_exception(std::current_exception());
    throw;
  }
}

std::optional<std::shared_future<KernelPtr>> KernelCache::find_or_claim(const Digest& key,
                                                                        std::promise<KernelPtr>& promise) {
  const std::lock_guard lock(mutex_);
  const auto [position, is_new] = entries_.try_emplace(key, Entry{promise.get_future(), std::nullopt});
  if (is_new) return std::nullopt;
  const Entry& entry = position->second;
  if (entry.place) recent_.splice(recent_.begin(), recent_, *entry.place);
  return entry.kernel;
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

void KernelCache::keep(const Digest& key) {
  decltype(entries_)::node_type evicted;  // Unloaded outside the lock.
  const std::lock_guard lock(mutex_);
  entries_[key].place = recent_.insert(recent_.begin(), key);
  if (recent_.size() <= capacity_) return;
  evicted = entries_.extract(recent_.back());
  recent_.pop_back();
}

}  // namespace tvjit
