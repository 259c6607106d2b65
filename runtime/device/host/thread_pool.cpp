#include "runtime/device/host/thread_pool.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <chrono>

#include <llvm/ADT/SmallVector.h>

#include "runtime/process/hook.h"
#include "runtime/process/system.h"
#include "tvjit/device.h"

namespace tvjit {
namespace {

/// Enough pieces that a slow thread holds nobody up for long, and few enough that each is a long run of
/// memory.
constexpr int64_t chunks_per_thread = 16;

/// `[0, count)` in nearly equal chunks.
struct Chunks {
  Chunks(int64_t count, int threads, RangeTask task)
      : size(std::min(count, threads * chunks_per_thread)), count_(count), task_(task) {}
  void run(int64_t chunk) const { task_(start(chunk), start(chunk + 1)); }

  const int64_t size;

 private:
  [[nodiscard]] int64_t start(int64_t chunk) const {
    return count_ / size * chunk + std::min(chunk, count_ % size);
  }

  int64_t count_;
  RangeTask task_;
};

/// Each thread walks a contiguous share of the chunks, then helps with the shares of the others.
class Job {
 public:
  Job(const Chunks& chunks, int64_t first, int threads) : chunks_(chunks), shares_(threads) {
    const int64_t left = chunks.size - first;
    for (int i = 0; i < threads; ++i)
      shares_[i] = {first + left * i / threads, first + left * (i + 1) / threads};
    fegetenv(&rounding_);
  }

  void work(size_t seat) {
    if (seat != 0) fesetenv(&rounding_);  // A result must not depend on the thread that made it.
    for (size_t i = 0; i < shares_.size(); ++i) {
      Share& share = shares_[(seat + i) % shares_.size()];
      const std::atomic_ref next(share.next);
      for (int64_t chunk = next++; chunk < share.end; chunk = next++) chunks_.run(chunk);
    }
  }

 private:
  struct alignas(64) Share {
    int64_t next = 0;
    int64_t end = 0;
  };

  const Chunks& chunks_;
  llvm::SmallVector<Share, 16> shares_;
  fenv_t rounding_{};
};

/// A number that threads wait on. They spin first, since waking a sleeper takes longer than many kernels do.
class Signal {
 public:
  std::atomic<int> value = 0;

  void wait_while(int old) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(100);
    while (value == old && std::chrono::steady_clock::now() < deadline) relax();
    if (value != old) return;
    ++sleepers_;
    while (value == old) syscall(SYS_futex, &value, FUTEX_WAIT_PRIVATE, old, nullptr);
    --sleepers_;
  }

  void wake(int threads) {
    if (sleepers_ > 0) syscall(SYS_futex, &value, FUTEX_WAKE_PRIVATE, threads);
  }

 private:
  static void relax() {
#ifdef __x86_64__
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
  }

  std::atomic<int> sleepers_ = 0;
};

/// Workers that serve one caller at a time. The caller never waits for a worker that has not begun.
class Pool {
 public:
  /// Runs the chunks from `first` on, unless another caller has the workers.
  bool try_run(const Chunks& chunks, int64_t first, int threads) {
    Job job(chunks, first, threads);
    if (taken_.exchange(true)) return false;
    while (workers_ < threads - 1 && start_daemon(serve, this)) ++workers_;
    job_ = &job;
    finished_.value = 0;
    seats_.value = threads - 1;
    seats_.wake(threads - 1);
    job.work(0);
    const int helpers = threads - 1 - seats_.value.exchange(0);
    for (int done = finished_.value; done < helpers; done = finished_.value) finished_.wait_while(done);
    taken_ = false;
    return true;
  }

 private:
  [[noreturn]] static void* serve(void* argument) {
    pthread_setname_np(pthread_self(), "tvjit");
    auto& pool = *static_cast<Pool*>(argument);
    for (;;) {
      pool.seats_.wait_while(0);
      int seat = pool.seats_.value;
      if (seat == 0 || !pool.seats_.value.compare_exchange_weak(seat, seat - 1)) continue;
      pool.job_->work(seat);
      ++pool.finished_.value;
      pool.finished_.wake(1);
    }
  }

  std::atomic<bool> taken_ = false;
  int workers_ = 0;
  Job* job_ = nullptr;
  alignas(64) Signal seats_;  ///< How many more workers may join the job.
  alignas(64) Signal finished_;
};

constinit Pool pool;

// A child has none of its parent's workers.
[[maybe_unused]] const int registered = pthread_atfork(nullptr, nullptr, [] { new (&pool) Pool; });

Hook<ParallelFor>& supplied_loop() {
  static auto& hook = *new Hook<ParallelFor>;
  return hook;
}

}  // namespace

void set_parallel_for(ParallelFor parallel_for) {
  supplied_loop().set(parallel_for ? std::make_shared<ParallelFor>(std::move(parallel_for)) : nullptr);
}

void run_in_parallel(int64_t count, int threads, RangeTask task) {
  const Chunks chunks(count, threads, task);
  if (const auto loop = supplied_loop().get()) {
    (*loop)(chunks.size, [&](int64_t chunk) { chunks.run(chunk); });
    return;
  }
  // While the workers serve somebody else, the caller gets on with it alone.
  for (int64_t first = 0; first < chunks.size; ++first) {
    const auto useful = static_cast<int>(std::min<int64_t>(threads, chunks.size - first));
    if (useful > 1 && pool.try_run(chunks, first, useful)) return;
    chunks.run(first);
  }
}

}  // namespace tvjit
