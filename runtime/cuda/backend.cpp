#include "runtime/cuda/backend.h"

#include "compiler/support/fail.h"

namespace tvjit {

int cuda_device_count() { return 0; }

Backend& cuda_backend(int index) { fail<DeviceError>("cuda:{0}: this build has no CUDA back end", index); }

}  // namespace tvjit
