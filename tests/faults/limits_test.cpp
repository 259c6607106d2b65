// The limits in docs/limits.md: what is past one is refused at once, and what is near one works.
#include <sys/resource.h>

#include "tests/faults/support.h"
#include "tvjit/inspect.h"

namespace tvjit {
namespace {

constexpr int64_t kHuge = int64_t{1} << 61;

TEST(Limits, AreRefusedUnderACapOnMemoryAndTime) {
  expect_with_new_simulator([](gpu_sim::Control& sim) {
    sim.configure({.memory_bytes = 1 << 20});
    const rlimit seconds{20, 20}, bytes{1 << 30, 1 << 30};
    setrlimit(RLIMIT_CPU, &seconds);
    setrlimit(RLIMIT_DATA, &bytes);
    for (const Device device : {Device::cpu(), Device::cuda()}) {
      const Tensor x = Tensor::from<int32_t>({1, 2}, device);
      const Tensor deep = x.reshape({2, 1}) + full(DType::I32, Dims::filled(kMaxRank, 1), 0);
      EXPECT_EQ(ints(deep.T() + 1), Ints({2, 3}));
      EXPECT_THAT([&] { return deep.unsqueeze(0); }, throws<ValueError>("64"));
      EXPECT_THAT([&] { return deep.windows(-1, 1); }, throws<ValueError>("64"));
      EXPECT_THAT([&] { return x.broadcast_to({kHuge, 4, 2}); }, throws<ValueError>("2^63"));
      EXPECT_THAT([&] { return x.pad({{kHuge, kHuge}}); }, throws<ValueError>("2^62"));
      EXPECT_THROW(std::ignore = x.tile({2 * kHuge}), ValueError);
      EXPECT_THROW(std::ignore = x.repeat(2 * kHuge), ValueError);

      const Tensor vast = x.broadcast_to({kHuge, 2}) + 1;
      EXPECT_EQ(ints(vast.flatten().slice(0, {-3})), Ints({3, 2, 3}));
      EXPECT_THROW(vast.eval(), MemoryError);
      for (const int64_t rows : {int64_t{1} << 28, int64_t{1} << 50}) {
        const Tensor large = vast.slice(0, {0, rows});
        EXPECT_THROW(large.eval(), MemoryError);
        EXPECT_THROW(large.put(x - 1, 0)[0].eval(), MemoryError);
      }
      // Temporaries whose bytes add up to 2^64.
      const Function wasteful([](std::span<const Tensor> in) {
        const Tensor large = in[0].astype(DType::I64).broadcast_to({int64_t{1} << 50, 2});
        for (int k = 0; k < 1024; ++k) std::ignore = large.copy();
        return Tensors{in[0]};
      });
      EXPECT_THROW(wasteful({x}), MemoryError);
      EXPECT_EQ(ints(x + 1), Ints({2, 3}));
    }
  });
}

using GpuLimits = OnSimulator;

TEST_F(GpuLimits, AGridPastTheLargestIsRefused) {
  const Tensor x = Tensor::from<int32_t>({1, 2}, gpu), index = (x - 1).copy().broadcast_to({kHuge / 8, 2});
  EXPECT_THROW(x.put_in_place(index, 1), MemoryError);
  EXPECT_THAT([&] { x.put_add_in_place(index, 1, {.mode = PutMode::Drop}); }, throws<ValueError>("blocks"));
  EXPECT_EQ(ints(x), Ints({1, 2}));
}

TEST(OldestDriver, TakesTheParametersOfManyInputsWithChangingShapes) {
  expect_with_new_simulator([](gpu_sim::Control& sim) {
    std::ignore = backend_of(Device::cuda()).load(increment_source);
    sim.configure({.driver_version = 12000});
    constexpr int kInputs = 90, kRank = 12;
    const Tensor source = arange(0, 1 << 14, 1, DType::I32).to(Device::cuda()).copy();
    for (const int64_t least_stride : {3, 5}) {
      Tensor sum = full(DType::I32, {}, 0);
      Dims total = Dims::filled(kRank, 0);
      for (int k = 0; k < kInputs; ++k) {
        Dims strides = total;
        for (int axis = 0; axis < kRank; ++axis) total[axis] += strides[axis] = least_stride + 2 * (k + axis);
        sum = sum + source.as_strided(Dims::filled(kRank, 2), strides);
      }
      expect_each(sum, [&](int64_t position) {
        int64_t expected = 0;
        for (int axis = 0; axis < kRank; ++axis)
          expected += (position >> (kRank - 1 - axis) & 1) * total[axis];
        return expected;
      });
    }
  });
}

TEST(LongChains, OfViewsOfMemoryAreCutShort) {
  const Tensor x = Tensor::from<int32_t>({1, 2, 3});
  Tensor view = x;
  for (int k = 0; k < 3 * 16'384 + 5; ++k) view = view.flip(0);
  EXPECT_LT(dump({view}, "graph").size(), 1000);
  const Tensor before = view + 0;
  x[0].assign(7);
  view[0].assign(8);
  EXPECT_EQ(ints(before), Ints({3, 2, 1}));
  EXPECT_EQ(ints(view), Ints({8, 2, 7}));
}

TEST(LongChains, OfRollsAreSplitBeforeTheirIndicesGrowHuge) {
  Tensor lazy = arange(0, 30 * 42, 1, DType::I32).reshape({30, 42}).copy(), stepwise = lazy;
  const auto step = [](const Tensor& x) { return x.roll(3, 0).reshape({42, 30}).roll(5, 1).T(); };
  for (int round = 0; round < 12; ++round) {
    lazy = step(lazy);
    stepwise = step(stepwise).copy();
  }
  const int64_t launches = stats().launches;
  EXPECT_EQ(ints(lazy), ints(stepwise));
  EXPECT_EQ(stats().launches - launches, 2);
}

TEST_F(GpuLimits, NestedBordersAreScheduledInBoundedTime) {
  Tensor lazy = arange(0, 30 * 42, 1, DType::I32).to(gpu).reshape({30, 42}).copy(), stepwise = lazy;
  const auto step = [](const Tensor& x) {
    return x.pad({{2, 0}, {0, 3}}, PadMode::Reflect)[{Slice{0, 30}, Slice{3}}].reshape({42, 30}).T();
  };
  for (int round = 0; round < 12; ++round) {
    lazy = step(lazy);
    stepwise = step(stepwise).copy();
  }
  EXPECT_EQ(ints(lazy), ints(stepwise));
}

TEST(ManyOutputs, AreWrittenByOneCall) {
  constexpr int kCount = 500;
  const Function spread([](std::span<const Tensor> in) {
    Tensors results;
    for (int k = 0; k < kCount; ++k) results.push_back(in[0] + k);
    return results;
  });
  Tensors outputs;
  for (int k = 0; k < kCount; ++k) outputs.push_back(Tensor::empty(DType::I32, {1}));
  spread.call(std::vector<Operand>{Tensor::from<int32_t>({5})}, outputs);
  expect_each(concat(outputs), [](int64_t k) { return k + 5; });
}

}  // namespace
}  // namespace tvjit
