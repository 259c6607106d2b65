// The driver, NVRTC and the disk cache fail under the public API.
#include <nvrtc.h>

#include "tests/faults/support.h"

namespace tvjit {
namespace {

class FailingDriver : public OnSimulator {
 protected:
  /// Calls `round` with a way to run code in which the first driver call fails, then the second, and so on.
  /// After each, it must work with no failure, and leave nothing behind.
  void fail_each_call(const std::function<void(const std::function<bool(std::function<void()>)>&)>& round) {
    const auto soundly = [](const std::function<void()>& work) { return work(), true; };
    round(soundly);
    synchronize(gpu);
    const gpu_sim::Live before = sim->live();
    uint64_t nth = 0;
    for (bool is_done = false; !is_done && !HasFailure();) {
      SCOPED_TRACE("call " + std::to_string(++nth));
      round([&](const std::function<void()>& work) {
        sim->fail_call("", nth, nth % 2 ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_UNKNOWN);
        bool has_worked = true;
        try {
          work();
        } catch (const DeviceError& error) {
          EXPECT_THAT(error.what(), testing::ContainsRegex("cu[A-Z]|out of memory"));
          has_worked = false;
        }
        is_done = sim->failure_pending();
        sim->fail_call("", 0, 0);
        return has_worked;
      });
      round(soundly);
      synchronize(gpu);
      EXPECT_EQ(sim->live().device_bytes, before.device_bytes);
      EXPECT_EQ(sim->live().host_allocations, before.host_allocations);
      EXPECT_LE(sim->live().events, before.events + 16);
      EXPECT_THAT(sim->take_violations(), testing::IsEmpty());
    }
    EXPECT_GT(nth, 30);
  }

  /// A scatter, which needs scratch and several kernels.
  const Function scatter{[](std::span<const Tensor> in) { return Tensors{in[0].put(in[1], in[2]) + 1}; }};
};

TEST_F(FailingDriver, SparesTensorsAndFunctions) {
  const UserStream stream;
  fail_each_call([&](const auto& attempt) {
    const Tensor x = Tensor::from<int32_t>({1, 2, 3, 4}, gpu), index = Tensor::from<int32_t>({3, 3}, gpu);
    const Tensor lazy = x + constant(DType::I32, {4}, {10, 20, 30, 40});
    attempt([&] {
      stream.run([&] { x.assign(x.flip(0)); });
      EXPECT_EQ(ints(scatter({Tensor::borrow(x.memory()), index, 7})[0]), Ints({5, 4, 3, 8}));
    });
    // Whichever call failed, the write is whole or absent, and the value from before it has not changed.
    EXPECT_THAT(ints(x), testing::AnyOf(Ints({1, 2, 3, 4}), Ints({4, 3, 2, 1})));
    EXPECT_EQ(ints(lazy), Ints({11, 22, 33, 44}));
  });
}

TEST_F(FailingDriver, SparesACapture) {
  const UserStream stream;
  fail_each_call([&](const auto& attempt) {
    const Tensor x = Tensor::from<int32_t>({1, 2, 3, 4}, gpu), index = Tensor::from<int32_t>({3, 3}, gpu);
    synchronize(gpu);
    bool is_whole = false;
    const CapturedGraph replay(stream, [&] {
      is_whole = attempt([&] { x.assign(scatter({x, index, 7})[0] * constant(DType::I32, {1}, {2})); });
    });
    if (!is_whole) return;
    replay();
    EXPECT_EQ(ints(x), Ints({4, 6, 8, 16}));
  });
}

TEST(FailingNvrtc, LeaksNoProgramAndIsTriedAgain) {
  expect_with_cold_caches([](gpu_sim::Control& sim) {
    cu::Nvrtc& nvrtc = nvrtc_in_use();
    static const cu::Nvrtc sound = nvrtc;
    static int calls_left = 0, error = 0, programs = 0;
#define FAIL_IN_TURN(name, ...)                                     \
  nvrtc.name.unchecked = [](auto... arguments) {                    \
    if (--calls_left == 0) return error;                            \
    programs += std::string_view(#name) == "CreateProgram" ? 1 : 0; \
    return sound.name.unchecked(arguments...);                      \
  };
    TVJIT_NVRTC_FUNCTIONS(FAIL_IN_TURN)
    nvrtc.DestroyProgram.unchecked = [](cu::Program* program) {
      --programs;
      return sound.DestroyProgram.unchecked(program);
    };

    const Tensor value = Tensor::from<int32_t>({1, 2}, Device::cuda()) + 1;
    const auto fail_call = [&](int nth, int result) {
      calls_left = nth;
      error = result;
      value.eval();
    };
    constexpr int kCallsOfACompile = 8;
    for (int nth = 1; nth <= kCallsOfACompile; ++nth) {
      EXPECT_THAT([&] { fail_call(nth, NVRTC_ERROR_OUT_OF_MEMORY); }, throws<MemoryError>("nvrtc"));
      EXPECT_THAT([&] { fail_call(nth, NVRTC_ERROR_INTERNAL_ERROR); }, throws<DeviceError>("NVRTC"));
    }
    EXPECT_THAT([&] { fail_call(2, NVRTC_ERROR_BUILTIN_OPERATION_FAILURE); }, throws<DeviceError>("install"));
    for (const char* name : {"cuLibraryLoadData", "cuLibraryGetKernel", "cuKernelGetFunction"}) {
      sim.fail_call(name, 1, CUDA_ERROR_OUT_OF_MEMORY);
      EXPECT_THAT([&] { value.eval(); }, throws<MemoryError>(name));
    }
    fail_call(kCallsOfACompile + 1, NVRTC_ERROR_INTERNAL_ERROR);
    EXPECT_EQ(ints(value), Ints({2, 3}));
    synchronize(Device::cuda());
    EXPECT_EQ(programs, 0);
    EXPECT_EQ(sim.live().libraries, 1);
  });
}

void run_four_host_kernels() {
  for (int k = 0; k < 4; ++k)
    EXPECT_EQ(ints(spelling(Tensor::from<int32_t>({9}), k, 2)), Ints({spelling(9, k, 2)}));
}

TEST(SharedDiskCache, ServesSixteenProcessesAndSurvivesTheirDebris) {
  expect_in_new_process([] {
    const TemporaryFolder folder;
    setenv("TVJIT_CACHE_DIR", folder.path.c_str(), 1);
    const auto compiles_in_child = [](int64_t count) {
      return passes_in_child([&] {
        run_four_host_kernels();
        EXPECT_EQ(stats().compiles, count);
      });
    };
    on_threads(16, [](int) { EXPECT_TRUE(passes_in_child(run_four_host_kernels)); });
    EXPECT_EQ(folder.files().size(), 4);
    EXPECT_TRUE(compiles_in_child(0));

    // What a process that is killed in mid-write leaves: half an entry, under the name of a draft.
    const std::filesystem::path entry = folder.files()[0];
    std::filesystem::resize_file(entry, std::filesystem::file_size(entry) / 2);
    std::filesystem::copy_file(entry, entry.string() + ".draft0");
    EXPECT_TRUE(compiles_in_child(1));
    EXPECT_TRUE(compiles_in_child(0));

    setenv("TVJIT_CPU", "generic", 1);
    EXPECT_TRUE(compiles_in_child(4));
    for (const char* name : {"TVJIT_CPU", "TVJIT_CACHE_DIR", "XDG_CACHE_HOME", "HOME"}) unsetenv(name);
    EXPECT_TRUE(compiles_in_child(4));
  });
}

}  // namespace
}  // namespace tvjit
