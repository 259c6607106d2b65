#include <cuda.h>
#include <cudaTypedefs.h>
#include <nvrtc.h>

#include <type_traits>

#include "runtime/device/cuda/nvrtc.h"
#include "tests/runtime/support.h"

namespace tvjit {
namespace {

// tvjit's declarations against NVIDIA's. Handles compare as `void*` and enumerations as `int`.

template <class T>
struct Plain {
  using Type = std::conditional_t<std::is_enum_v<T>&& requires { requires sizeof(T) == sizeof(int); }, int,
                                  std::conditional_t<std::is_class_v<T>, void, T>>;
};
template <class T>
using Erased = typename Plain<std::remove_const_t<T>>::Type;
template <class T>
struct Plain<T*> {
  using Type = Erased<T>*;
};
template <class R, class... Parameters>
struct Plain<R(Parameters...)> {
  using Type = Erased<R>(Erased<Parameters>...);
};
template <class Ours, class Theirs>
constexpr bool same_abi = std::is_same_v<Erased<Ours>, Erased<Theirs>>;

static_assert(!same_abi<int(int*, unsigned), int(int*, size_t)>);

// The header names the newest prototype, and the driver is asked for that of 12.0.
#undef cuStreamGetCaptureInfo
#define cuStreamGetCaptureInfo PFN_cuStreamGetCaptureInfo_v11030()

#define CHECK_DRIVER(name, ...) \
  static_assert(same_abi<cu::Result (*)(__VA_ARGS__), decltype(+cu##name)>, #name);
#define CHECK_NVRTC(name, ...) static_assert(same_abi<cu::Result(__VA_ARGS__), decltype(nvrtc##name)>, #name);
#define CHECK_CONSTANT(name, value, original) static_assert(cu::name == static_cast<int>(original));

namespace declarations {
using namespace cu;
TVJIT_DRIVER_FUNCTIONS(CHECK_DRIVER)
TVJIT_NVRTC_FUNCTIONS(CHECK_NVRTC)
TVJIT_CUDA_CONSTANTS(CHECK_CONSTANT)
static_assert(same_abi<GetProcAddress, PFN_cuGetProcAddress_v12000>);
static_assert(sizeof(PoolProperties) == sizeof(CUmemPoolProps));
static_assert(offsetof(PoolProperties, handle_types) == offsetof(CUmemPoolProps, handleTypes));
static_assert(offsetof(PoolProperties, location_type) == offsetof(CUmemPoolProps, location.type));
static_assert(offsetof(PoolProperties, device) == offsetof(CUmemPoolProps, location.id));
static_assert(sizeof(PoolAccess) == sizeof(CUmemAccessDesc));
static_assert(offsetof(PoolAccess, device) == offsetof(CUmemAccessDesc, location.id));
static_assert(offsetof(PoolAccess, flags) == offsetof(CUmemAccessDesc, flags));
}  // namespace declarations

TEST(CudaApi, NamesTheDefaultStreams) {
  EXPECT_EQ(cu::legacy_stream, reinterpret_cast<uintptr_t>(CU_STREAM_LEGACY));
  EXPECT_EQ(cu::per_thread_stream, reinterpret_cast<uintptr_t>(CU_STREAM_PER_THREAD));
}

TEST(Nvrtc, ReportsResourcesAndDoesNotContract) {
  const CudaBinary binary = compile_cuda({"kernel", R"(extern "C" __global__ void kernel(float* x, int n) {
    __shared__ float tile[256];
    float local[32];
    for (int i = 0; i < n; ++i) local[i] = x[i];
    tile[threadIdx.x] = local[n / 2] * x[1] + x[2];
    __syncthreads();
    x[threadIdx.x] = tile[255 - threadIdx.x];
  })"},
                                         90);
  EXPECT_THAT(binary.cubin, testing::StartsWith("\177ELF"));
  EXPECT_THAT(binary.ptx, testing::HasSubstr("mul.rn.f32"));
  EXPECT_THAT(binary.ptx, testing::Not(testing::HasSubstr("fma")));
  EXPECT_GT(binary.registers, 0);
  EXPECT_EQ(binary.shared_bytes, 1024);
  EXPECT_EQ(binary.local_bytes, 128);
}

TEST(Nvrtc, ThrowsItsLog) {
  EXPECT_THAT([] { compile_cuda({"kernel", "void f() { oops; }"}, 90); },
              throws<DeviceError>("kernel.cu(1)"));
}

TEST(Nvrtc, RecoversFromEachCallFailing) {
  const KernelSource source{"kernel", R"(extern "C" __global__ void kernel() {})"};
  const cu::Toolchain sound = cu::choose_toolchain(90, cu::any_driver);
  const auto expect_failure = [&](auto member) {
    cu::Nvrtc broken = *sound.nvrtc;
    (broken.*member).unchecked = [](auto...) { return cu::nvrtc_out_of_memory; };
    EXPECT_THAT([&] { return cu::Toolchain({&broken, 90, false}).compile(source); },
                throws<MemoryError>((broken.*member).name));
  };
  using N = cu::Nvrtc;
  [&](auto... members) { (expect_failure(members), ...); }(
      &N::CreateProgram, &N::CompileProgram, &N::GetProgramLogSize, &N::GetProgramLog, &N::GetCUBINSize,
      &N::GetCUBIN, &N::GetPTXSize, &N::GetPTX);
  EXPECT_FALSE(sound.compile(source).cubin.empty());
}

TEST(Nvrtc, FindsTheNearestArchitecture) {
  const auto chosen = [](int arch) { return cu::choose_toolchain(arch, cu::any_driver).options().front(); };
  EXPECT_EQ(chosen(86), "-arch=sm_86");
  EXPECT_EQ(chosen(83), "-arch=sm_80");
  EXPECT_EQ(chosen(990), "-arch=compute_" + std::to_string(cuda_architectures().back()));
  EXPECT_THAT([&] { chosen(30); }, throws<DeviceError>("cannot compile for sm_30"));
}

TEST(Nvrtc, KeepsTheCodeOfATegraToItself) {
  const cu::Nvrtc older{.version = 12080, .architectures = {75, 80, 86, 87, 89, 90, 100, 101, 120}};
  const auto chosen = [&](int arch) { return cu::aim(older, arch).options().front(); };
  EXPECT_EQ(chosen(101), "-arch=sm_101");
  EXPECT_EQ(chosen(103), "-arch=sm_100");
  EXPECT_EQ(chosen(121), "-arch=sm_120");
  EXPECT_EQ(chosen(88), "-arch=compute_86");
  EXPECT_EQ(chosen(110), "-arch=compute_100");
}

TEST(Nvrtc, SaysWhatToInstall) {
  expect_in_new_process([] {
    setenv("TVJIT_NVRTC", "/absent/libnvrtc.so", 1);
    EXPECT_THAT(cuda_architectures, throws<DeviceError>("TVJIT_NVRTC does not load"));
    setenv("TVJIT_NVRTC", "libm.so.6", 1);
    EXPECT_THAT(cuda_architectures, throws<DeviceError>("NVRTC lacks nvrtcVersion; install"));
    unsetenv("TVJIT_NVRTC");
    const int major = cu::choose_toolchain(90, cu::any_driver).nvrtc->version / 1000;
    setenv("TVJIT_NVRTC", ("libnvrtc.so." + std::to_string(major)).c_str(), 1);
    EXPECT_THAT([&] { cu::choose_toolchain(90, (major - 1) * 1000); }, throws<DeviceError>("does not suit"));
  });
}

TEST(CudaTarget, FollowsTheArchitecture) {
  EXPECT_EQ(cuda_target("sm_80").shared_bytes_per_multiprocessor, 164 << 10);
  EXPECT_EQ(cuda_target("sm_121").arch, 121);
  EXPECT_EQ(cuda_target("sm_121").threads_per_multiprocessor, 1536);
  for (const char* text : {"90", "sm_", "sm_9", "sm_90x"}) EXPECT_THROW(cuda_target(text), ValueError);
  EXPECT_THAT([] { cuda_target("sm_70"); }, throws<ValueError>("name sm_75 or later"));
}

}  // namespace
}  // namespace tvjit
