#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "runtime/process/fork.h"

namespace tvjit {

/// Something that the user may supply, and replace while other threads use it. Costs one load while it is
/// unset.
template <class T>
class Hook {
 public:
  [[nodiscard]] std::shared_ptr<T> get() const {
    if (!is_set_.load(std::memory_order_relaxed)) return nullptr;
    const ForkSafeLock lock(mutex_);
    return value_;
  }

  void set(std::shared_ptr<T> value) {
    const ForkSafeLock lock(mutex_);
    value_.swap(value);  // The old one dies outside the lock.
    is_set_.store(value_ != nullptr, std::memory_order_relaxed);
  }

 private:
  std::atomic<bool> is_set_ = false;
  mutable std::mutex mutex_;
  std::shared_ptr<T> value_;
};

}  // namespace tvjit
