#include <numeric>
#include <random>

#include <gtest/gtest.h>

#include "tvjit/tensor_view.h"

namespace tvjit {
namespace {

using View = TensorView<int>;
using Offsets = std::vector<int64_t>;

/// Every element's offset, in row-major order.
Offsets enumerate(const Shape& shape, int64_t origin = 0) {
  Offsets offsets{origin};
  for (int axis = 0; axis < shape.rank(); ++axis) {
    Offsets finer;
    for (int64_t offset : offsets)
      for (int64_t i = 0; i < shape.dims[axis]; ++i) finer.push_back(offset + i * shape.strides[axis]);
    offsets = std::move(finer);
  }
  return offsets;
}

Offsets enumerate(const View& view) { return enumerate(view.stride_map(), view.offset()); }

class RandomShapes : public testing::Test {
 protected:
  int pick(int64_t count) { return static_cast<int>(random_() % count); }

  /// Mostly runs of adjoining axes, with some gaps, reversals and broadcasts.
  Shape next_shape() {
    Shape shape;
    int64_t stride = 1;
    for (int axes = pick(5); axes > 0; --axes) {
      if (pick(3) == 0) stride = stride * (pick(5) - 2) + pick(2);
      shape.dims.insert(0, 1 + pick(4));
      shape.strides.insert(0, stride);
      stride *= shape.dims[0];
    }
    return shape;
  }

  Dims factors(int64_t count) {
    Dims dims;
    while (count > 1) {
      const int64_t factor = 1 + pick(count);
      if (count % factor != 0) continue;
      dims.push_back(factor);
      count /= factor;
    }
    return dims;
  }

 private:
  std::mt19937 random_{1};
};

TEST_F(RandomShapes, QueriesAgreeWithEnumeration) {
  for (int trial = 0; trial < 2000; ++trial) {
    const Shape shape = next_shape();
    const Offsets offsets = enumerate(shape);
    Offsets ascending(offsets.size());
    std::iota(ascending.begin(), ascending.end(), 0);
    const auto [lowest, highest] = std::ranges::minmax(offsets);
    ASSERT_EQ(shape.num_elements(), std::ssize(offsets)) << shape;
    ASSERT_EQ(shape.is_contiguous(), offsets == ascending) << shape;
    ASSERT_EQ(shape.span().first, lowest) << shape;
    ASSERT_EQ(View(shape).capacity(), highest - lowest + 1) << shape;
    ASSERT_EQ(enumerate(shape.coalesce()), offsets) << shape;
    ASSERT_EQ(enumerate(View(shape).squeeze()), offsets) << shape;
    ASSERT_EQ(enumerate(View(shape).unsqueeze(pick(shape.rank() + 1)).value()), offsets) << shape;
  }
}

TEST_F(RandomShapes, ReshapeSucceedsExactlyWhereStridesExist) {
  int refused = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    const Shape shape = next_shape();
    const Offsets offsets = enumerate(shape);
    // One step along each axis fixes the only strides that could work.
    Shape candidate(factors(shape.num_elements()));
    for (int64_t& stride : candidate.strides) stride = stride < std::ssize(offsets) ? offsets[stride] : 0;
    const std::optional<Shape> reshaped = shape.reshape(candidate.dims);
    ASSERT_EQ(reshaped.has_value(), enumerate(candidate) == offsets) << shape << " to " << candidate.dims;
    ASSERT_EQ(reshaped ? enumerate(*reshaped) : offsets, offsets);
    refused += !reshaped;
  }
  EXPECT_GT(refused, 100);
}

TEST_F(RandomShapes, SliceKeepsTheElementsInItsRange) {
  for (int trial = 0; trial < 1000; ++trial) {
    const View view(nullptr, next_shape(), 1000);
    if (view.ndim() == 0) continue;
    const int axis = pick(view.ndim());
    const int end = pick(view.dim(axis) + 1);
    const int begin = pick(end + 1);
    const Offsets all = enumerate(view);
    Offsets expected;
    for (int64_t i = 0; i < view.numel(); ++i) {
      const int64_t coordinate = i / Shape(view.shape()).strides[axis] % view.dim(axis);
      if (begin <= coordinate && coordinate < end) expected.push_back(all[i]);
    }
    ASSERT_EQ(enumerate(view.slice_dim(axis, begin, end)), expected) << view;
  }
}

TEST(Shape, HandlesRankZeroEmptyAndHighRank) {
  EXPECT_EQ(Shape().num_elements(), 1);
  EXPECT_TRUE(Shape({3, 0, 2}, {1, 7, 9}).is_contiguous());
  EXPECT_EQ(Shape({3, 0}).reshape({0, 5}).value().dims, Dims({0, 5}));
  EXPECT_FALSE(Shape({2, 3}).reshape({7}));
  EXPECT_EQ(Shape(Dims::filled(62, 2)).strides[0], int64_t{1} << 61);
}

TEST(Shape, RestridesADiagonal) {
  const AxisStep steps[] = {{0, 0, 1}, {0, 1, -1}};
  EXPECT_EQ(Shape({4, 5}).restride({4}, steps), Shape({4}, {4}));
}

TEST(Shape, RefusesBadArguments) {
  EXPECT_THROW(Shape({2, -1}), ValueError);
  EXPECT_THROW(Shape(Dims::filled(63, 2)), ValueError);
  EXPECT_THROW(Shape(Dims::filled(kMaxRank + 1, 1)), ValueError);
  EXPECT_THROW(Shape({2, 3}, {1}), ValueError);
  EXPECT_THROW(Shape({2, 2}, {INT64_MAX, -1}), ValueError);
  EXPECT_THROW((void)Shape({4}).transpose(), AxisError);
}

TEST(TensorView, WritesThroughAChainAndKeepsItsHint) {
  int data[13] = {};
  const View view = View(data, Shape({3, 4}), 1).with_layout(MemoryLayout::column_major());
  const View part = view.transpose(0, -1).slice(1, 3).unsqueeze(-1)->subview({2, 1, 1}, {0, 2, 0}).squeeze();
  part.at({1}) = 5;
  EXPECT_EQ(data[11], 5);
  EXPECT_EQ(part.layout(), MemoryLayout::column_major());
  EXPECT_EQ(TensorView<const int>(part).at({1}), 5);
  EXPECT_EQ(&View(data, Shape(), 3).at({}), data + 3);
  static_assert(!std::is_convertible_v<TensorView<const int>, View>);
}

TEST(TensorView, RefusesBadArguments) {
  const View view = View::of(4, 6);
  EXPECT_THROW((void)view.dim(2), AxisError);
  EXPECT_THROW((void)view.stride(-3), AxisError);
  EXPECT_THROW((void)view.transpose(0, 2), AxisError);
  EXPECT_THROW((void)view.slice(3, 2), IndexError);
  EXPECT_THROW((void)view.slice(-1, 2), IndexError);
  EXPECT_THROW((void)view.slice(0, 5), IndexError);
  EXPECT_THROW((void)view.subview({2}), ValueError);
  EXPECT_THROW((void)view.subview({2, INT64_MAX}, {0, 1}), IndexError);
  EXPECT_THROW((void)view.linear_index({4, 0}), IndexError);
  EXPECT_THROW((void)view.linear_index({0}), IndexError);
  EXPECT_THROW((void)view.at({0, 0}), ValueError);
  EXPECT_THROW(View(nullptr, Shape({2}), INT64_MAX), ValueError);
  EXPECT_FALSE(View(Dims::filled(kMaxRank, 1)).unsqueeze(0));
}

}  // namespace
}  // namespace tvjit
