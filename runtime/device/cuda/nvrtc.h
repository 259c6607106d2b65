#pragma once

#include <string>
#include <vector>

#include "runtime/device/cuda/api.h"
#include "runtime/device/toolchain.h"

namespace tvjit::cu {

[[noreturn]] void throw_nvrtc_error(const char* name, Result result);

/// The first compute capability that tvjit's kernels compile for.
inline constexpr int oldest_arch = 75;

/// One version of NVIDIA's run-time compiler.
struct Nvrtc {
#define TVJIT_DECLARE(name, ...) Call<Result(__VA_ARGS__), throw_nvrtc_error> name{"nvrtc" #name};
  TVJIT_NVRTC_FUNCTIONS(TVJIT_DECLARE)
#undef TVJIT_DECLARE

  int version = 0;                 ///< As 13000 for 13.0.
  std::string build;               ///< Tells apart libraries of one version.
  std::vector<int> architectures;  ///< In ascending order, from `oldest_arch` on.
};

/// An NVRTC, and what to ask of it for one GPU.
struct Toolchain {
  const Nvrtc* nvrtc;
  int arch;
  /// NVRTC knows no architecture whose machine code this GPU runs, so the driver finishes the job.
  bool ptx_only;

  [[nodiscard]] std::vector<std::string> options() const;
  [[nodiscard]] CudaBinary compile(const KernelSource& source) const;
};

/// Stands for the driver's version where no driver has to load the code.
inline constexpr int any_driver = 1'000'000;

/// The newest NVRTC at hand whose code the driver can load, for a GPU of `arch`. Throws a DeviceError that
/// says what to install.
Toolchain choose_toolchain(int arch, int driver_version);

/// What to ask of `nvrtc` for a GPU of `arch`: its own machine code, else an earlier GPU's that it runs, else
/// PTX.
Toolchain aim(const Nvrtc& nvrtc, int arch);

}  // namespace tvjit::cu
