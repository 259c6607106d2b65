// Minimum and maximum, and floats of under 32 bits as their bits. Each compiles for every architecture.
#include <array>

#include "compiler/cuda/intrinsics.h"
#include "compiler/cuda/print/helpers.h"
#include "compiler/kernel/gpu_floats.h"

namespace tvjit::cuda {
namespace {

constexpr std::array kHelpers{
    Helper{"min_or_nanf", R"(static __device__ __forceinline__ float min_or_nanf(float a, float b) {
#if __CUDA_ARCH__ >= 800
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
#else
  return a != a || b != b ? a + b : fminf(a, b);
#endif
})"},
    Helper{"min_or_nan", R"(static __device__ __forceinline__ double min_or_nan(double a, double b) {
  return a != a || b != b ? a + b : fmin(a, b);
})"},
    Helper{"max_or_nanf", R"(static __device__ __forceinline__ float max_or_nanf(float a, float b) {
#if __CUDA_ARCH__ >= 800
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
#else
  return a != a || b != b ? a + b : fmaxf(a, b);
#endif
})"},
    Helper{"max_or_nan", R"(static __device__ __forceinline__ double max_or_nan(double a, double b) {
  return a != a || b != b ? a + b : fmax(a, b);
})"},
    Helper{"from_half", R"(static __device__ __forceinline__ float from_half(unsigned short bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
})"},
    Helper{"to_half", R"(static __device__ __forceinline__ unsigned short to_half(float value) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
})"},
    Helper{"double_to_half",
           R"(static __device__ __forceinline__ unsigned short double_to_half(double value) {
  unsigned short bits;
  asm("cvt.rn.f16.f64 %0, %1;" : "=h"(bits) : "d"(value));
  return bits;
})"},
    Helper{kToHalves, R"(static __device__ __forceinline__ unsigned to_halves(float low, float high) {
  unsigned pair;
#if __CUDA_ARCH__ >= 800
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
#else
  asm("{.reg .b16 l, h; cvt.rn.f16.f32 h, %1; cvt.rn.f16.f32 l, %2; mov.b32 %0, {l, h};}" : "=r"(pair) : "f"(high), "f"(low));
#endif
  return pair;
})"},
    Helper{ir::kToBfloats, R"(static __device__ __forceinline__ unsigned to_bfloats(float low, float high) {
#if __CUDA_ARCH__ >= 800
  unsigned pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
#else
  const unsigned l = __float_as_uint(low), h = __float_as_uint(high);
  return __byte_perm(low == low ? l + 0x7fff + (l >> 16 & 1) : 0x7fffffff,
                     high == high ? h + 0x7fff + (h >> 16 & 1) : 0x7fffffff, 0x7632);
#endif
})"},
    Helper{kFmaHalves,
           R"(static __device__ __forceinline__ unsigned fma_halves(unsigned a, unsigned b, unsigned c) {
  asm("fma.rn.f16x2 %0, %1, %2, %0;" : "+r"(c) : "r"(a), "r"(b));
  return c;
})"},
    Helper{kFmaBfloats,
           R"(static __device__ __forceinline__ unsigned fma_bfloats(unsigned a, unsigned b, unsigned c) {
#if __CUDA_ARCH__ >= 800
  asm("fma.rn.bf16x2 %0, %1, %2, %0;" : "+r"(c) : "r"(a), "r"(b));
  return c;
#else
  return to_bfloats(
      fmaf(__uint_as_float(a << 16), __uint_as_float(b << 16), __uint_as_float(c << 16)),
      fmaf(__uint_as_float(a & ~0xffffu), __uint_as_float(b & ~0xffffu), __uint_as_float(c & ~0xffffu)));
#endif
})",
           ir::kToBfloats},
    Helper{ir::kHasByteFloats, R"(// CUDA 12.0 has these conversions only from sm_90 on.
#define TVJIT_BYTE_FLOATS (__CUDA_ARCH__ >= (__CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ > 1200 ? 890 : 900))
static __device__ __forceinline__ bool has_byte_floats() {
#if TVJIT_BYTE_FLOATS
  return true;
#else
  return false;
#endif
})"},
    Helper{ir::kToFiniteE4m3, R"(static __device__ __forceinline__ unsigned char to_finite_e4m3(float value) {
  unsigned short pair = 0;
#if TVJIT_BYTE_FLOATS
  asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(0.0f), "f"(value));
#endif
  return (unsigned char)pair;
})",
           ir::kHasByteFloats},
    Helper{ir::kToFiniteE5m2, R"(static __device__ __forceinline__ unsigned char to_finite_e5m2(float value) {
  unsigned short pair = 0;
#if TVJIT_BYTE_FLOATS
  asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(0.0f), "f"(value));
#endif
  return (unsigned char)pair;
})",
           ir::kHasByteFloats},
    Helper{ir::kE4m3ToHalf,
           R"(static __device__ __forceinline__ unsigned short e4m3_to_half(unsigned char bits) {
  unsigned pair = 0;
#if TVJIT_BYTE_FLOATS
  asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(pair) : "h"((unsigned short)bits));
#endif
  return (unsigned short)pair;
})",
           ir::kHasByteFloats},
};

}  // namespace

llvm::ArrayRef<Helper> float_helpers() { return kHelpers; }

}  // namespace tvjit::cuda
