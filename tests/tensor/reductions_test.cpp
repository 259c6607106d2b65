// The C++ spellings of the reductions and products, their order, and their errors.
#include "tvjit/reductions.h"

#include <cmath>
#include <random>

#include "tests/tensor/device_fixture.h"

namespace tvjit {
namespace {

using Floats = std::vector<float>;
using Longs = std::vector<int64_t>;
using testing::FloatNear;
using testing::HasSubstr;
using testing::Pointwise;
using testing::ThrowsMessage;

/// Of many sizes, so that another order of addition gives other bits.
Floats noise(int64_t count) {
  std::mt19937 random(count);
  std::normal_distribution<float> normal;
  Floats values(count);
  for (float& value : values) value = normal(random) * std::exp(2 * normal(random));
  return values;
}

float pair_tree(Floats terms) {
  for (size_t count = terms.size(); count > 1; count = (count + 1) / 2)
    for (size_t k = 0; k < count; k += 2) terms[k / 2] = k + 1 < count ? terms[k] + terms[k + 1] : terms[k];
  return terms[0];
}

Longs longs(const Tensor& tensor) { return tensor.to_vector<int64_t>(); }
Floats floats(const Tensor& tensor) { return tensor.to_vector<float>(); }

TEST_P(OnEveryDevice, AReductionTakesOneAxisSeveralAllOrNone) {
  const Tensor x = counting({2, 3, 2});
  EXPECT_EQ(longs(x.sum()), Longs({66}));
  EXPECT_EQ(longs(x.sum(-2)), Longs({6, 9, 24, 27}));
  EXPECT_EQ(longs(sum(x, {2, 0})), Longs({14, 22, 30}));
  EXPECT_EQ(x.sum({}, /*keepdims=*/true).shape(), Dims({1, 1, 1}));
  EXPECT_EQ(x.sum(Dims()).shape(), x.shape());
  EXPECT_EQ(ints(prod(x + 1, 2, false, DType::I32)), Ints({2, 12, 30, 56, 90, 132}));
}

TEST_P(OnEveryDevice, ExtremesTheirPositionsAndTruths) {
  const Tensor x = of({3, -1, 3, 0, 7, -1}).reshape({2, 3});
  EXPECT_EQ(ints(x.min(1)), Ints({-1, -1}));
  EXPECT_EQ(ints(max(x, 0)), Ints({3, 7, 3}));
  EXPECT_EQ(longs(x.argmax(1)), Longs({0, 1}));
  EXPECT_EQ(longs(argmin(x.T())), Longs({2}));
  EXPECT_EQ(longs(x.count_nonzero(1)), Longs({3, 2}));
  EXPECT_EQ(x.all(1).to_vector<bool>(), std::vector({true, false}));
  EXPECT_EQ(any(x > 5, 0).to_vector<bool>(), std::vector({false, true, false}));
}

TEST_P(OnEveryDevice, Statistics) {
  const Tensor x = of<float>({1, 3, 5, 7});
  EXPECT_EQ(floats(x.mean()), Floats({4}));
  EXPECT_EQ(floats(x.var()), Floats({5}));
  EXPECT_EQ(floats(tvjit::std(x, 0, false, /*correction=*/-1)), Floats({2}));
  EXPECT_EQ(counting({4}).mean().to_vector<double>(), std::vector({1.5}));
  const Tensor large = of<float>({1000, 1000, -INFINITY});
  EXPECT_EQ(floats(softmax(large)), Floats({0.5, 0.5, 0}));
  EXPECT_THAT(floats(large.logsumexp()), Pointwise(FloatNear(1e-4F), {1000.6931F}));
  EXPECT_THAT(floats(large.log_softmax()[0]), Pointwise(FloatNear(1e-6F), {-0.693147F}));
}

TEST_P(OnEveryDevice, Products) {
  const Tensor a = counting({2, 3}), b = counting({3, 2});
  const Ints product{10, 13, 28, 40};
  EXPECT_EQ(ints(matmul(a, b)), product);
  EXPECT_EQ(ints(a.tensordot(b, 1)), product);
  EXPECT_EQ(ints(tensordot(a.T(), b.T(), {0}, {1})), product);
  EXPECT_EQ(ints(einsum("ij,jk", {a, b})), product);
  EXPECT_EQ(ints(einsum("ij,ji->", {a, b})), Ints({50}));
  EXPECT_EQ(ints(vecdot(a, a[0])), Ints({5, 14}));
}

TEST_P(OnEveryDevice, ASumIsAPairTreeAloneInABatchAndDownAColumn) {
  for (const int64_t length : {3, 49, 1000}) {
    constexpr int64_t kRows = 37;
    const Floats values = noise(kRows * length);
    Floats expected;
    for (auto row = values.begin(); row != values.end(); row += length)
      expected.push_back(pair_tree({row, row + length}));
    const Tensor x = of(values).reshape({kRows, length});
    EXPECT_EQ(floats(x.sum(1)), expected);
    EXPECT_EQ(floats(x.T().contiguous().sum(0)), expected);
    EXPECT_EQ(floats(x[5].sum()), Floats({expected[5]}));
    EXPECT_EQ(floats(x.T().contiguous().T().sum()), Floats({pair_tree(values)}));
  }
}

TEST_P(OnEveryDevice, AnEmptySumStaysOnItsDevice) {
  const Tensor total = counting({2, 0}).sum(1);
  EXPECT_EQ(total.device(), device);
  EXPECT_EQ(longs(total), Longs({0, 0}));
}

TEST(Reductions, SayWhatIsWrong) {
  const Tensor x = Tensor::input(DType::F32, {2, 0, 3});
  EXPECT_THAT([&] { (void)x.sum(3); }, ThrowsMessage<AxisError>(HasSubstr("sum: axis 3 is out of range")));
  EXPECT_THAT([&] { (void)x.mean({0, -3}); }, ThrowsMessage<ValueError>(HasSubstr("axis 0 is repeated")));
  EXPECT_THAT([&] { (void)x.max(1); }, ThrowsMessage<ValueError>(HasSubstr("hold no elements")));
  EXPECT_THAT([&] { (void)x.matmul(x); }, ThrowsMessage<ValueError>(HasSubstr("has extent 3")));
  EXPECT_THAT([&] { (void)x.astype(DType::F8E4M3).sum(); },
              ThrowsMessage<TypeError>(HasSubstr("sum: f8e4m3 has no arithmetic")));
}

}  // namespace
}  // namespace tvjit
