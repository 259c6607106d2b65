#pragma once

#include <array>
#include <vector>

#include "control.h"
#include "machine/memory.h"
#include "ptx/program.h"

namespace gpu_sim {

using Dim3 = std::array<uint32_t, 3>;
inline uint64_t volume(Dim3 sizes) { return uint64_t{sizes[0]} * sizes[1] * sizes[2]; }

struct Launch {
  const Kernel* kernel;
  Dim3 grid;
  Dim3 block;
  uint32_t dynamic_shared_bytes;
  std::vector<std::byte> parameters;
};

/// What a launch did to one allocation, by `Access`.
struct Footprint {
  Allocation* allocation;
  std::array<Use, 3> uses{{{Access::Read}, {Access::Write}, {Access::Atomic}}};
};

/// Runs a kernel to its end, and fills `counts` unless that is null.
std::vector<Footprint> run(const Launch& launch, Memory& memory, const Settings& settings, Counts* counts);

}  // namespace gpu_sim
