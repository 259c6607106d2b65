#pragma once

#include <memory>
#include <mutex>

#include <llvm/ADT/StringMap.h>

#include "compiler/support/hash.h"
#include "runtime/process/fork.h"

namespace tvjit {

/// A map from words to shared values, for any thread. When the entries used lately outweigh `capacity`, those
/// that have not been used since the last such time are dropped.
template <class T>
class BoundedCache {
 public:
  explicit BoundedCache(size_t capacity) : capacity_(capacity) {}

  std::shared_ptr<T> find(llvm::ArrayRef<int64_t> key) {
    Entry old;
    {
      const ForkSafeLock lock(mutex_);
      if (const auto found = recent_.find(as_key(key)); found != recent_.end()) return found->second.value;
      old = earlier_.lookup(as_key(key));
    }
    return old.value ? insert(key, old.value, old.weight) : nullptr;
  }

  /// Gives the value that the key then has, which is another thread's if that was first.
  std::shared_ptr<T> insert(llvm::ArrayRef<int64_t> key, const std::shared_ptr<T>& value, size_t weight = 1) {
    llvm::StringMap<Entry> dropped;
    const ForkSafeLock lock(mutex_);
    if (const auto found = recent_.find(as_key(key)); found != recent_.end()) return found->second.value;
    Entry entry = earlier_.lookup(as_key(key));
    if (!entry.value) entry = {value, weight};
    if ((weight_ += entry.weight) > capacity_) {
      dropped = std::exchange(earlier_, std::exchange(recent_, {}));
      weight_ = entry.weight;
    }
    return (recent_[as_key(key)] = std::move(entry)).value;
  }

 private:
  struct Entry {
    std::shared_ptr<T> value;
    size_t weight = 0;
  };

  std::mutex mutex_;
  llvm::StringMap<Entry> recent_, earlier_;
  size_t weight_ = 0;
  size_t capacity_;
};

}  // namespace tvjit
