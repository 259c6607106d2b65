#pragma once

#include <optional>

#include "runtime/device/backend.h"

namespace tvjit {

/// The back end of one GPU. Throws DeviceError if it is not there.
Backend& cuda_backend(int index);
/// The first GPU that is not too old. Makes no context.
std::optional<int> first_usable_gpu();
/// The GPU against which the driver allocated this memory.
int gpu_of_memory(const void* data);

/// Where this thread sends its work for one GPU. Does not touch CUDA.
detail::StreamBinding& stream_binding(int index);
/// Ends a StreamScope, after which its stream may be destroyed.
void restore_stream_binding(int index, const detail::StreamBinding& previous) noexcept;

}  // namespace tvjit
