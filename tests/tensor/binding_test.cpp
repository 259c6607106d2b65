// Values over memory that other code can change.
#include "tvjit/binding.h"

#include "runtime/device/backend.h"
#include "tests/tensor/device_fixture.h"

namespace tvjit {
namespace {

constexpr int64_t kLarge = 100'000;

struct Neighbour final : Lender {
  bool may_write() override { return holds_it; }
  void check_in_place() override {
    if (has_moved_it) throw ValueError("moved");
  }

  /// Borrows the memory of `owner`.
  Tensor lend(const Tensor& owner) {
    memory = owner.memory();
    Tensor borrowed = Tensor::borrow(memory);
    watch(borrowed, *this);
    return borrowed;
  }

  /// Sets all to zero, and tells no tensor.
  void overwrite() const {
    const auto storage = std::static_pointer_cast<Storage>(memory.owner);
    backend_of(memory.device).clear(storage, storage->data, storage->bytes);
  }

  Memory memory;
  bool holds_it = true, has_moved_it = false;
};

TEST_P(OnEveryDevice, AValueCopiesWhatOtherCodeMayChange) {
  Neighbour neighbour;
  const Tensor x = neighbour.lend(counting({kLarge / 100, 100}));
  const Tensor whole = x + x, column = x.T()[1].broadcast_to({2, kLarge / 100}) * 2, row = x[{of({1})}];
  EXPECT_FALSE(whole.is_evaluated());
  neighbour.overwrite();
  expect_each(x, [](int64_t) { return 0; });
  expect_each(whole, [](int64_t k) { return 2 * k; });
  expect_each(column, [](int64_t k) { return k % (kLarge / 100) * 200 + 2; });
  expect_each(row, [](int64_t k) { return 100 + k; });

  neighbour.holds_it = false;
  EXPECT_EQ(cost_of([&] { std::ignore = x + 1; }).allocations, 0);
  neighbour.has_moved_it = true;
  EXPECT_THAT([&] { ints(x + 1); }, throws<ValueError>("moved"));
}

TEST_P(OnEveryDevice, ALoanCopiesOnlyForWhatOutlivesItUnevaluated) {
  Neighbour neighbour;
  const Tensor x = neighbour.lend(counting({kLarge}));
  Tensor result, kept, abandoned;
  const Stats cost = cost_of([&] {
    Loan loan({&x, 1}, {});
    kept = x * 3;
    result = loan.add_result(x.flip()).value();
    loan.finish();
  });
  EXPECT_EQ(cost.allocations, 2);
  EXPECT_TRUE(result.is_evaluated() && kept.is_evaluated());
  {
    const Loan loan({&x, 1}, {});
    abandoned = (x + 1).flip();
  }
  neighbour.overwrite();
  expect_each(result, [](int64_t k) { return kLarge - 1 - k; });
  expect_each(kept, [](int64_t k) { return 3 * k; });
  expect_each(abandoned, [](int64_t k) { return kLarge - k; });
}

TEST_P(OnEveryDevice, AWriteNeverRaisesTheErrorOfAReader) {
  const Tensor table = counting({kLarge, 2}), good = table[{of({-1, 3})}],
               bad = table[{of({3, int32_t{kLarge}})}];
  const Stats cost = cost_of([&] {
    table.assign(0);
    synchronize(device);
  });
  EXPECT_LT(cost.live_bytes, 100);
  EXPECT_EQ(ints(good), Ints({2 * kLarge - 2, 2 * kLarge - 1, 6, 7}));
  EXPECT_THAT([&] { ints(bad); }, throws<IndexError>("index 100000"));
}

TEST_P(OnEveryDevice, AWriteIntoWhatARunTimeIndexPickedIsRefused) {
  const Tensor x = counting({3, 2}), index = of({1})[0];
  EXPECT_THAT([&] { x[{index}][0].assign(9); }, throws<ValueError>("would be lost"));
  EXPECT_THAT([&] { x.narrow(0, index, 2).eval() += 9; }, throws<ValueError>("would be lost"));
}

}  // namespace
}  // namespace tvjit
