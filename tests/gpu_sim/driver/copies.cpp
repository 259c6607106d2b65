// Copies and fills.
#include <cstring>

#include "driver/state.h"

namespace gpu_sim {
namespace {

uint64_t address_of(const void* host) { return reinterpret_cast<uintptr_t>(host); }

bool is_pageable(uint64_t address) {
  return address < Memory::kFirstAddress && !state().memory.find(address);
}

/// Checks and records one side of a copy, and gives its bytes.
std::byte* touch(const Stream& stream, uint64_t address, uint64_t size, Access access) {
  if (is_pageable(address)) return std::bit_cast<std::byte*>(address);
  Allocation& allocation = state().memory.at(address, size, access);
  const uint64_t offset = address - allocation.address;
  use(stream, allocation, {access, offset, offset + size});
  if (access == Access::Write) {
    allocation.mark_written(offset, size);
  } else if (state().settings.sample_blocks == 0) {
    if (const uint64_t first = allocation.first_unwritten(offset, size); first < offset + size)
      report_unwritten(allocation, first);
  }
  return allocation.data() + offset;
}

/// Which ends of a copy the call says are on the device.
enum Ends : uint8_t { kEither = 0, kTo = 1, kFrom = 2, kBoth = 3 };

void copy(Stream& stream, uint64_t to, uint64_t from, uint64_t size, Ends on_device) {
  current_context();
  if (size == 0) return;
  if ((on_device & kTo && is_pageable(to)) || (on_device & kFrom && is_pageable(from)))
    violate(CUDA_ERROR_INVALID_VALUE, "the copy from {0:x} to {1:x} takes host memory for device memory",
            from, to);
  if (to < from + size && from < to + size) violate(CUDA_ERROR_INVALID_VALUE, "the copy overlaps itself");
  enqueue(stream, [=](Stream& on) {
    const std::byte* source = touch(on, from, size, Access::Read);
    std::memcpy(touch(on, to, size, Access::Write), source, size);
  });
}

CUresult copy_async(const char* name, uint64_t to, uint64_t from, uint64_t size, Ends on_device,
                    CUstream stream) {
  return call(name, [&] { copy(stream_of(stream), to, from, size, on_device); });
}

/// Even so, a copy to the device may still be running on return, unless it is from pinned memory.
CUresult copy_now(const char* name, uint64_t to, uint64_t from, uint64_t size, Ends on_device) {
  return call(name, [&] {
    Stream& stream = legacy_stream();
    copy(stream, to, from, size, on_device);
    if (to < Memory::kFirstAddress || (from < Memory::kFirstAddress && !is_pageable(from)))
      state().finished.join(stream.clock);
  });
}

template <class T>
CUresult fill(const char* name, uint64_t address, T value, size_t count, CUstream stream) {
  return call(name, [&] {
    current_context();
    if (count == 0) return;
    if (is_pageable(address) || address % sizeof(T))
      violate(CUDA_ERROR_INVALID_VALUE, "{0:x} is misaligned, or not device memory", address);
    enqueue(stream_of(stream), [=](Stream& on) {
      std::fill_n(reinterpret_cast<T*>(touch(on, address, count * sizeof(T), Access::Write)), count, value);
    });
  });
}

}  // namespace

extern "C" {

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t size) {
  return copy_now(__func__, to, from, size, kEither);
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t size) {
  return copy_now(__func__, to, address_of(from), size, kTo);
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t size) {
  return copy_now(__func__, address_of(to), from, size, kFrom);
}

CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t size) {
  return copy_now(__func__, to, from, size, kBoth);
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  return copy_async(__func__, to, from, size, kEither, stream);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t size, CUstream stream) {
  return copy_async(__func__, to, address_of(from), size, kTo, stream);
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t size, CUstream stream) {
  return copy_async(__func__, address_of(to), from, size, kFrom, stream);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  return copy_async(__func__, to, from, size, kBoth, stream);
}

CUresult cuMemsetD8(CUdeviceptr to, unsigned char value, size_t count) {
  return fill(__func__, to, value, count, nullptr);
}

CUresult cuMemsetD32(CUdeviceptr to, unsigned value, size_t count) {
  return fill(__func__, to, value, count, nullptr);
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream stream) {
  return fill(__func__, to, value, count, stream);
}

CUresult cuMemsetD16Async(CUdeviceptr to, unsigned short value, size_t count, CUstream stream) {
  return fill(__func__, to, value, count, stream);
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream) {
  return fill(__func__, to, value, count, stream);
}

}  // extern "C"
}  // namespace gpu_sim
