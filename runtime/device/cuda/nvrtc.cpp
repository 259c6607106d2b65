#include "runtime/device/cuda/nvrtc.h"

#include <dlfcn.h>

#include <algorithm>
#include <filesystem>

#include <llvm/ADT/ScopeExit.h>
#include <llvm/ADT/StringExtras.h>

#include "compiler/support/fail.h"
#include "runtime/process/once.h"
#include "runtime/process/system.h"

namespace tvjit::cu {
namespace {

namespace fs = std::filesystem;

constexpr int oldest_major = 12;
constexpr int newest_major = 13;

std::string install_advice(int major) {
  return format(
      "install it with 'pip install {0}' or with the CUDA {1} toolkit, or set TVJIT_NVRTC to its path",
      major == 12 ? "nvidia-cuda-nvrtc-cu12" : format("nvidia-cuda-nvrtc=={0}.*", major), major);
}

std::vector<fs::path> search_path(int major) {
  const fs::path here = library_folder();
  const fs::path wheel = major == 12 ? "nvidia/cuda_nvrtc/lib" : format("nvidia/cu{0}/lib", major);
  // The empty folder is the loader's own search. Then come site-packages, and the build folder.
  std::vector<fs::path> folders{"", here / ".." / wheel, here / "../.." / wheel, here / "../cuda" / wheel};
  for (const fs::path root :
       {environment("CUDA_HOME"), environment("CUDA_PATH"), std::string("/usr/local/cuda")})
    if (root.is_absolute()) folders.insert(folders.end(), {root / "lib64", root / "lib"});
  return folders;
}

Nvrtc bind(void* library) {
  Nvrtc api;
  const auto find = [&](auto& call) {
    call.unchecked = reinterpret_cast<decltype(call.unchecked)>(dlsym(library, call.name));
    if (!call.unchecked) fail<DeviceError>("NVRTC lacks {0}; {1}", call.name, install_advice(newest_major));
  };
#define TVJIT_FIND(name, ...) find(api.name);
  TVJIT_NVRTC_FUNCTIONS(TVJIT_FIND)
#undef TVJIT_FIND

  int major = 0;
  int minor = 0;
  int count = 0;
  api.Version(&major, &minor);
  api.version = major * 1000 + minor * 10;
  api.GetNumSupportedArchs(&count);
  api.architectures.resize(count);
  api.GetSupportedArchs(api.architectures.data());
  std::erase_if(api.architectures, [](int arch) { return arch < oldest_arch; });
  std::ranges::sort(api.architectures);

  Dl_info info;
  dladdr(reinterpret_cast<void*>(api.Version.unchecked), &info);
  std::error_code ignored;
  const fs::path file = fs::canonical(info.dli_fname, ignored);
  api.build = format("NVRTC {0}.{1} of {2} bytes", major, minor, fs::file_size(file, ignored));
  // NVRTC opens this by its bare name, which finds it in a wheel only if it is loaded already.
  dlopen((file.parent_path() / format("libnvrtc-builtins.so.{0}.{1}", major, minor)).c_str(), RTLD_LAZY);
  return api;
}

Nvrtc load_installed(int major) {
  const std::string name = format("libnvrtc.so.{0}", major);
  for (const fs::path& folder : search_path(major))
    if (void* library = dlopen((folder / name).c_str(), RTLD_LAZY)) return bind(library);
  fail<DeviceError>("{0} was not found; {1}", name, install_advice(major));
}

Nvrtc load_named() {
  void* library = dlopen(environment("TVJIT_NVRTC").c_str(), RTLD_LAZY);
  if (!library)
    fail<DeviceError>("TVJIT_NVRTC does not load: {0}; set it to the path of libnvrtc.so", dlerror());
  return bind(library);
}

Toolchain fit(const Nvrtc& nvrtc, int arch, int driver_version) {
  const int major = nvrtc.version / 1000;
  const int wanted = std::min(driver_version / 1000, newest_major);
  if (major < oldest_major || major > driver_version / 1000)
    fail<DeviceError>("NVRTC {0} does not suit tvjit with this driver, but NVRTC {1} does; {2}", major,
                      wanted, install_advice(wanted));
  return aim(nvrtc, arch);
}

/// A Tegra runs only machine code that was made for it, and no other GPU runs that.
bool is_tegra(int arch) { return llvm::is_contained({87, 88, 101, 110}, arch); }

/// The number that ptxas prints before `unit`, or 0.
int number_before(llvm::StringRef log, llvm::StringRef unit) {
  const size_t end = log.find(unit);
  if (end == llvm::StringRef::npos) return 0;
  int number = 0;
  llvm::to_integer(log.take_front(end).rsplit(' ').second, number, 10);
  return number;
}

CudaBinary run(const Nvrtc& api, const KernelSource& source, const std::vector<std::string>& options) {
  Program program = nullptr;
  api.CreateProgram(&program, source.text.c_str(), (source.name + ".cu").c_str(), 0, nullptr, nullptr);
  const auto destroy = llvm::make_scope_exit([&] { api.DestroyProgram.unchecked(&program); });
  const auto fetch = [&](const auto& get_size, const auto& get) {
    size_t size = 0;
    get_size(program, &size);
    std::string text(size, '\0');
    if (size > 0) get(program, text.data());
    return text;
  };
  const auto fetch_text = [&](const auto& get_size, const auto& get) {
    return llvm::StringRef(fetch(get_size, get)).rtrim('\0').str();
  };

  std::vector<const char*> words(options.size());
  std::ranges::transform(options, words.begin(), &std::string::c_str);
  const Result result = api.CompileProgram.unchecked(program, static_cast<int>(words.size()), words.data());
  if (result == nvrtc_out_of_memory) throw_nvrtc_error(api.CompileProgram.name, result);
  if (result == nvrtc_lacks_builtins)
    fail<DeviceError>("NVRTC does not find the libnvrtc-builtins that came with it; {0}",
                      install_advice(api.version / 1000));
  const std::string log = fetch_text(api.GetProgramLogSize, api.GetProgramLog);
  if (result != success)
    fail<DeviceError>("NVRTC cannot compile the kernel {0} (error {1}):\n{2}", source.name, result, log);
  return {.cubin = fetch(api.GetCUBINSize, api.GetCUBIN),
          .ptx = fetch_text(api.GetPTXSize, api.GetPTX),
          .registers = number_before(log, " registers"),
          .shared_bytes = number_before(log, " bytes smem"),
          .local_bytes = number_before(log, " bytes stack frame"),
          .spills = number_before(log, " bytes spill stores") > 0};
}

}  // namespace

void throw_nvrtc_error(const char* name, Result result) {
  if (result == nvrtc_out_of_memory) fail<MemoryError>("{0} failed: the host is out of memory", name);
  fail<DeviceError>("{0} failed with NVRTC's error {1}", name, result);
}

Toolchain aim(const Nvrtc& nvrtc, int arch) {
  for (const int known : llvm::reverse(nvrtc.architectures)) {
    if (known == arch) return {&nvrtc, arch, false};
    if (known < arch && !is_tegra(known)) return {&nvrtc, known, is_tegra(arch) || known / 10 != arch / 10};
  }
  fail<DeviceError>("cannot compile for sm_{0}; tvjit needs sm_{1} or later", arch, oldest_arch);
}

Toolchain choose_toolchain(int arch, int driver_version) {
  static constinit Once<Nvrtc> named;
  static constinit std::array<Once<Nvrtc>, newest_major - oldest_major + 1> installed;
  if (!environment("TVJIT_NVRTC").empty()) return fit(named.get(load_named), arch, driver_version);
  std::exception_ptr first_problem;
  for (int major = std::clamp(driver_version / 1000, oldest_major, newest_major); major >= oldest_major;
       --major) {
    try {
      return fit(installed[major - oldest_major].get([&] { return load_installed(major); }), arch,
                 driver_version);
    } catch (const DeviceError&) {
      if (!first_problem) first_problem = std::current_exception();
    }
  }
  std::rethrow_exception(first_problem);
}

std::vector<std::string> Toolchain::options() const {
  std::vector<std::string> options{format("-arch={0}_{1}", ptx_only ? "compute" : "sm", arch),
                                   "-std=c++17",
                                   "-lineinfo",
                                   "--fmad=false",  // Each operation rounds, as on the host.
                                   "--ptxas-options=-v",
                                   "--modify-stack-limit=false"};  // The limit is the whole process's.
  if (nvrtc->version >= 12040) options.emplace_back("--minimal");
  // NVRTC's own cache initialises the driver, which would spoil a later fork.
  if (nvrtc->version >= 12090) options.emplace_back("--no-cache");
  return options;
}

CudaBinary Toolchain::compile(const KernelSource& source) const {
  CudaBinary binary;
  const DelayFork delay;
  run_on_large_stack([&] {
    std::vector<std::string> given = options();
    binary = run(*nvrtc, source, given);
    if (!binary.spills) return;
    // The assembler spills to fit one more block on a multiprocessor, unless it is told how many must fit.
    given.emplace_back("--ptxas-options=--minnctapersm=1");
    binary = run(*nvrtc, source, given);
  });
  return binary;
}

}  // namespace tvjit::cu
