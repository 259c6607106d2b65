// Runs what NVRTC emits, and compares it with the host's arithmetic and with APFloat.
#include <bit>
#include <cmath>
#include <random>

#include <llvm/ADT/APFloat.h>

#include "fixture.h"

namespace {

using u64 = unsigned long long;
using llvm::APFloat;

/// One expression in `a`, `b` and `c`, for the device and for the host.
template <class T>
struct Case {
  std::string device;
  T (*host)(T, T, T);
};
#define EITHER(device, ...) \
  {device, []([[maybe_unused]] T a, [[maybe_unused]] T b, [[maybe_unused]] T c) -> T { return __VA_ARGS__; }}
#define BOTH(...) EITHER(#__VA_ARGS__, __VA_ARGS__)

class Arithmetic : public Simulated {
 protected:
  static constexpr int kCount = 1000;

  template <class T, class Same>
  void compare(const std::string& type, const std::vector<Case<T>>& cases, const std::vector<T>& in,
               Same same) {
    std::string body = "T a = in[i], b = in[i + 1], c = in[i + 2]; typedef unsigned long long u64;\n";
    for (const auto& each : cases)
      body += "out[i] = " + each.device + "; out += " + std::to_string(kCount) + ";\n";
    const CUdeviceptr out = allocate(cases.size() * kCount * sizeof(T));
    OK(launch(compile(type + "* out, " + type + "* in", "typedef " + type + " T;" + body), 10, kCount / 10,
              out, upload(in)));
    const auto got = download<T>(out, cases.size() * kCount);
    for (size_t k = 0; k < cases.size(); ++k)
      for (int i = 0; i < kCount; ++i) {
        const T want = cases[k].host(in[i], in[i + 1], in[i + 2]);
        if (same(got[k * kCount + i], want)) continue;
        ADD_FAILURE() << cases[k].device << " of " << in[i] << ", " << in[i + 1] << " is "
                      << got[k * kCount + i] << ", not " << want;
        break;
      }
  }

  template <class T>
  void compare_maths(const std::string& type) {
    std::vector<T> in{0, -0.0, 1, INFINITY, 2, -INFINITY, NAN, 1e30, 1e-40, 3};
    while (in.size() < kCount + 2) in.push_back(std::ldexp(T(int64_t(random_())), int(random_() % 40) - 80));
    using std::exp, std::log, std::tanh, std::sin, std::cos, std::pow, std::fmod, std::sqrt, std::fma,
        std::rint, std::floor, std::erf;
    const auto within = [](T ulps) {
      return [=](T x, T y) {
        const T ulp = std::abs(y) * std::numeric_limits<T>::epsilon() + std::numeric_limits<T>::denorm_min();
        return x == y || (std::isnan(x) && std::isnan(y)) ||
               (std::isfinite(y) && std::abs(x - y) <= ulps * ulp);
      };
    };
    compare<T>(type,
               {BOTH(a + b), BOTH(a * b), BOTH(a / b), BOTH(fma(a, b, c)), BOTH(sqrt(a)), BOTH(fmod(a, b)),
                BOTH(rint(a)), BOTH(floor(a)), BOTH(fmax(a, b)), BOTH(copysign(a, b)),
                BOTH(!(a < b) + 2 * (a != c))},
               in, within(0));
    compare<T>(type,
               {BOTH(exp(a)), BOTH(log(a)), BOTH(tanh(a)), BOTH(sin(a)), BOTH(cos(a)), BOTH(pow(a, b)),
                BOTH(erf(a))},
               in, within(4));
  }

  std::mt19937_64 random_{1};
};

TEST_F(Arithmetic, SinglePrecision) { compare_maths<float>("float"); }
TEST_F(Arithmetic, DoublePrecision) { compare_maths<double>("double"); }

/// An expression that runs inline PTX, in which `a`, `b` and `c` have 64 bits, and `x`, `y` and `z` their
/// low 32. It leaves its result in `d`, or in the narrower `w` or `h`.
std::string ptx(const std::string& code) {
  return "[&] { T r; asm(\"{ .reg .b64 a, b, c, d, e; .reg .b32 x, y, z, w, u; .reg .b16 h; mov.b64 a, %1; "
         "mov.b64 b, %2;"
         "mov.b64 c, %3; mov.b64 {x, _}, a; mov.b64 {y, _}, b; mov.b64 {z, _}, c; mov.b64 d, 0; mov.b32 w, "
         "0; mov.b16 h, 0;" +
         code +
         "; cvt.u32.u16 u, h; mov.b64 e, {w, u}; or.b64 %0, d, e; }\" : \"=l\"(r) : \"l\"(a), \"l\"(b), "
         "\"l\"(c)); return r; }()";
}

TEST_F(Arithmetic, Integers) {
  using T = u64;
  std::vector<T> in;
  while (in.size() < kCount + 2) in.push_back(static_cast<int64_t>(random_()) >> random_() % 64);
  compare<T>("unsigned long long",
             {BOTH(a * b + c),
              BOTH(a / (b | 1)),
              BOTH((long long)a % (long long)(b | 1)),
              BOTH(int(a) / 7),
              BOTH(unsigned(a) % 1000),
              BOTH(short(a) / short(b | 1)),
              BOTH((signed char)a >> (b & 7)),
              BOTH((unsigned char)(a * b)),
              BOTH((long long)a >> (b & 63)),
              BOTH(a << (b & 63)),
              BOTH(short(a) < short(b) ? ~a : a ^ c),
              BOTH(u64(int(a)) * u64(int(b))),
              BOTH(unsigned(a) >= unsigned(b)),
              EITHER("min(int(a), int(b))", std::min(int(a), int(b))),
              EITHER("__umul64hi(a, b)", __uint128_t{a} * b >> 64),
              EITHER("__mul64hi(a, b)", __int128_t{int64_t(a)} * int64_t(b) >> 64),
              EITHER("__popcll(a) + 100 * __clzll(b)", std::popcount(a) + 100 * std::countl_zero(b)),
              EITHER("__ffsll(a)", __builtin_ffsll(a)),
              EITHER("__funnelshift_r(a, b, c)", unsigned((b << 32 | unsigned(a)) >> (c & 31))),
              EITHER(ptx("prmt.b32 w, x, y, 0x0123"), __builtin_bswap32(a)),
              EITHER(ptx("prmt.b32.f4e w, x, y, z"), unsigned((b << 32 | unsigned(a)) >> 8 * (c & 3))),
              EITHER(ptx("bfe.s32 w, x, 4, 8"), unsigned(int8_t(a >> 4))),
              EITHER(ptx("bfi.b64 d, a, b, 8, 4"), (b & ~0xf00ULL) | (a & 15) << 8),
              EITHER(ptx("lop3.b32 w, x, y, z, 0xca"), unsigned((a & b) | (~a & c))),
              EITHER(ptx("add.cc.u64 d, a, b; addc.u64 d, c, 0"), c + (a + b < a)),
              EITHER(ptx("cvt.sat.s16.s64 d, a"), std::clamp<int64_t>(a, -32768, 32767)),
              EITHER("__float_as_uint(float((long long)a))", std::bit_cast<unsigned>(float(int64_t(a)))),
              EITHER("__double2int_rz(double((long long)a))", std::clamp<int64_t>(a, INT32_MIN, INT32_MAX))},
             in, std::equal_to<>());
}

APFloat as_float(const llvm::fltSemantics& format, u64 bits) {
  return {format, llvm::APInt(64, bits).trunc(APFloat::getSizeInBits(format))};
}

/// The bits of `x` in another format, with the hardware's NaN, placed as `ptx` places its result.
u64 rounded(APFloat x, const llvm::fltSemantics& format, APFloat::roundingMode mode) {
  bool inexact = false;
  x.convert(format, mode, &inexact);
  const unsigned size = APFloat::getSizeInBits(format);
  return (x.isNaN() ? (1ULL << (size - 1)) - 1 : x.bitcastToAPInt().getZExtValue()) << (size == 16 ? 32 : 0);
}

u64 fused(const llvm::fltSemantics& format, u64 a, u64 b, u64 c, APFloat::roundingMode mode) {
  APFloat x = as_float(format, a);
  x.fusedMultiplyAdd(as_float(format, b), as_float(format, c), mode);
  return rounded(x, format, mode);
}

TEST_F(Arithmetic, RoundingIsExact) {
  using T = u64;
  std::vector<T> in;
  while (in.size() < kCount + 2) {
    const int64_t digits = static_cast<int64_t>(random_()) >> (in.size() % 2 ? 10 : 51);
    in.push_back(std::bit_cast<T>(std::ldexp(double(digits), int(random_() % 100) - 80)));
  }
  static const auto& half = APFloat::IEEEhalf();
  static const auto& single = APFloat::IEEEsingle();
  static const auto& full = APFloat::IEEEdouble();
  constexpr auto kNearest = APFloat::rmNearestTiesToEven;
  const std::string halves = ".reg .b16 p, q, r; cvt.u16.u32 p, x; cvt.u16.u32 q, y; cvt.u16.u32 r, z;";
  compare<T>(
      "unsigned long long",
      {EITHER(ptx("cvt.rn.f16.f64 h, a"), rounded(as_float(full, a), half, kNearest)),
       EITHER(ptx("cvt.rz.f16.f64 h, a"), rounded(as_float(full, a), half, APFloat::rmTowardZero)),
       EITHER(ptx("cvt.rp.f16.f32 h, x"), rounded(as_float(single, a), half, APFloat::rmTowardPositive)),
       EITHER(ptx("cvt.rn.bf16.f64 h, a"), rounded(as_float(full, a), APFloat::BFloat(), kNearest)),
       EITHER(ptx("cvt.rn.bf16.f32 h, x"), rounded(as_float(single, a), APFloat::BFloat(), kNearest)),
       EITHER(ptx("cvt.rm.f32.f64 w, a"), rounded(as_float(full, a), single, APFloat::rmTowardNegative)),
       EITHER(ptx("cvt.rn.f16x2.f32 w, x, y"), rounded(as_float(single, a), half, kNearest) >> 16 |
                                                   rounded(as_float(single, b), half, kNearest) >> 32),
       EITHER(ptx(halves + "cvt.f32.f16 w, p"), rounded(as_float(half, a), single, kNearest)),
       EITHER(ptx(halves + "fma.rn.f16 h, p, q, r"), fused(half, a, b, c, kNearest)),
       EITHER(ptx(halves + "fma.rn.bf16 h, p, q, r"), fused(APFloat::BFloat(), a, b, c, kNearest)),
       EITHER(ptx("cvt.rn.satfinite.e4m3x2.f32 h, 0f3F800000, 0fC47A0000"), 0x38feULL << 32),  // 1, -1000
       EITHER(ptx("cvt.rn.satfinite.e5m2x2.f32 h, 0f7F800000, 0f7FC00000"), 0x7b7fULL << 32),  // inf, NaN
       EITHER(ptx("mov.b16 h, 0x3881; cvt.rn.f16x2.e4m3x2 w, h; mov.b16 h, 0"), 0x3c009800),   // 1, -2^-9
       EITHER(ptx("fma.rz.f32 w, x, y, z"), fused(single, a, b, c, APFloat::rmTowardZero)),
       EITHER(ptx("fma.rp.f64 d, a, b, c"), fused(full, a, b, c, APFloat::rmTowardPositive))},
      in, std::equal_to<>());
}

TEST_F(Simulated, ThreadsCooperate) {
  CUfunction kernel = compile("int* out, const int* in, float* tiny", R"(
    __shared__ int staged[64], total;
    if (i == 0) total = 0;
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4; cp.async.commit_group; cp.async.wait_group 0;"
                 :: "r"(unsigned(__cvta_generic_to_shared(staged + i))), "l"(in + i) : "memory");
    int odd = __syncthreads_count(i & 1);
    const int* either = i % 3 ? staged : in;
    int sum = 0;
    for (int j = 0; j <= i % 4; ++j) sum += either[i ^ 32];
    for (int step = 16; step; step /= 2) sum += __shfl_down_sync(~0u, sum, step);
    if (i % 32 == 0) atomicAdd(&total, sum);
    unsigned ballot = __ballot_sync(~0u, i % 8 == 0);
    __syncthreads();
    if (i == 0) { out[0] = total; out[1] = odd; out[2] = ballot; atomicAdd(tiny, 1e-40f); })");
  const CUdeviceptr out = allocate(12);
  const CUdeviceptr tiny = zeros(4);
  OK(launch(kernel, 1, 64, out, upload(std::vector(64, 3)), tiny));
  EXPECT_THAT(download<int>(out, 3), testing::ElementsAre(3 * 16 * 10, 32, 0x01010101));
  EXPECT_THAT(download<int>(tiny, 1), testing::ElementsAre(0));
}

TEST_F(Simulated, BranchesThroughATable) {
  const CUdeviceptr out = zeros(16);
  OK(launch(load(R"(.version 8.0
    .entry k(.param .u64 out) { .reg .b32 r; .reg .b64 a;
      ld.param.u64 a, [out]; mov.u32 r, %tid.x; mad.wide.u32 a, r, 4, a; and.b32 r, r, 1;
      table: .branchtargets even, odd;
      brx.idx r, table;
      odd: st.global.u32 [a], 7; ret;
      even: st.global.u32 [a], -2; })"),
            1, 3, out));
  EXPECT_THAT(download<int>(out, 4), testing::ElementsAre(-2, 7, -2, 0));
}

}  // namespace
