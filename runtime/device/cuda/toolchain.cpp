#include "runtime/device/toolchain.h"

#include <array>
#include <limits>

#include "compiler/support/fail.h"
#include "runtime/device/cuda/nvrtc.h"

namespace tvjit {
namespace {

/// A typical GPU of each architecture, in ascending order. One that is not listed is taken for the one before
/// it.
constexpr std::array<CudaTarget, 8> typical_gpus{{
    {75, 40, 1024, 64 << 10},
    {80, 108, 2048, 164 << 10},
    {86, 84, 1536, 100 << 10},
    {89, 128, 1536, 100 << 10},
    {90, 132, 2048, 228 << 10},
    {100, 148, 2048, 228 << 10},
    {110, 20, 1536, 228 << 10},
    {120, 170, 1536, 100 << 10},
}};

}  // namespace

CudaTarget cuda_target(std::string_view arch) {
  llvm::StringRef digits = arch;
  int number = 0;
  if (!digits.consume_front("sm_") || digits.getAsInteger(10, number) || number < 10 || number > 999)
    fail("'{0}' is not a GPU architecture; name one such as sm_80 or sm_90", arch);
  if (number < cu::oldest_arch) fail("{0} is too old for tvjit; name sm_{1} or later", arch, cu::oldest_arch);
  CudaTarget target = *std::prev(std::ranges::upper_bound(typical_gpus, number, {}, &CudaTarget::arch));
  target.arch = number;
  return target;
}

std::vector<int> cuda_architectures() {
  return cu::choose_toolchain(std::numeric_limits<int>::max(), cu::any_driver).nvrtc->architectures;
}

CudaBinary compile_cuda(const KernelSource& source, int arch) {
  return cu::choose_toolchain(arch, cu::any_driver).compile(source);
}

}  // namespace tvjit
