#include "runtime/device/host/compiler.h"

#include <dlfcn.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>

#include <llvm/ADT/StringExtras.h>

#include "compiler/support/fail.h"
#include "runtime/device/host/cgroup.h"
#include "runtime/device/host/llvm/interface.h"
#include "runtime/device/toolchain.h"
#include "runtime/process/once.h"
#include "runtime/process/system.h"

namespace tvjit {
namespace {

TvjitReply reply_to(std::string& text) {
  return {&text, [](void* receiver, const char* data, size_t size) {
            static_cast<std::string*>(receiver)->assign(data, size);
          }};
}

const TvjitHostModule& open_module() {
  const std::string folder = library_folder();
  std::string path = folder + "/libtvjit_host.so";
  if (const std::string other = folder + "/../lib/libtvjit_host.so";
      access(path.c_str(), F_OK) != 0 && access(other.c_str(), F_OK) == 0)
    path = other;
  void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  void* entry = library ? dlsym(library, "tvjit_host_module") : nullptr;
  if (!entry) fail<DeviceError>("cannot load the host compiler: {0}; install it beside libtvjit", dlerror());
  const TvjitHostModule& module = *reinterpret_cast<decltype(&tvjit_host_module)>(entry)();
  if (llvm::StringRef(module.version) != TVJIT_VERSION)
    fail<DeviceError>("{0} belongs to tvjit {1}, not {2}; install tvjit again", path, module.version,
                      TVJIT_VERSION);
  return module;
}

const TvjitHostModule& llvm_module() {
  static constinit Once<TvjitHostModule> module;
  return module.get(open_module);
}

int vector_bytes(llvm::StringRef features) {
  const auto has = [&](llvm::StringRef feature) {
    return llvm::is_contained(llvm::split(features, ','), feature);
  };
  return has("+avx512bw") ? 64 : has("+avx2") ? 32 : 16;
}

/// Reads the caches of one core from the kernel. On AMD, `sysconf` gives the L3 of the whole package.
void read_cache_sizes(HostTarget& target) {
  for (int index = 0;; ++index) {
    const std::string folder = format("/sys/devices/system/cpu/cpu0/cache/index{0}/", index);
    int level = 0;
    int64_t kilobytes = 0;
    std::string type;
    std::ifstream(folder + "level") >> level;
    std::ifstream(folder + "size") >> kilobytes;
    std::ifstream(folder + "type") >> type;
    if (level == 0) return;
    if (kilobytes == 0 || level > 3 || type == "Instruction") continue;
    (level == 1 ? target.l1_bytes : level == 2 ? target.l2_bytes : target.l3_bytes) = kilobytes << 10;
  }
}

int thread_count() {
  if (const auto chosen = environment_number("TVJIT_NUM_THREADS", 1, 4096)) return static_cast<int>(*chosen);
  std::array<cpu_set_t, 8> mask{};
  if (sched_getaffinity(0, sizeof mask, mask.data()) != 0) return 1;
  // Threads past the quota would use it up early in each period, and then all be stopped.
  return static_cast<int>(std::min<uint64_t>(CPU_COUNT_S(sizeof mask, mask.data()), cgroup_limits().cpus));
}

HostTarget detect_target() {
  const std::string cpu = environment("TVJIT_CPU");
  std::string text;
  if (!llvm_module().describe(cpu.c_str(), reply_to(text)))
    fail("TVJIT_CPU is '{0}', but {1}; use a name such as haswell or x86-64-v2, or unset it", cpu, text);
  llvm::SmallVector<llvm::StringRef, 3> lines;
  llvm::StringRef(text).split(lines, '\n');
  HostTarget target{.triple = lines[0].str(),
                    .cpu = lines[1].str(),
                    .features = lines[2].str(),
                    .vector_bytes = vector_bytes(lines[2]),
                    .threads = thread_count()};
  read_cache_sizes(target);
  return target;
}

std::string compile(const KernelSource& source, const HostTarget& target, bool assembly) {
  const TvjitHostModule& module = llvm_module();
  const TvjitMachine machine{target.triple.c_str(), target.cpu.c_str(), target.features.c_str()};
  std::string text;
  const DelayFork delay;
  run_on_large_stack([&] {
    if (!module.compile(source.text.c_str(), source.text.size(), machine, assembly, reply_to(text)))
      fail<DeviceError>("LLVM cannot compile the kernel {0}: {1}", source.name, text);
  });
  return text;
}

/// Whether the system refuses to run memory that the process has written.
bool forbids_new_code() {
  void* page = mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) return false;
  const bool is_refused = mprotect(page, 1, PROT_READ | PROT_EXEC) != 0 && errno != ENOMEM;
  munmap(page, 1);
  return is_refused;
}

class LinkedKernel final : public HostKernel {
 public:
  LinkedKernel(const KernelSource& source, const std::string& object) {
    std::string problem;
    void* address = nullptr;
    handle_ =
        llvm_module().load(object.data(), object.size(), source.name.c_str(), &address, reply_to(problem));
    if (!handle_ && forbids_new_code())
      fail<DeviceError>(
          "cannot run kernels on cpu, since this process may not make memory executable; set "
          "MemoryDenyWriteExecute=no in its systemd unit, or allow it execmem in SELinux");
    if (!handle_) fail<DeviceError>("cannot load the kernel {0}: {1}", source.name, problem);
    entry = reinterpret_cast<HostEntry>(address);
  }
  LinkedKernel(const LinkedKernel&) = delete;
  LinkedKernel& operator=(const LinkedKernel&) = delete;
  ~LinkedKernel() override { llvm_module().unload(handle_); }

 private:
  void* handle_;
};

}  // namespace

const HostTarget& host_target() {
  static constinit Once<HostTarget> target;
  return target.get(detect_target);
}

std::string host_assembly(const KernelSource& source, const HostTarget& target) {
  return compile(source, target, /*assembly=*/true);
}

KernelBuilder host_kernel_builder() {
  const HostTarget& target = host_target();
  return {format("{0} {1} {2} {3}", llvm_module().compiler, target.triple, target.cpu, target.features),
          [&target](const KernelSource& source) { return compile(source, target, /*assembly=*/false); },
          [](const KernelSource& source, const std::string& object) {
            return std::make_shared<LinkedKernel>(source, object);
          }};
}

}  // namespace tvjit
