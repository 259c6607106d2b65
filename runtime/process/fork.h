#pragma once

#include <mutex>

namespace tvjit {

/// Makes a `fork` on another thread wait until the scope ends, so that no child inherits a held lock or work
/// that is half done. Scopes nest and never wait for one another. No code of the user's may run inside one.
class DelayFork {
 public:
  DelayFork();
  DelayFork(const DelayFork&) = delete;
  DelayFork& operator=(const DelayFork&) = delete;
  ~DelayFork();
};

/// Holds a mutex that a forked child will find unlocked.
class ForkSafeLock {
 public:
  explicit ForkSafeLock(std::mutex& mutex) : lock_(mutex) {}

 private:
  DelayFork delay_;
  std::lock_guard<std::mutex> lock_;
};

/// How many forks lie between the process that loaded tvjit and this one.
int fork_generation();

}  // namespace tvjit
