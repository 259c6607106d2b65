#pragma once

#include <atomic>
#include <mutex>

#include "runtime/process/fork.h"

namespace tvjit {

/// A value that is made at first use and never destroyed, so that it serves during exit too. Unlike a static
/// local, it cannot be left half made by a `fork`. A failure to make it is not remembered.
template <class T>
class Once {
 public:
  template <class Make>
  T& get(const Make& make) {
    T* value = value_.load(std::memory_order_acquire);
    return value ? *value : create(make);
  }

  /// Null before the first use.
  [[nodiscard]] T* peek() const { return value_.load(std::memory_order_acquire); }

 private:
  template <class Make>
  [[gnu::noinline]] T& create(const Make& make) {
    const ForkSafeLock lock(mutex_);
    if (!value_) value_ = new T(make());
    return *value_;
  }

  std::atomic<T*> value_ = nullptr;
  std::mutex mutex_;
};

}  // namespace tvjit
