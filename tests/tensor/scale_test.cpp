// Changing shapes, and graphs of any size.
#include <pthread.h>

#include <random>

#include "tests/tensor/device_fixture.h"

namespace tvjit {
namespace {

TEST_P(OnEveryDevice, ADecodeLoopCompilesFourKernelsAtMost) {
  constexpr int64_t kHeads = 2, kLength = 2000, kWidth = 16;
  const Tensor cache = Tensor::empty(DType::I32, {kHeads, kLength, kWidth}, device),
               keys = counting({kLength, kHeads, kWidth});
  const Stats cost = cost_of([&] {
    for (int64_t length = 1; length <= kLength; ++length) {
      cache[{kAll, length - 1}].assign(keys[length - 1]);
      const Tensor past = cache.slice(1, {0, length}).transpose(0, 1).copy();
      if (length < 20 || length % 331 == 0) expect_each(past, [](int64_t k) { return k; });
    }
  });
  EXPECT_LE(cost.compiles, 4);
}

TEST_P(OnEveryDevice, RandomCropsCompileTwelveKernelsAtMost) {
  constexpr int64_t kFrames = 2, kRows = 40, kColumns = 70;
  std::mt19937 random(1);
  const auto pick = [&](int64_t low, int64_t high) {
    return std::uniform_int_distribution(low, high)(random);
  };
  std::vector<uint8_t> pixels(kFrames * kRows * kColumns * 3);
  for (uint8_t& pixel : pixels) pixel = pick(0, 255);
  const std::vector<float> means{1, 2, 3}, scales{0.5, 0.25, 2};
  const Tensor frames = of(pixels).reshape({kFrames, kRows, kColumns, 3}), mean = of(means),
               scale = of(scales);
  const Stats cost = cost_of([&] {
    for (int round = 0; round < 1000 && !HasFailure(); ++round) {
      const int64_t height = pick(2, kRows), width = pick(2, kColumns - 1), top = pick(0, kRows - height),
                    left = pick(0, kColumns - width);
      const Tensor rgb =
          frames[{kAll, Slice{top, top + height}, Slice{left, left + width}}].flip({2, 3}).astype(DType::F32);
      const Tensor planes = ((rgb - mean) * scale).permute({0, 3, 1, 2}).contiguous();
      if (round > 30 && round % 20 != 0) continue;
      const std::vector<float> values = planes.to_vector<float>();
      for (int64_t k = 0; k < std::ssize(values); ++k) {
        const int64_t x = k % width, y = k / width % height, c = k / width / height % 3,
                      n = k / width / height / 3;
        const auto pixel =
            static_cast<float>(pixels[((n * kRows + top + y) * kColumns + left + width - 1 - x) * 3 + 2 - c]);
        ASSERT_EQ(values[k], (pixel - means[c]) * scales[c]) << "round " << round;
      }
    }
  });
  EXPECT_LE(cost.compiles, 12);
}

TEST_P(OnEveryDevice, AThousandScalarsCompileOneKernel) {
  const Tensor x = counting({7, 3});
  const Stats cost = cost_of([&] {
    for (int value = -500; value < 500; ++value)
      expect_each(x * value ^ 5, [&](int64_t k) { return (k * value) ^ 5; });
  });
  EXPECT_EQ(cost.compiles, 1);
}

TEST_P(OnEveryDevice, SharedKernelsKeepGuardsAndDivisionsRight) {
  for (int64_t rows = 5; rows < 30; rows += 3) {
    const int64_t columns = 2 * rows + 1, shift = rows / 2;
    const Tensor x = counting({rows, columns});
    expect_each(x.T().flatten().slice(0, {shift}),
                [&](int64_t k) { return (k + shift) % rows * columns + (k + shift) / rows; });
    expect_each(x.roll(shift, 1).pad({{0, 0}, {shift, 1}}, PadMode::Reflect), [&](int64_t k) {
      const int64_t width = columns + shift + 1, at = std::abs(k % width - shift);
      return k / width * columns + (std::min(at, 2 * columns - 2 - at) + columns - shift) % columns;
    });
  }
}

TEST_P(OnEveryDevice, ALoopThatNeverReadsDoesNotHoldEveryBuffer) {
  constexpr int64_t kBytes = 16 << 20;
  Tensor total = counting({4});
  const int64_t before = stats().live_bytes;
  int64_t most = 0;
  for (int round = 0; round < 100; ++round) {
    const Tensor fresh = Tensor::empty(DType::I32, {kBytes / 4}, device).slice(0, {0, 4});
    fresh.assign(round);
    total = total + fresh;
    most = std::max(most, stats().live_bytes - before);
  }
  EXPECT_LT(most, 40 * kBytes);
  EXPECT_EQ(ints(total), Ints({4950, 4951, 4952, 4953}));
}

TEST_P(OnEveryDevice, AConcatenationOfThousandsSharesItsKernels) {
  const Tensor whole = counting({3, 3000});
  std::vector<Tensor> parts;
  for (int64_t start = 0, width = 2; start < 3000; start += width, width = width % 5 + 2)
    parts.push_back(whole.slice(1, {start, start + width}));
  EXPECT_LE(cost_of([&] { expect_each(concat(parts, 1), [](int64_t k) { return k; }); }).compiles, 6);
}

TEST_P(OnEveryDevice, ARepeatedStencilIsSplit) {
  constexpr int64_t kSide = 20;
  Tensor x = counting({kSide, kSide});
  Ints expected = ints(x);
  for (int round = 0; round < 100; ++round) {
    x = (x.roll(1, 0) + x.roll(-1, 0) + x.roll(1, 1) + x.roll(-1, 1) + x) & 1023;
    const Ints old = expected;
    const auto at = [&](int64_t row, int64_t column) {
      return old[(row + kSide) % kSide * kSide + (column + kSide) % kSide];
    };
    for (int64_t k = 0, row = 0, column = 0; k < kSide * kSide; ++k, row = k / kSide, column = k % kSide)
      expected[k] = (at(row - 1, column) + at(row + 1, column) + at(row, column - 1) + at(row, column + 1) +
                     at(row, column)) &
                    1023;
  }
  EXPECT_LE(cost_of([&] { EXPECT_EQ(ints(x), expected); }).compiles, 3);
}

void on_small_stack(std::function<void()> work) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 512 << 10);
  pthread_t thread{};
  const auto run = [](void* argument) -> void* {
    (*static_cast<std::function<void()>*>(argument))();
    return nullptr;
  };
  ASSERT_EQ(pthread_create(&thread, &attributes, run, &work), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

TEST(LongChains, AMillionOperationsFitASmallStack) {
  on_small_stack([] {
    Tensor sums = Tensor::from<int32_t>({0, 1, 2, 3}), views = sums;
    for (int k = 0; k < 1'000'000; ++k) {
      sums = k % 2 == 0 ? sums + 1 : sums.flip(0);
      views = views.flip(0);
    }
    EXPECT_EQ(ints(sums), Ints({500'000, 500'001, 500'002, 500'003}));
    EXPECT_EQ(ints(views.flip(0)), Ints({3, 2, 1, 0}));
  });
}

TEST(LongChains, MapsThatNeverSimplifyAreSplitToo) {
  on_small_stack([] {
    // Each round is the perfect shuffle of 35 elements, which puts at k the one from 7 k modulo 34.
    Tensor x = arange(0, 35, 1, DType::I32).copy();
    int64_t factor = 1;
    for (int round = 0; round < 300; ++round, factor = factor * 7 % 34) x = x.reshape({5, 7}).T().flatten();
    expect_each(x, [&](int64_t k) { return k == 34 ? k : k * factor % 34; });
  });
}

}  // namespace
}  // namespace tvjit
