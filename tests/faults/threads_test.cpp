// Many threads, streams and GPUs under the public API.
#include <atomic>
#include <latch>

#include "tests/faults/support.h"

namespace tvjit {
namespace {

constexpr int kThreads = 16;

TEST(Threads, RecordCompileAndLaunchOnSharedTensors) {
  expect_with_cold_caches([](gpu_sim::Control& sim) {
    sim.configure({.devices = 2});
    const std::array devices{Device::cuda(0), Device::cuda(1), Device::cpu()};
    const Function twice([](std::span<const Tensor> in) { return Tensors{in[0] * in[1]}; });
    Tensors sources, lazy_views;
    for (const Device device : devices) {
      sources.push_back(Tensor::from<int32_t>({1, 2, 3, 4}, device));
      lazy_views.push_back((sources.back() + 10).flip(0));
    }
    std::latch start(kThreads);
    on_threads(kThreads, [&](int thread) {
      const UserStream first(0), second(1);
      const StreamScope on_first(first.device, thread % 4 ? first.handle : nullptr);
      const StreamScope on_second(second.device, second.handle);
      start.arrive_and_wait();
      for (int round = 0; round < 12; ++round) {
        const int k = (thread + round) % 3;
        EXPECT_EQ(ints(lazy_views[k]), Ints({14, 13, 12, 11}));
        const Tensor own = twice({sources[k], thread})[0], before = own - 1;
        own.assign(own - 1);
        EXPECT_EQ(ints(own.to(devices[(k + 1) % 3])), ints(before));
        EXPECT_EQ(ints(before)[3], 4 * thread - 1);
      }
    });
    // Each device has the sum, the product, and the difference both as a value and in place.
    EXPECT_LE(stats().compiles, 3 * 4);
    sources.clear();
    lazy_views.clear();
    for (const Device device : devices) synchronize(device);
    EXPECT_EQ(stats().live_bytes, 0);
    EXPECT_EQ(sim.live().device_bytes, 0);
  });
}

TEST(Threads, WaitOnlyForTheKernelThatTheyNeed) {
  expect_with_cold_caches([](gpu_sim::Control&) {
    cu::Nvrtc& nvrtc = nvrtc_in_use();
    static const auto compile = nvrtc.CompileProgram.unchecked;
    static std::atomic<int> compiles = 0;
    static std::latch has_begun(1), may_end(1);
    nvrtc.CompileProgram.unchecked = [](auto... arguments) {
      if (++compiles == 1) {
        has_begun.count_down();
        may_end.wait();
      }
      return compile(arguments...);
    };
    alarm(120);
    const Tensor x = Tensor::from<int32_t>({1, 2}, Device::cuda());
    on_threads(kThreads, [&](int thread) {
      if (thread == 0) {
        has_begun.wait();
        EXPECT_EQ(ints(x * 3), Ints({3, 6}));
        may_end.count_down();
      }
      EXPECT_EQ(ints(x + thread), Ints({1 + thread, 2 + thread}));
    });
    EXPECT_EQ(compiles, 2);
  });
}

TEST(Threads, WriteApartInOneTensor) {
  constexpr int kRounds = 200;
  const Tensor rows = full(DType::I32, {kThreads, 4}, 0).copy();
  on_threads(kThreads, [&](int thread) {
    const Tensor row = rows[thread];
    for (int round = 1; round <= kRounds && !testing::Test::HasFailure(); ++round) {
      const Tensor next = row + 1;
      row.assign(next);
      EXPECT_EQ(ints(next)[0], round);
      // This value turns out to be a view, which each write to another row takes away.
      EXPECT_EQ(ints(row.roll(0, 0))[0], round);
    }
  });
  expect_each(rows, [](int64_t) { return kRounds; });
}

TEST(Threads, WriteInterleavedElementsOfOneTensor) {
  constexpr int kRounds = 50;
  // The longer columns are weighed against a copy, and the shorter just copied.
  for (const int64_t rows : {4, 40'000}) {
    const Tensor columns = full(DType::I32, {rows, kThreads}, 0).copy();
    on_threads(kThreads, [&](int thread) {
      const Tensor column = columns[{kAll, thread}];
      for (int round = 1; round <= kRounds && !testing::Test::HasFailure(); ++round) {
        const Tensor before = column * 2, next = column + 1;
        column.assign(next);
        expect_each(next, [&](int64_t) { return round; });
        expect_each(before, [&](int64_t) { return 2 * round - 2; });
      }
    });
    expect_each(columns, [](int64_t) { return kRounds; });
  }
}

TEST(Threads, MayBeAtWorkDuringAFork) {
  const Tensor x = Tensor::from<int32_t>({9, 9}), large = full(DType::I32, {1 << 18}, 1).copy();
  const Function add([](std::span<const Tensor> in) { return Tensors{in[0] + in[1]}; });
  const auto work = [&](int number) {
    EXPECT_EQ(ints(spelling(x, number, 3))[0], spelling(9, number, 3));
    EXPECT_EQ(ints(add({large, number})[0][-1])[0], 1 + number);
  };
  std::atomic<bool> is_done = false;
  on_threads(4, [&](int thread) {
    if (thread > 0) {
      for (int round = 0; !is_done; ++round) work(round % 8);
      return;
    }
    for (int round = 0; round < 8; ++round) EXPECT_TRUE(passes_in_child([&] { work(round); }));
    is_done = true;
  });
}

}  // namespace
}  // namespace tvjit
