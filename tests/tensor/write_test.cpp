#include "tests/tensor/device_fixture.h"

namespace tvjit {
namespace {

TEST_P(OnEveryDevice, AViewAliasesAndAValueDoesNot) {
  const Tensor x = counting({2, 3});
  const Tensor alias = x.T()[{Slice{1}}], value = x.T().flatten();
  // The simplifier finds a view here, but NumPy would have copied.
  const Tensor found = value.slice(0, {.step = 2}).tile({1}).eval(), other = x.roll(0, 0).eval();
  found.assign(-1);
  EXPECT_EQ(ints(x), Ints({0, 1, 2, 3, 4, 5}));
  alias.assign(7);
  EXPECT_EQ(ints(x), Ints({0, 7, 7, 3, 7, 7}));
  EXPECT_EQ(ints(value), Ints({0, 3, 1, 4, 2, 5}));
  EXPECT_EQ(ints(other), Ints({0, 1, 2, 3, 4, 5}));
  EXPECT_EQ(ints(found), Ints({-1, -1, -1}));
}

TEST_P(OnEveryDevice, AnEvaluatedViewOfALazyValueStaysItsAlias) {
  const Tensor value = counting({2, 3}) + 10;
  const Tensor row = value[1].eval(), column = value[{kAll, 0}];
  column.assign(0);
  EXPECT_EQ(ints(row), Ints({0, 14, 15}));
  row[2].assign(1);
  EXPECT_EQ(ints(value), Ints({0, 11, 12, 0, 14, 1}));
}

TEST_P(OnEveryDevice, AnEvaluatedViewLetsGoOfWhatItCameFrom) {
  Tensor kept;
  EXPECT_EQ(cost_of([&] {
              kept = (counting({1000, 100}) * 2)[5].eval();
              synchronize(device);
            }).live_bytes,
            400);
  kept[0].assign(1);
  EXPECT_EQ(ints(kept.slice(0, {0, 2})), Ints({1, 1002}));
}

TEST_P(OnEveryDevice, AViewThatOutlivesItsValueStillAliasesAsRecorded) {
  const Tensor turned = (counting({2, 3}) + 10).T().eval(),
               spaced = (counting({2, 4}) + 10).slice(1, {0, 2}).eval();
  turned.flatten().assign(0);
  spaced.flatten().assign(0);
  spaced.contiguous().assign(0);
  turned.T().flatten()[1].assign(-1);
  EXPECT_EQ(ints(turned), Ints({10, 13, -1, 14, 12, 15}));
  EXPECT_EQ(ints(spaced), Ints({10, 11, 14, 15}));
}

TEST_P(OnEveryDevice, TwoImportsOfOneBufferCountAsOne) {
  const Tensor owner = counting({8});
  const Tensor first = Tensor::borrow(owner.memory()), second = Tensor::borrow(owner.slice(0, {2}).memory());
  const Tensor from_first = first * 2, from_owner = owner + 1;
  second.assign(first.slice(0, {0, 6}));
  EXPECT_EQ(ints(owner), Ints({0, 1, 0, 1, 2, 3, 4, 5}));
  EXPECT_EQ(ints(from_first), Ints({0, 2, 4, 6, 8, 10, 12, 14}));
  EXPECT_EQ(ints(from_owner), Ints({1, 2, 3, 4, 5, 6, 7, 8}));
}

TEST_P(OnEveryDevice, OverlapBehavesAsIfEveryReadCameFirst) {
  constexpr int64_t kSide = 1500;
  const Tensor line = counting({kSide * kSide}), square = counting({kSide, kSide}),
               mirror = counting({kSide * kSide});
  line.slice(0, {1}).assign(line.slice(0, {0, -1}));
  expect_each(line, [](int64_t k) { return std::max<int64_t>(k - 1, 0); });
  square += square.T();
  expect_each(square, [](int64_t k) { return k + k % kSide * kSide + k / kSide; });
  mirror.flip().assign(mirror);
  expect_each(mirror, [](int64_t k) { return kSide * kSide - 1 - k; });
}

TEST_P(OnEveryDevice, NoTemporaryWhereNoneIsNeeded) {
  const Tensor x = counting({1001, 1002});
  const Stats cost = cost_of([&] {
    x += 1;
    x.assign((x - 1) * 2);
    x.slice(1, {.step = 2}) += x.slice(1, {.start = 1, .step = 2});
    x.slice(1, {0, 2}).assign(x.slice(1, {2, 4}));
  });
  EXPECT_EQ(cost.launches, 4);
  EXPECT_EQ(cost.allocations, 0);
  expect_each(x, [](int64_t k) {
    const int64_t from = k % 1002 < 2 ? k + 2 : k;
    return from % 2 == 0 ? 4 * from + 2 : 2 * from;
  });
}

TEST_P(OnEveryDevice, AValueThatWasAssignedKeepsItsElements) {
  const Tensor x = counting({3}), doubled = x * 2;
  x.assign(doubled);
  x.assign(9);
  EXPECT_EQ(ints(doubled), Ints({0, 2, 4}));
}

TEST_P(OnEveryDevice, ABadIndexLeavesTheDestinationAsItWas) {
  const Tensor x = counting({3000}), source = counting({3000}) + 1,
               index = where(arange(3000) == 2999, 3000, counting({3000}).flip()).eval();
  const auto expect_refused = [&](const std::function<void()>& write) {
    EXPECT_THAT(
        [&] {
          write();
          synchronize(device);
        },
        throws<IndexError>("index 3000"));
    expect_each(x, [](int64_t k) { return k; });
  };
  expect_refused([&] { x.put_in_place(index, 0); });
  expect_refused([&] { x.put_add_in_place(index, source, {.unique = true}); });
  expect_refused([&] { x.assign(source.take(index)); });
  expect_refused([&] { x.assign(x.take(index)); });
}

TEST_P(OnEveryDevice, AppendingToAPagedCacheIsOneLaunch) {
  const Tensor cache = Tensor::empty(DType::I32, {4, 2, 3, 2}, device), keys = counting({3, 2, 2}),
               block = of({3, -1, 0}), offset = of({1, 0, 2});
  cache.assign(-1);
  const Stats cost = cost_of([&] { cache.assign({block, kAll, offset}, keys, PutMode::Drop, true); });
  EXPECT_EQ(cost.launches, 1);
  EXPECT_EQ(cost.allocations, 0);
  EXPECT_EQ(ints(cache[{3, kAll, 1}]), Ints({0, 1, 2, 3}));
  EXPECT_EQ(ints(cache[{0, kAll, 2}]), Ints({8, 9, 10, 11}));
  EXPECT_EQ(std::ranges::count(ints(cache), -1), 40);
}

TEST_P(OnEveryDevice, TheLastDuplicateWinsAndAllAdd) {
  constexpr int64_t kUpdates = 200'000, kRows = 1009;
  const Tensor x = counting({kRows}), sums = counting({kRows}), positions = counting({kUpdates}),
               index = (positions * 7 % kRows).eval();
  x.put_in_place(index, positions);
  sums.put_add_in_place(index, 1);
  Ints last(kRows), totals = ints(counting({kRows}));
  for (int k = 0; k < kUpdates; ++k) {
    last[k * 7 % kRows] = k;
    ++totals[k * 7 % kRows];
  }
  EXPECT_EQ(ints(x), last);
  EXPECT_EQ(ints(sums), totals);
}

TEST_P(OnEveryDevice, AScatterMayReadItsOwnDestination) {
  const Tensor x = of({2, 0, 3, 1});
  x.put_in_place(x, x.flip());
  EXPECT_EQ(ints(x), Ints({3, 2, 1, 0}));
}

TEST_P(OnEveryDevice, AWriteMayReplaceTheIndicesThatItChecks) {
  const Tensor x = of({2, 0, 1}), same = of({100}).broadcast_to({3});
  x.assign(same[{x}]);
  EXPECT_EQ(ints(x), Ints({100, 100, 100}));
  EXPECT_THAT(
      [&] {
        x.assign(same[{x}] + 1);
        synchronize(device);
      },
      throws<IndexError>("100"));
  EXPECT_EQ(ints(x), Ints({100, 100, 100}));
}

TEST_P(OnEveryDevice, SomeDestinationsAreRefused) {
  const Tensor x = counting({6});
  Memory memory = x.memory();
  memory.read_only = true;
  EXPECT_THAT([&] { x.windows(0, 3).assign(0); }, throws<ValueError>("overlap"));
  EXPECT_THAT([&] { x.broadcast_to({2, 6}).assign(0); }, throws<ValueError>("overlap"));
  EXPECT_THAT([&] { Tensor::borrow(memory)[0].assign(0); }, throws<ValueError>("read-only"));
  EXPECT_THAT([&] { x.assign(counting({5})); }, throws<ValueError>("[5] and [6]"));
  EXPECT_THAT([&] { x *= 0.5; }, throws<TypeError>("gives f64"));
  x.as_strided({2, 2}, {3, 2}).assign(9);
  EXPECT_EQ(ints(x), Ints({9, 1, 9, 9, 4, 9}));
}

}  // namespace
}  // namespace tvjit
