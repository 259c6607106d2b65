#pragma once

#include "runtime/device/backend.h"

namespace tvjit {

/// The back end of the CPU. It loads LLVM only when it is asked for its target or for a kernel.
Backend& host_backend();

/// These use all threads where that pays. The two ranges lie apart.
void copy_on_host(std::byte* to, const std::byte* from, size_t bytes);
bool are_equal_on_host(const std::byte* a, const std::byte* b, size_t bytes);

}  // namespace tvjit
