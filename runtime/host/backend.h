#pragma once

#include "runtime/backend.h"

namespace tvjit {

/// The back end of the CPU. It loads LLVM only when it is asked for its target or for a kernel.
Backend& host_backend();

}  // namespace tvjit
