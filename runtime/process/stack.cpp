#include "runtime/process/stack.h"

#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <exception>
#include <memory>
#include <utility>

#include "compiler/support/fail.h"
#include "runtime/process/system.h"
#include "tvjit/binding.h"

namespace tvjit {
namespace {

/// Twice the buffers of the largest host kernel.
constexpr size_t kAmpleBytes = size_t{512} << 10;
constexpr size_t kSpareBytes = size_t{8} << 20;
constexpr size_t kGuardBytes = size_t{64} << 10;

/// The addresses of a stack from which there is ample room below.
struct Room {
  static Room of(const void* stack, size_t bytes) {
    const auto lowest = reinterpret_cast<uintptr_t>(stack);
    return {lowest + kAmpleBytes, lowest + bytes};
  }
  [[nodiscard]] bool has(const void* frame) const {
    return reinterpret_cast<uintptr_t>(frame) >= low && reinterpret_cast<uintptr_t>(frame) < high;
  }

  uintptr_t low = 0, high = 0;
};

Room own_room() {
  pthread_attr_t attributes;
  void* stack = nullptr;
  size_t bytes = 0;
  if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
    pthread_attr_getstack(&attributes, &stack, &bytes);
    pthread_attr_destroy(&attributes);
  }
  return Room::of(stack, bytes);
}

/// A second stack, whose pages take memory only once they are touched.
class Spare {
 public:
  Spare() {
    if (stack_ == MAP_FAILED) fail<MemoryError>("cannot map a stack of {0} bytes", kSpareBytes);
    mprotect(stack_, kGuardBytes, PROT_NONE);
  }
  Spare(const Spare&) = delete;
  Spare& operator=(const Spare&) = delete;
  ~Spare() { munmap(stack_, kSpareBytes); }

  [[nodiscard]] Room room() const { return Room::of(stack_, kSpareBytes); }

  /// Returns what `work` threw, since no exception can cross from one stack to another.
  std::exception_ptr run(llvm::function_ref<void()> work) {
    work_ = work;
    getcontext(&there_);
    there_.uc_stack = {.ss_sp = stack_, .ss_size = kSpareBytes};
    there_.uc_link = &back_;
    makecontext(&there_, enter, 0);
    entering = this;
    swapcontext(&back_, &there_);
    return std::exchange(error_, nullptr);
  }

 private:
  static void enter() {
    Spare& self = *entering;
    self.error_ = error_of(self.work_);
  }

  static inline constinit thread_local Spare* entering = nullptr;

  void* stack_ =
      mmap(nullptr, kSpareBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  ucontext_t there_{}, back_{};
  llvm::function_ref<void()> work_;
  std::exception_ptr error_;
};

constinit thread_local Room room;

[[gnu::noinline]] void run_on_spare(llvm::function_ref<void()> work) {
  // It is taken out while in use, so that a fiber which interrupts the work gets another.
  thread_local std::unique_ptr<Spare> idle;
  std::unique_ptr<Spare> spare = idle ? std::move(idle) : std::make_unique<Spare>();
  const Room outer = std::exchange(room, spare->room());
  const std::exception_ptr error = spare->run(work);
  room = outer;
  idle = std::move(spare);
  if (error) std::rethrow_exception(error);
}

}  // namespace

void run_with_ample_stack(llvm::function_ref<void()> work) {
  if (room.low == 0) room = own_room();
  room.has(__builtin_frame_address(0)) ? work() : run_on_spare(work);
}

void with_ample_stack(const std::function<void()>& work) { run_with_ample_stack(work); }

}  // namespace tvjit
