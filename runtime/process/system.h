#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <optional>
#include <string>

#include <llvm/ADT/STLFunctionalExtras.h>

/// What the runtime asks of the process that it lives in.
namespace tvjit {

/// An environment variable, or "" if it is unset.
std::string environment(const char* name);
/// Throws ValueError if the variable is set to anything but a whole number in `[least, most]`.
std::optional<int64_t> environment_number(const char* name, int64_t least, int64_t most);
/// The bytes of a variable that counts megabytes.
int64_t environment_megabytes(const char* name, int64_t default_bytes);

/// The folder of the shared library or program that holds this code.
std::string library_folder();

/// Runs `work`, and returns what it threw, if anything.
inline std::exception_ptr error_of(llvm::function_ref<void()> work) {
  try {
    work();
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }
}

/// Runs `work` on a thread with the deep stack that compilers need, waits for it, and throws what it threw.
void run_on_large_stack(llvm::function_ref<void()> work);

/// Starts `work` on such a thread, and does not wait. It must not throw.
void start_on_large_stack(std::function<void()> work);

/// Starts a thread that takes no signals and is never joined. Returns whether the system allowed it.
bool start_daemon(void* (*run)(void*), void* argument);

}  // namespace tvjit
