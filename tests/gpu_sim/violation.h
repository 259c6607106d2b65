#pragma once

#include <cuda.h>

#include <stdexcept>
#include <string>

#include <llvm/Support/FormatVariadic.h>

namespace gpu_sim {

/// A broken rule, or something that is not simulated. The driver call prints it and returns `code`.
struct Violation : std::runtime_error {
  Violation(CUresult code, const std::string& message) : std::runtime_error(message), code(code) {}
  CUresult code;
};

/// Throws a `Violation`, filling the places of `pattern` as `llvm::formatv` does.
template <class... Values>
[[noreturn, gnu::cold, gnu::noinline]] void violate(CUresult code, const char* pattern, Values... values) {
  throw Violation(code, llvm::formatv(pattern, values...).str());
}

}  // namespace gpu_sim
