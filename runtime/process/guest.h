#pragma once

#include <chrono>
#include <functional>

#include <llvm/ADT/STLFunctionalExtras.h>

#include "tvjit/device.h"

/// tvjit as the guest of an interpreter. Without one, work simply runs. See `Interpreter` in
/// "tvjit/binding.h".
namespace tvjit {

/// How often long work asks for an interrupt. That may mean a wait of 5 ms for the interpreter.
inline constexpr std::chrono::milliseconds kPollInterval(100);

void run_long(llvm::function_ref<void()> work);
/// A StreamScope comes first.
void run_on_stream(Device device, llvm::function_ref<void()> work);
/// Throws if the user wants to stop, or if nobody waits for this thread any more.
void check_interrupt();
[[nodiscard]] bool can_be_interrupted();

/// Runs `work` on a thread with a deep stack, waits for it, and throws what it threw. An interrupt ends the
/// wait, and the work goes on alone until its next `check_interrupt`, so it must own all that it uses.
void run_abandonable(std::function<void()> work);

/// Makes `stop_compiling` wait until the scope ends. After that call, it throws. Scopes do not nest.
class Compiling {
 public:
  Compiling();
  Compiling(const Compiling&) = delete;
  Compiling& operator=(const Compiling&) = delete;
  ~Compiling();
};

}  // namespace tvjit
