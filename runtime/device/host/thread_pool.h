#pragma once

#include <cstdint>

#include <llvm/ADT/STLFunctionalExtras.h>

namespace tvjit {

/// Handles the items `[first, last)`. Does not throw.
using RangeTask = llvm::function_ref<void(int64_t first, int64_t last)>;

/// Runs `task` over ranges that cover `[0, count)` once, on at most `threads` threads, of which the caller is
/// one. The others are tvjit's own, started at first need, unless `set_parallel_for` has supplied some.
///
/// The pool is written here because pthreadpool does not survive `fork`, wakes all its threads for any job,
/// and makes a second caller wait.
void run_in_parallel(int64_t count, int threads, RangeTask task);

}  // namespace tvjit
