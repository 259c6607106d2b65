#pragma once

#include "runtime/backend.h"

namespace tvjit {

inline constexpr int most_cuda_devices = 64;

/// The back end of one GPU. Throws DeviceError if it is not there.
Backend& cuda_backend(int index);

}  // namespace tvjit
