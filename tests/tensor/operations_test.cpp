// The C++ spellings, their errors, and what they cost. tests/programs holds the values against NumPy.
#include <cmath>

#include <llvm/ADT/APFloat.h>

#include "tests/tensor/device_fixture.h"

namespace tvjit {

INSTANTIATE_TEST_SUITE_P(All, OnEveryDevice, testing::Values(Device::cpu(), Device::cuda()),
                         [](const auto& info) { return info.param.is_cuda() ? "cuda" : "cpu"; });

namespace {

TEST_P(OnEveryDevice, RecordingMovesNothingAndAViewNeedsNoKernel) {
  const Tensor x = counting({4, 6});
  const Stats cost = cost_of([&] {
    const Tensor lazy = exp(x.T().flatten()) + arange(24) + full(DType::F64, {1 << 30, 24}, 1);
    EXPECT_FALSE(lazy.is_evaluated());
    EXPECT_EQ(x.T().slice(0, {1, 5}).reshape({2, 2, 4}).view<const int32_t>().strides(), Dims({2, 1, 6}));
    // NumPy would copy here, but the chain as a whole is a view.
    const auto view = x.T().flatten().slice(0, {1, {}, 4}).view<const int32_t>();
    EXPECT_EQ(view.data(), x.view<const int32_t>().data() + 6);
    EXPECT_EQ(view.strides(), Dims({1}));
    EXPECT_EQ(x.reshape({2, 12}).contiguous().memory().data, x.memory().data);
  });
  EXPECT_EQ(cost.launches, 0);
  EXPECT_EQ(cost.allocations, 0);
}

TEST_P(OnEveryDevice, AnyOtherChainIsOneKernel) {
  const Tensor x = counting({2, 3});
  const auto expect_one = [&](const Tensor& chain, const Ints& expected) {
    const Stats cost = cost_of([&] { EXPECT_EQ(ints(chain), expected); });
    EXPECT_EQ(cost.launches, 1);
    EXPECT_EQ(cost.allocations, 1);
  };
  expect_one(x.T(), {0, 3, 1, 4, 2, 5});
  expect_one(x.flip(1).mT().flatten()[{Slice{1}}], {5, 1, 4, 0, 3});
  expect_one(concat({x.pad({{0, 0}, {1, 0}}, PadMode::Constant, 9).roll(1, 1), x.tile({1, 2})}, 1)[1],
             {5, 9, 3, 4, 3, 4, 5, 3, 4, 5});
  expect_one(x.take(of({2, -3}), 1).rearrange("a b -> (b a)") * 2, {4, 10, 0, 6});
  expect_one(x.narrow(1, of({1})[0], 2), {1, 2, 4, 5});
}

TEST_P(OnEveryDevice, SomeOperationsGiveSeveralViews) {
  const Tensor x = counting({2, 3});
  const std::vector<Tensor> columns = x.unstack(-1), stretched = broadcast_arrays({x[0], x});
  ASSERT_EQ(columns.size(), 3);
  columns[1].assign(9);
  EXPECT_EQ(ints(columns[2]), Ints({2, 5}));
  EXPECT_EQ(ints(stretched[0]), Ints({0, 9, 2, 0, 9, 2}));
  EXPECT_THROW((void)x.unstack(2), AxisError);
  EXPECT_THROW(broadcast_arrays({x, x.T()}), ValueError);
}

TEST_P(OnEveryDevice, SplitTakesACountOrPositions) {
  const Tensor x = counting({6});
  EXPECT_EQ(ints(x.split(2)[1]), Ints({3, 4, 5}));
  EXPECT_EQ(ints(x.split(Dims{2})[1]), Ints({2, 3, 4, 5}));
  x.split(3)[1].assign(9);
  EXPECT_EQ(ints(x), Ints({0, 1, 9, 9, 4, 5}));
}

TEST_P(OnEveryDevice, EveryTypeMoves) {
  for (const DTypeInfo& type : kDTypes) {
    std::vector<uint8_t> bytes(6 * static_cast<size_t>(type.size)), moved(bytes.size()), expected;
    std::iota(bytes.begin(), bytes.end(), 0xf0);
    for (const int64_t k : {0, 3, 1, 4, 2, 5})
      expected.insert(expected.end(), bytes.begin() + k * type.size, bytes.begin() + (k + 1) * type.size);
    Tensor::from_host(bytes.data(), type.type, {2, 3}, device).T().to_host(moved.data());
    EXPECT_EQ(moved, expected) << type.name;
  }
}

TEST_P(OnEveryDevice, BitcastRescalesTheLastAxisOfAnyTensor) {
  const Tensor x = counting({2, 8}), shifted = x + 1;
  for (const DType type : {DType::U8, DType::F16, DType::I64, DType::C64, DType::C128}) {
    EXPECT_EQ(ints(x.bitcast(type).flip(0).bitcast(DType::I32)), ints(x.flip(0))) << name_of(type);
    EXPECT_EQ(ints(shifted.bitcast(type).copy().bitcast(DType::I32)), ints(x + 1)) << name_of(type);
  }
  EXPECT_EQ(ints(x[{0, Slice{1, 5}}].bitcast(DType::C128).pad({{0, 1}}).bitcast(DType::I32)),
            Ints({1, 2, 3, 4, 0, 0, 0, 0}));
}

/// The bits of `value` rounded to a small float, by LLVM's own arithmetic. Any NaN gives -1.
int rounded_bits(float value, const llvm::fltSemantics& format) {
  llvm::APFloat number(value);
  bool is_inexact = false;
  number.convert(format, llvm::APFloat::rmNearestTiesToEven, &is_inexact);
  return number.isNaN() ? -1 : static_cast<int>(number.bitcastToAPInt().getZExtValue());
}

TEST_P(OnEveryDevice, SmallFloatsRoundToNearestEven) {
  // Each upper half, with lower halves on and beside every tie.
  std::vector<float> values;
  for (uint32_t high = 0; high < 1 << 16; ++high)
    for (const uint32_t low : {0, 1, 0x1000, 0x3000, 0x8000, 0xffff})
      values.push_back(std::bit_cast<float>(high << 16 | low));
  using llvm::APFloat;
  for (const auto& entry :
       {std::pair(DType::F16, &APFloat::IEEEhalf()), std::pair(DType::BF16, &APFloat::BFloat()),
        std::pair(DType::F8E4M3, &APFloat::Float8E4M3FN()),
        std::pair(DType::F8E5M2, &APFloat::Float8E5M2())}) {
    const Tensor small = of(values).astype(entry.first).eval();
    const Tensor back = small.astype(DType::F32).eval();
    const Ints bits =
        ints(where(isnan(back), -1,
                   small.bitcast(size_of(entry.first) == 1 ? DType::U8 : DType::U16).astype(DType::I32)));
    const std::vector<float> widened = back.to_vector<float>();
    for (size_t k = 0; k < values.size(); ++k) {
      const int expected = rounded_bits(values[k], *entry.second);
      if (bits[k] == expected &&
          (expected < 0 ||
           widened[k] ==
               APFloat(*entry.second, llvm::APInt(8 * size_of(entry.first), expected)).convertToFloat()))
        continue;
      FAIL() << name_of(entry.first) << " of " << values[k] << " has the bits " << bits[k]
             << " and widens to " << widened[k];
    }
  }
}

template <class T>
void expect_accurate_maths(Device device) {
  std::vector<T> values(4000);
  for (size_t k = 0; k < values.size(); ++k) values[k] = std::exp(static_cast<T>(k) / 400 - 6);
  const Tensor x = Tensor::from(values, device);
  const std::vector<std::pair<Tensor, long double (*)(long double)>> functions{
      {exp(x), expl}, {log(x), logl}, {tanh(x), tanhl},
      {sin(x), sinl}, {cos(x), cosl}, {pow(x, 2.25), [](long double v) { return powl(v, 2.25); }}};
  for (const auto& [tensor, exact] : functions) {
    const std::vector<T> results = tensor.template to_vector<T>();
    for (size_t k = 0; k < values.size(); ++k) {
      const auto magnitude = static_cast<T>(std::abs(exact(values[k])));
      ASSERT_LE(std::abs(results[k] - exact(values[k])),
                4 * (std::nextafter(magnitude, 2 * magnitude + 1) - magnitude))
          << values[k];
    }
  }
}

TEST_P(OnEveryDevice, MathsIsWithinFourUlp) {
  expect_accurate_maths<float>(device);
  expect_accurate_maths<double>(device);
}

TEST_P(OnEveryDevice, IntegersCompareByValue) {
  const Tensor small = of<uint8_t>({0, 255}), negative = of<int64_t>({-1, INT64_MAX}),
               large = of<uint64_t>({UINT64_MAX, uint64_t{1} << 63});
  EXPECT_EQ((small < 300).to_vector<bool>(), std::vector({true, true}));
  EXPECT_EQ((small == -1).to_vector<bool>(), std::vector({false, false}));
  EXPECT_EQ((negative < large).to_vector<bool>(), std::vector({true, true}));
  EXPECT_EQ((large > -1).to_vector<bool>(), std::vector({true, true}));
  EXPECT_EQ(clip(small, -5, 300).to_vector<uint8_t>(), std::vector<uint8_t>({0, 255}));
}

TEST_P(OnEveryDevice, ABadIndexIsCaughtAndTheDeviceGoesOn) {
  const Tensor x = counting({10, 8});
  EXPECT_THAT([&] { ints(x.take(of({1, 12}), 0)); },
              throws<IndexError>("index 12 is out of range for an axis of extent 10"));
  EXPECT_THAT([&] { ints(x[{of<uint64_t>({UINT64_MAX})}]); }, throws<IndexError>("18446744073709551615"));
  // These indices move nothing, but are no less wrong.
  EXPECT_THAT([&] { ints(x[0].broadcast_to({3, 8})[{of({3})}]); }, throws<IndexError>("extent 3"));
  EXPECT_THAT([&] { ints(x.slice(0, {0, 1})[{of({-2})}]); }, throws<IndexError>("index -2"));
  EXPECT_THAT([&] { ints(where(false, x[{of({10})}], 0)); }, throws<IndexError>("index 10"));
  EXPECT_EQ(ints(x[{of({-1}), 7}]), Ints({79}));
}

TEST_P(OnEveryDevice, ARunFromALoadedPositionWrapsAndFails) {
  const Tensor x = counting({100});
  for (const int position : {0, 3, 36, -5, -100})
    expect_each(x[{of({position})[0] + arange(0, 64, 1, DType::I32)}],
                [&](int64_t k) { return (position + k + 100) % 100; });
  EXPECT_THAT([&] { ints(x[{of<int64_t>({37})[0] + arange(64)}]); }, throws<IndexError>("index 100"));
}

TEST_P(OnEveryDevice, ConstantsFollowTheirOperands) {
  const Tensor sum =
      counting({3}) + constant(DType::I32, {3}, {10, 20, 30}) + arange(0, 3, 1, DType::I32).to(device).eval();
  EXPECT_EQ(sum.device(), device);
  EXPECT_EQ(ints(sum.to(Device::cpu()).to(device)), Ints({10, 22, 34}));
}

TEST(Arguments, FailAtTheCallWithTheValues) {
  const Tensor x = Tensor::input(DType::U8, {4, 6});
  const auto ignore = [](const Tensor&) {};
  EXPECT_THAT([&] { ignore(x.reshape({5, 5})); },
              throws<ValueError>("[4, 6] has 24 elements, but [5, 5] needs 25"));
  EXPECT_THAT([&] { ignore(x.permute({0, -2})); }, throws<ValueError>("axis 0 is repeated"));
  EXPECT_THAT([&] { ignore(x.flip(2)); }, throws<AxisError>("axis 2 is out of range"));
  EXPECT_THAT([&] { ignore(x[4]); }, throws<IndexError>("index 4 is out of range for axis 0 of extent 4"));
  EXPECT_THAT([&] { ignore(x[{constant(DType::I64, {1}, {-5})}]); }, throws<IndexError>("index -5"));
  EXPECT_THAT([&] { ignore(x[{x > 0}]); }, throws<IndexError>("use where"));
  EXPECT_THAT([&] { ignore(x.broadcast_to({6})); }, throws<ValueError>("does not broadcast to [6]"));
  EXPECT_THAT([&] { ignore(x.reshape(Dims::filled(65, 1))); }, throws<ValueError>("at most 64 axes"));
  EXPECT_THAT([&] { ignore(x.rearrange("a (b c) -> a b c")); }, throws<ValueError>("all but one of (b c)"));
  EXPECT_THAT([&] { ignore(x + 300); }, throws<OverflowError>("300 does not fit in u8"));
  EXPECT_THAT([&] { ignore(x * 0.5 & 1); }, throws<TypeError>("takes integers"));
  EXPECT_THAT([&] { ignore(x + Tensor::input(DType::U8, {6}, Device::cuda())); },
              throws<ValueError>("on cpu and cuda:0"));
  EXPECT_THAT([&] { ignore(x.T().copy()); }, throws<ValueError>("has no elements"));
  EXPECT_THAT([&] { ignore(Tensor().T()); }, throws<ValueError>("not defined"));
  EXPECT_THAT([&] { ignore(full(DType::F32, {1 << 30, 1 << 30}, 0).copy()); },
              throws<MemoryError>("too large"));
}

}  // namespace
}  // namespace tvjit
