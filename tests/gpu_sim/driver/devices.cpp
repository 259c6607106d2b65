// Devices and their limits.
#include <cstdio>

#include <llvm/Support/MathExtras.h>

#include "driver/state.h"

namespace gpu_sim {
namespace {

struct Model {
  int architecture;
  int multiprocessors;
  int threads_per_sm;
  int blocks_per_sm;
  int shared_kib_per_sm;
  int l2_mib;
};

constexpr std::array<Model, 7> kModels{{
    {75, 40, 1024, 16, 64, 4},       // T4
    {80, 108, 2048, 32, 164, 40},    // A100
    {86, 72, 1536, 16, 100, 6},      // A10
    {89, 58, 1536, 24, 100, 48},     // L4
    {90, 132, 2048, 32, 228, 50},    // H100
    {100, 148, 2048, 32, 228, 126},  // B200
    {120, 170, 1536, 24, 100, 96},   // RTX 5090
}};

/// The last that is no newer than the architecture asked for.
Model model_of(int architecture) {
  Model chosen = kModels[0];
  for (const Model& candidate : kModels)
    if (candidate.architecture <= architecture) chosen = candidate;
  return chosen;
}

}  // namespace

int architecture_of(int device) {
  const Settings& settings = state().settings;
  const auto other = settings.other_architectures.find(device);
  return other == settings.other_architectures.end() ? settings.architecture : other->second;
}

bool are_peers(int device, int other) {
  const int group = std::max(state().settings.peer_group, 1);
  return device != other && device / group == other / group;
}

int attribute(CUdevice_attribute which, std::optional<int> device) {
  const int architecture = architecture_of(device ? *device : current_device());
  const Model model = model_of(architecture);
  const int reserved_shared = architecture >= 80 ? 1024 : 0;
  switch (which) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return architecture / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return architecture % 10;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return model.multiprocessors;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: return model.threads_per_sm;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR: return model.blocks_per_sm;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR: return model.shared_kib_per_sm << 10;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
      return (model.shared_kib_per_sm << 10) - reserved_shared;
    case CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK: return reserved_shared;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK: return 48 << 10;
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: return model.l2_mib << 20;
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR: return 65536;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y: return 1024;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z: return 64;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X: return INT32_MAX;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y:
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z: return 65535;
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE: return kLanes;
    case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED: return state().settings.pools;
    case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING:
    case CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY: return 1;
    case CU_DEVICE_ATTRIBUTE_INTEGRATED:
    case CU_DEVICE_ATTRIBUTE_COMPUTE_MODE: return 0;
    default: violate(CUDA_ERROR_NOT_SUPPORTED, "the device attribute {0} is not simulated", int{which});
  }
}

uint64_t blocks_per_sm(const Counts& counts) {
  const uint64_t threads = llvm::alignTo(counts.threads_per_block, kLanes);
  const uint64_t registers = threads * llvm::alignTo(counts.registers, 8);
  const uint64_t shared = llvm::alignTo(counts.shared_bytes, 128) +
                          attribute(CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK);
  const auto fit = [](CUdevice_attribute limit, uint64_t each) {
    return attribute(limit) / std::max<uint64_t>(each, 1);
  };
  return std::min({fit(CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR, 1),
                   fit(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, threads),
                   fit(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR, registers),
                   fit(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, shared)});
}

int checked_device(CUdevice device) {
  if (device < 0 || device >= state().settings.devices) throw Refusal{CUDA_ERROR_INVALID_DEVICE};
  return device;
}

extern "C" {

CUresult cuDeviceGetCount(int* count) {
  return call(__func__, [&] { *count = state().settings.devices; });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return call(__func__, [&] { *device = checked_device(ordinal); });
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  return call(__func__, [&] {
    std::snprintf(name, length, "Simulated GPU (sm_%d)", architecture_of(checked_device(device)));
  });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute which, CUdevice device) {
  return call(__func__, [&] { *value = attribute(which, checked_device(device)); });
}

CUresult cuDeviceCanAccessPeer(int* can_access, CUdevice device, CUdevice peer) {
  return call(__func__, [&] { *can_access = are_peers(checked_device(device), checked_device(peer)); });
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice device) {
  return call(__func__, [&] {
    checked_device(device);
    *bytes = state().settings.memory_bytes;
  });
}

}  // extern "C"
}  // namespace gpu_sim
