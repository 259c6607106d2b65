#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>

namespace tvjit {

/// Runs `work` on this thread, with room on the stack for a host kernel's buffers or for the compiler's
/// passes over a small graph. Where the thread's own stack has less, it moves to a spare one.
void run_with_ample_stack(llvm::function_ref<void()> work);

}  // namespace tvjit
