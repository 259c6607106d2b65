#pragma once

#include <cuda.h>
#include <dlfcn.h>

#include "tests/gpu_sim/control.h"
#include "tests/runtime/support.h"

/// Calls the driver as the program around tvjit would, and expects success.
#define TVJIT_QUOTE(name) #name
#define DRIVER(name, ...) \
  EXPECT_EQ(driver_function<decltype(name)>(TVJIT_QUOTE(name))(__VA_ARGS__), CUDA_SUCCESS)

namespace tvjit {

template <class Function>
Function* driver_function(const char* name) {
  return reinterpret_cast<Function*>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), name));
}

/// `out[i] = in[i + shift] + 1`, with the index checked against 4.
inline const KernelSource increment_source{"increment", R"(
struct Fault { unsigned state, kind; long long index, extent; };
extern "C" __global__ void increment(int* out, const int* in, long long shift, Fault* fault) {
  const long long i = threadIdx.x + shift;
  if (i < 4) {
    out[threadIdx.x] = in[i] + 1;
    return;
  }
  out[threadIdx.x] = 0;
  if (atomicCAS(&fault->state, 0u, 1u) != 0) return;
  fault->kind = 0;
  fault->index = i;
  fault->extent = 4;
  __threadfence_system();
  *(volatile unsigned*)&fault->state = 2;
})"};

/// Four numbers on a GPU, and a few things to do with them.
struct Numbers {
  using Values = std::array<int32_t, 4>;

  explicit Numbers(StoragePtr storage) : storage(std::move(storage)) {}
  explicit Numbers(int32_t value, Device device = Device::cuda())
      : storage(backend_of(device).allocate(sizeof(Values))) {
    const Values values{value, value, value, value};
    backend().upload(storage, storage->data, values.data(), sizeof values);
  }

  [[nodiscard]] Backend& backend() const { return backend_of(storage->device); }

  void increment_into(const Numbers& out, uint64_t shift = 0,
                      const KernelSource& source = increment_source) const {
    std::array<uint64_t, 4> arguments{address(out.storage), address(storage), shift, 0};
    backend().launch(
        {backend().load(source), {1, 4}, arguments, 3, {{&out.storage, true}, {&storage, false}}});
  }

  [[nodiscard]] Numbers incremented(uint64_t shift = 0) const {
    Numbers out(backend().allocate(sizeof(Values)));
    increment_into(out, shift);
    return out;
  }

  /// The same memory, as the caller's. `owner` then tells whether tvjit still holds it.
  [[nodiscard]] Numbers borrowed(std::weak_ptr<void>& owner) const {
    const auto held = std::make_shared<StoragePtr>(storage);
    owner = held;
    return Numbers(backend().borrow(storage->data, storage->bytes, held));
  }

  [[nodiscard]] int32_t first() const {
    Values values{};
    backend().download(values.data(), storage, storage->data, sizeof values);
    return values[0];
  }

  StoragePtr storage;
};

/// Makes the primary context current, as CUDA's runtime library does.
struct PrimaryContext {
  explicit PrimaryContext(int device = 0) {
    DRIVER(cuDevicePrimaryCtxRetain, &context, device);
    DRIVER(cuCtxPushCurrent, context);
  }
  PrimaryContext(const PrimaryContext&) = delete;
  PrimaryContext& operator=(const PrimaryContext&) = delete;
  ~PrimaryContext() { DRIVER(cuCtxPopCurrent, &context); }

  CUcontext context = nullptr;
};

struct UserStream {
  explicit UserStream(int device = 0) : device(Device::cuda(device)) {
    const PrimaryContext context(device);
    DRIVER(cuStreamCreate, &handle, CU_STREAM_NON_BLOCKING);
  }
  UserStream(const UserStream&) = delete;
  UserStream& operator=(const UserStream&) = delete;
  ~UserStream() { DRIVER(cuStreamDestroy, handle); }

  template <class Work>
  auto run(const Work& work) const {
    const StreamScope scope(device, handle);
    return work();
  }

  Device device;
  CUstream handle = nullptr;
};

/// What `work` sends to `stream`, as an executable graph.
class CapturedGraph {
 public:
  CapturedGraph(const UserStream& stream, const std::function<void()>& work) : stream_(stream.handle) {
    CUgraph graph = nullptr;
    DRIVER(cuStreamBeginCapture, stream_, CU_STREAM_CAPTURE_MODE_GLOBAL);
    stream.run(work);
    DRIVER(cuStreamEndCapture, stream_, &graph);
    DRIVER(cuGraphInstantiateWithFlags, &executable_, graph, 0);
    DRIVER(cuGraphDestroy, graph);
  }
  CapturedGraph(const CapturedGraph&) = delete;
  CapturedGraph& operator=(const CapturedGraph&) = delete;
  ~CapturedGraph() { DRIVER(cuGraphExecDestroy, executable_); }

  void operator()() const {
    DRIVER(cuGraphLaunch, executable_, stream_);
    DRIVER(cuStreamSynchronize, stream_);
  }

 private:
  PrimaryContext context_;
  CUstream stream_;
  CUgraphExec executable_ = nullptr;
};

/// Runs on a real GPU too. On the simulated one, a test also fails for any violation or leak.
class OnGpu : public testing::Test {
 protected:
  void SetUp() override {
    if (cuda_device_count() == 0) GTEST_SKIP() << "there is no GPU";
    synchronize(gpu);
    if (sim) bytes_before_ = sim->live().device_bytes;
  }

  void TearDown() override {
    if (IsSkipped()) return;
    synchronize(gpu);
    if (!sim) return;
    EXPECT_THAT(sim->take_violations(), testing::IsEmpty());
    EXPECT_EQ(sim->live().device_bytes, bytes_before_);
  }

  static constexpr Device gpu = Device::cuda();
  gpu_sim::Control* sim = gpu_sim::control();

 private:
  uint64_t bytes_before_ = 0;
};

class OnSimulator : public OnGpu {
 protected:
  void SetUp() override {
    if (!sim) GTEST_SKIP() << "needs the simulated GPU";
    OnGpu::SetUp();
  }

  /// How often `work` makes each driver call.
  std::map<std::string, uint64_t> calls_of(const std::function<void()>& work) {
    std::map<std::string, uint64_t> before = sim->calls();
    work();
    std::map<std::string, uint64_t> made;
    for (const auto& [name, count] : sim->calls())
      if (count > before[name]) made[name] = count - before[name];
    return made;
  }
};

/// Runs `check` in a process where the runtime has not started.
inline void expect_with_new_simulator(const std::function<void(gpu_sim::Control&)>& check) {
  if (!gpu_sim::control()) GTEST_SKIP() << "needs the simulated GPU";
  expect_in_new_process([&] {
    check(*gpu_sim::control());
    EXPECT_THAT(gpu_sim::control()->take_violations(), testing::IsEmpty());
  });
}

}  // namespace tvjit
