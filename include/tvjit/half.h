#pragma once

// The 16-bit floats as a Kernel sees them. They convert in device code alone, and need no CUDA header.
#ifdef __CUDACC__

namespace tvjit {

struct Half {
  Half() = default;
  __device__ Half(float value) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value)); }
  __device__ operator float() const {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
  }

  unsigned short bits;
};

struct BFloat16 {
  BFloat16() = default;
  __device__ BFloat16(float value) {
    const unsigned wide = __float_as_uint(value);
    bits = value != value ? 0x7fc0 : (wide + 0x7fff + (wide >> 16 & 1)) >> 16;
  }
  __device__ operator float() const { return __uint_as_float(static_cast<unsigned>(bits) << 16); }

  unsigned short bits;
};

}  // namespace tvjit

#endif
