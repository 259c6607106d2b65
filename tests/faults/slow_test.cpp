// Sizes past 32 bits, and long runs.
#include <malloc.h>

#include <cstring>
#include <fstream>

#include "tests/faults/support.h"

namespace tvjit {
namespace {

constexpr int64_t kFourG = int64_t{1} << 32;

int byte_at(const Tensor& tensor, std::initializer_list<Subscript> position) {
  return tensor[position].to_vector<uint8_t>()[0];
}

/// Memory that is never touched costs nothing on either device, so only a few elements get values.
void check_many_elements(Device device, const std::vector<std::pair<int64_t, int64_t>>& more_marks) {
  constexpr int64_t kRows = 65'600, kColumns = 65'570;
  static_assert(kRows * kColumns > kFourG);
  std::vector<std::pair<int64_t, int64_t>> marks{{0, 0}, {kRows - 1, kColumns - 1}};
  marks.insert(marks.end(), more_marks.begin(), more_marks.end());
  const Tensor x = Tensor::empty(DType::U8, {kRows, kColumns}, device);
  for (int k = 0; k < std::ssize(marks); ++k) x[{marks[k].first, marks[k].second}].assign(k + 1);
  const auto expect_marks = [&](const Tensor& lazy, const auto& find) {
    const Tensor result = lazy.copy();
    for (int k = 0; k < std::ssize(marks); ++k)
      EXPECT_EQ(find(result, marks[k].first, marks[k].second), k + 1) << to_string(lazy);
  };
  expect_marks(x.T(), [](const Tensor& y, int64_t r, int64_t c) { return byte_at(y, {c, r}); });
  expect_marks(x.flip() + 1,
               [](const Tensor& y, int64_t r, int64_t c) { return byte_at(y, {-1 - r, -1 - c}) - 1; });
}

/// The index itself gives the value, through a division. This checks a byte of each page that was written,
/// which on the simulator are those of the sampled blocks.
void check_large_indices(Device device) {
  constexpr int64_t kChunk = 1 << 26, kPage = 4096, kCount = kFourG + 4 * kChunk;
  const Tensor values = (arange(kCount).to(device) % 251 + 1).astype(DType::U8).copy();
  const std::vector<uint8_t> zeros(kPage);
  std::vector<uint8_t> chunk(kChunk);
  int64_t last_checked = 0;
  for (int64_t start = 0; start < kCount; start += kChunk) {
    values.slice(0, {start, start + kChunk}).to_host(chunk.data());
    for (int64_t page = 0; page < kChunk; page += kPage) {
      if (std::memcmp(&chunk[page], zeros.data(), kPage) == 0) continue;
      int64_t k = page;
      while (chunk[k] == 0) ++k;
      last_checked = start + k;
      ASSERT_EQ(chunk[k], last_checked % 251 + 1) << "at " << last_checked;
    }
  }
  EXPECT_GT(last_checked, kFourG + kChunk);
}

void check_wide_view(Device device) {
  constexpr int64_t kPitch = kFourG / 4 + 12;
  const Tensor x = Tensor::empty(DType::U8, {5, kPitch}, device), view = x.slice(1, {0, 37});
  const Tensor values = arange(5 * 37).reshape({5, 37});
  view.assign(values);
  EXPECT_EQ(byte_at(x, {4, 36}), 184);
  expect_each(view.T().astype(DType::I32), [](int64_t k) { return k % 5 * 37 + k / 5; });
  expect_each(view.flip().astype(DType::I32), [](int64_t k) { return 184 - k; });

  const Tensor far = Tensor::from<int64_t>({4 * kPitch + 1, 2, -kPitch}, device);
  EXPECT_EQ(ints(x.take(far).astype(DType::I32)), Ints({149, 2, 148}));
  x.flatten().put_in_place(far, 7);
  x.flatten().put_add_in_place(far, 1);
  view.put_in_place(Tensor::from<int32_t>({4}, device).slice(0, {0, 1}), view[4] + 1);
  EXPECT_EQ(ints(x[{4, Slice{0, 3}}].astype(DType::I32)), Ints({9, 9, 151}));
}

TEST(SlowSize, OnTheHost) {
  check_wide_view(Device::cpu());
  check_large_indices(Device::cpu());
  check_many_elements(Device::cpu(),
                      {{32'751, 7}, {65'502, 1'155}, {65'502, 1'156}, {3, 65'569}, {65'599, 0}});
}

TEST(SlowSize, OnSampledBlocks) {
  expect_with_new_simulator([](gpu_sim::Control& sim) {
    sim.configure({.sample_blocks = 64});
    check_wide_view(Device::cuda());
    check_large_indices(Device::cuda());
    check_many_elements(Device::cuda(), {});
  });
}

/// Runs `step` 100 times, and holds the peak of memory in the last 30 against that in the 30 before, by which
/// time the caches are full.
void expect_flat_memory(const std::function<void(int)>& step) {
  std::array<int64_t, 2> heap{}, resident{};
  for (int round = 0; round < 100 && !testing::Test::HasFailure(); ++round) {
    step(round);
    int64_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages >> pages;
    const struct mallinfo2 usage = mallinfo2();
    const int late = round >= 70 ? 1 : 0;
    heap[late] = std::max<int64_t>(heap[late], usage.uordblks + usage.hblkhd);
    resident[late] = std::max(resident[late], pages * getpagesize());
  }
  std::printf("peak heap %ld then %ld KB, resident %ld then %ld KB\n", heap[0] >> 10, heap[1] >> 10,
              resident[0] >> 10, resident[1] >> 10);
  EXPECT_LT(heap[1], heap[0] + (1 << 20));
  EXPECT_LT(resident[1], resident[0] + (6 << 20));
}

/// A million evaluations: of values, writes, Functions and borrowed memory, through ever more views.
void check_evaluations(Device device) {
  const Function add([](std::span<const Tensor> in) { return Tensors{in[0] + in[1]}; });
  Tensor x = Tensor::from<int32_t>({0, 0}, device), view = x;
  expect_flat_memory([&](int round) {
    for (int k = 0; k < 2500; ++k) {
      x = (x + 1).eval();
      x += 1;
      x = add({x, 1})[0];
      x = (Tensor::borrow(x.memory()) + 1).eval();
      view = view.flip(0);
    }
    EXPECT_EQ(ints(x)[1], 10'000 * (round + 1));
  });
}

TEST(SlowEvaluations, KeepMemoryFlatOnTheHost) { check_evaluations(Device::cpu()); }

TEST(SlowEvaluations, KeepMemoryFlatOnTheSimulator) {
  expect_with_new_simulator([](gpu_sim::Control&) { check_evaluations(Device::cuda()); });
}

TEST(SlowKernels, KeepMemoryFlatOnTheHost) {
  expect_with_cold_caches([](gpu_sim::Control&) {
    const Tensor x = Tensor::from<int32_t>({9});
    expect_flat_memory([&](int round) {
      for (int k = 100 * round; k < 100 * (round + 1); ++k)
        ASSERT_EQ(ints(spelling(x, k, 14))[0], spelling(9, k, 14));
    });
    EXPECT_EQ(stats().compiles, 10'000);
  });
}

TEST(SlowKernels, KeepMemoryFlatOnTheSimulator) {
  expect_with_cold_caches([](gpu_sim::Control& sim) {
    expect_flat_memory([](int) { run_new_gpu_kernels(100); });
    EXPECT_EQ(stats().compiles, 10'000);
    EXPECT_EQ(sim.live().libraries, 1024 + 10'000 % 1024);
  });
}

}  // namespace
}  // namespace tvjit
