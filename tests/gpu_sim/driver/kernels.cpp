// Libraries, modules and launches. A module is a library with a context.
#include <cstring>
#include <fstream>

#include <llvm/Support/MathExtras.h>

#include "driver/state.h"
#include "machine/counter.h"

namespace gpu_sim {
namespace {

/// Machine code serves the later GPUs of its family, unless either is a Tegra. PTX serves all later ones.
void check_runs_on(const Program& program, CUcontext context) {
  const int code = program.architecture, device = architecture_of(state().contexts[context].device);
  const auto is_tegra = [](int arch) { return arch == 87 || arch == 88 || arch == 101 || arch == 110; };
  const bool is_kin = code == device || (code / 10 == device / 10 && !is_tegra(code) && !is_tegra(device));
  if (code > device || (program.from_cubin && !is_kin))
    violate(CUDA_ERROR_NO_BINARY_FOR_GPU, "code for sm_{0} cannot run on sm_{1}", code, device);
}

/// A library has no context, and meets a device only when one of its kernels does.
CUlibrary load(const void* image, CUcontext context) {
  auto program = std::make_shared<Program>(image, state().memory);
  if (context) check_runs_on(*program, context);
  return state().libraries.add(Library{std::move(program), context});
}

void unload(CUlibrary handle) {
  forbid_during_capture();
  const Library& library = state().libraries[handle];
  const auto check = [&](const auto& graphs) {
    for (const auto& [graph_handle, graph] : graphs.objects)
      for (const auto& held : graph->programs)
        if (held.lock() == library.program)
          violate(CUDA_ERROR_ILLEGAL_STATE, "unloads a kernel that a graph holds");
  };
  check(state().graphs);
  check(state().executables);
  for (const auto& [key, function] : library.functions) state().functions.remove(function);
  state().libraries.remove(handle);
}

CUfunction function_in(CUlibrary library, const Kernel* kernel, CUcontext context) {
  CUfunction& function = state().libraries[library].functions[{kernel, context}];
  if (!function) function = state().functions.add(Function{library, kernel, context});
  return function;
}

CUfunction function_named(CUlibrary handle, const char* name) {
  const Library& library = state().libraries[handle];
  const auto found = library.program->kernels.find(name);
  if (found == library.program->kernels.end()) throw Refusal{CUDA_ERROR_NOT_FOUND};
  return function_in(handle, &found->second, library.context);
}

int max_threads(const Kernel& kernel) {
  const uint64_t per_warp = kLanes * llvm::alignTo(std::max(kernel.registers, 1U), 8);
  return static_cast<int>(std::min<uint64_t>(
      kernel.max_threads, attribute(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK) / per_warp * kLanes));
}

/// A function with no limit of its own has that of its kernel.
int max_dynamic_shared(const Function& function) {
  const Function& kernel = state().functions[function_in(function.library, function.kernel, nullptr)];
  const int plain = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK) -
                    static_cast<int>(function.kernel->shared_bytes);
  return function.max_dynamic_shared.value_or(kernel.max_dynamic_shared.value_or(plain));
}

int get_attribute(CUfunction handle, CUfunction_attribute which) {
  const Function& function = state().functions[handle];
  switch (which) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return max_threads(*function.kernel);
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: return static_cast<int>(function.kernel->shared_bytes);
    case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES: return static_cast<int>(function.kernel->local_bytes);
    case CU_FUNC_ATTRIBUTE_NUM_REGS: return static_cast<int>(function.kernel->registers);
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: return max_dynamic_shared(function);
    default: violate(CUDA_ERROR_NOT_SUPPORTED, "the function attribute {0} is not simulated", int{which});
  }
}

void set_attribute(CUfunction handle, CUfunction_attribute which, int value) {
  Function& function = state().functions[handle];
  if (which == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT) return;
  if (which != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
    violate(CUDA_ERROR_NOT_SUPPORTED, "setting the function attribute {0} is not simulated", int{which});
  if (value < 0 || int64_t{value} + function.kernel->shared_bytes >
                       attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN))
    violate(CUDA_ERROR_INVALID_VALUE, "the device has no room for {0} bytes of dynamic shared memory", value);
  function.max_dynamic_shared = value;
}

void check_limits(const Launch& launch, const Function& function) {
  const auto check = [&](const char* what, uint64_t value, uint64_t least, uint64_t most) {
    if (value < least || value > most)
      violate(CUDA_ERROR_INVALID_VALUE, "launch limit: kernel {0} has {1} for {2}, outside [{3}, {4}]",
              launch.kernel->name, value, what, least, most);
  };
  for (int axis = 0; axis < 3; ++axis) {
    const auto limit = [&](int x) { return attribute(static_cast<CUdevice_attribute>(x + axis)); };
    const uint32_t required = launch.kernel->required_block[axis];
    check("a side of the grid", launch.grid[axis], 1, limit(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X));
    check("a side of the block", launch.block[axis], std::max(required, 1U),
          required ? required : limit(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X));
  }
  check("the threads of a block", volume(launch.block), 1, max_threads(*launch.kernel));
  check("dynamic shared bytes", launch.dynamic_shared_bytes, 0, max_dynamic_shared(function));
  check("parameter bytes", launch.kernel->parameter_bytes, 0,
        state().settings.driver_version >= 12010 ? 32764 : 4096);
}

std::vector<std::byte> gather_parameters(const Kernel& kernel, void** each, void** extra) {
  std::vector<std::byte> bytes(kernel.parameter_bytes);
  if (bytes.empty()) return bytes;
  if (!each == !extra)
    violate(CUDA_ERROR_INVALID_VALUE, "parameters must be given in exactly one of the two ways");
  for (size_t i = 0; each && i < kernel.parameters.size(); ++i)
    std::memcpy(&bytes[kernel.parameters[i].offset], each[i], kernel.parameters[i].size);
  if (each) return bytes;
  const void* buffer = nullptr;
  size_t size = 0;
  for (; *extra != CU_LAUNCH_PARAM_END; extra += 2) {
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) buffer = extra[1];
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE) size = *static_cast<size_t*>(extra[1]);
  }
  if (!buffer || size != bytes.size())
    violate(CUDA_ERROR_INVALID_VALUE, "kernel {0} takes {1} bytes of parameters, not {2}", kernel.name,
            bytes.size(), size);
  std::memcpy(bytes.data(), buffer, size);
  return bytes;
}

/// Enabling a peer context opens its plain allocations. A pool has a list of its own.
void check_reach(CUcontext handle, const Allocation& allocation) {
  const Context& context = state().contexts[handle];
  if (!allocation.on_device() || allocation.kind == Allocation::Kind::Managed) return;
  if (allocation.device == context.device) return;
  if (allocation.pool
          ? state().pools[static_cast<CUmemoryPool>(allocation.pool)].peers.contains(context.device)
          : context.peers.contains(static_cast<CUcontext>(allocation.context)))
    return;
  violate(CUDA_ERROR_ILLEGAL_ADDRESS, "device {0} has no access to {1:x}, which belongs to device {2}",
          context.device, allocation.address, allocation.device);
}

void run_on(const Stream& stream, const Launch& launch) {
  const Settings& settings = state().settings;
  const bool counting = settings.count || !settings.report.empty();
  Counts counts;
  for (const Footprint& footprint : run(launch, state().memory, settings, counting ? &counts : nullptr)) {
    check_reach(stream.context, *footprint.allocation);
    for (const Use& span : footprint.uses)
      if (span.begin < span.end) use(stream, *footprint.allocation, span);
  }
  if (!counting) return;
  counts.blocks_per_sm = blocks_per_sm(counts);
  if (settings.count) state().counts.push_back(counts);
  if (!settings.report.empty() && !(std::ofstream(settings.report, std::ios::app) << to_json(counts) + '\n'
                                                                                  << std::flush))
    violate(CUDA_ERROR_UNKNOWN, "cannot append to the report {0}", settings.report);
}

}  // namespace

extern "C" {

CUresult cuLibraryLoadData(CUlibrary* library, const void* image, CUjit_option* /*jit_options*/,
                           void** /*jit_values*/, unsigned /*jit_count*/, CUlibraryOption* /*options*/,
                           void** /*values*/, unsigned /*count*/) {
  return call(__func__, [&] { *library = load(image, nullptr); });
}

CUresult cuLibraryUnload(CUlibrary library) {
  return call(__func__, [&] { unload(library); });
}

CUresult cuLibraryGetKernel(CUkernel* kernel, CUlibrary library, const char* name) {
  return call(__func__, [&] { *kernel = reinterpret_cast<CUkernel>(function_named(library, name)); });
}

CUresult cuKernelGetFunction(CUfunction* function, CUkernel handle) {
  return call(__func__, [&] {
    const Function& kernel = state().functions[reinterpret_cast<CUfunction>(handle)];
    check_runs_on(*state().libraries[kernel.library].program, current_context());
    *function = function_in(kernel.library, kernel.kernel, current_context());
  });
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return call(__func__, [&] { *module = reinterpret_cast<CUmodule>(load(image, current_context())); });
}

CUresult cuModuleUnload(CUmodule module) {
  return call(__func__, [&] { unload(reinterpret_cast<CUlibrary>(module)); });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return call(__func__, [&] { *function = function_named(reinterpret_cast<CUlibrary>(module), name); });
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute which, CUfunction function) {
  return call(__func__, [&] { *value = get_attribute(function, which); });
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute which, int value) {
  return call(__func__, [&] { set_attribute(function, which, value); });
}

CUresult cuKernelGetAttribute(int* value, CUfunction_attribute which, CUkernel kernel, CUdevice /*device*/) {
  return call(__func__, [&] { *value = get_attribute(reinterpret_cast<CUfunction>(kernel), which); });
}

CUresult cuKernelSetAttribute(CUfunction_attribute which, int value, CUkernel kernel, CUdevice /*device*/) {
  return call(__func__, [&] { set_attribute(reinterpret_cast<CUfunction>(kernel), which, value); });
}

CUresult cuLaunchKernel(CUfunction handle, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream on, void** parameters, void** extra) {
  return call(__func__, [&] {
    current_context();
    Stream& stream = stream_of(on);
    const Function& function = state().functions[handle];
    if (function.context && function.context != stream.context)
      violate(CUDA_ERROR_INVALID_HANDLE, "the function and the stream have different contexts");
    Launch launch{function.kernel,
                  {grid_x, grid_y, grid_z},
                  {block_x, block_y, block_z},
                  shared_bytes,
                  gather_parameters(*function.kernel, parameters, extra)};
    check_limits(launch, function);
    const auto& program = state().libraries[function.library].program;
    check_runs_on(*program, stream.context);
    if (stream.capture) state().graphs[stream.capture->graph].programs.push_back(program);
    // The work holds the program, since `launch` points into it.
    enqueue(stream, [program, launch = std::move(launch)](Stream& running) { run_on(running, launch); });
  });
}

}  // extern "C"
}  // namespace gpu_sim
