// Each rewrite is held against plain arithmetic at every point of small boxes.
#include <functional>
#include <random>
#include <set>

#include <gtest/gtest.h>

#include "compiler/index/overlap.h"
#include "compiler/index/rewrite.h"
#include "compiler/index/stride_map.h"
#include "compiler/kernel/ir.h"

namespace tvjit {
namespace {

using Point = std::vector<int64_t>;

/// An index beside what it means, worked out in 128 bits with none of the simplifier's code.
struct Mirrored {
  Expr index;
  std::function<Wide(const Point&)> meaning;
};

Wide divide_down(Wide a, Wide b) { return (a - ((a % b) + b) % b) / b; }

std::vector<Point> points_of(const Dims& extents) {
  std::vector<Point> points{{}};
  for (int64_t extent : extents) {
    std::vector<Point> longer;
    for (const Point& point : points) {
      for (int64_t k = 0; k < extent; ++k) {
        longer.push_back(point);
        longer.back().push_back(k);
      }
    }
    points = longer;
  }
  return points;
}

class Index : public testing::Test {
 protected:
  int64_t pick(int64_t low, int64_t high) { return std::uniform_int_distribution(low, high)(random_); }

  void new_box() {
    arena_ = std::make_unique<Arena>();
    extents_ = {pick(1, 6), pick(1, 5), pick(2, 8)};
  }

  Mirrored axis(int number) {
    return {arena_->axis(number, extents_[number]), [=](const Point& at) { return at[number]; }};
  }
  Mirrored number(int64_t value) {
    return {arena_->index(value), [=](const Point&) { return value; }};
  }

  static Mirrored plus(const Mirrored& a, const Mirrored& b, int64_t factor) {
    return {a.index + b.index * factor,
            [=](const Point& at) { return a.meaning(at) + b.meaning(at) * factor; }};
  }
  static Mirrored over(const Mirrored& a, int64_t divisor) {
    return {quotient(a.index, divisor), [=](const Point& at) { return divide_down(a.meaning(at), divisor); }};
  }
  static Mirrored modulo(const Mirrored& a, int64_t m) {
    return {remainder(a.index, m),
            [=](const Point& at) { return a.meaning(at) - m * divide_down(a.meaning(at), m); }};
  }

  /// Coefficients are small multiples of `scale`, give or take a little.
  Mirrored affine(int64_t scale) {
    const auto coefficient = [&] { return pick(-12, 12) * scale + (scale > 1 ? pick(-2, 2) : 0); };
    Mirrored sum = number(coefficient());
    for (int k = 0; k < 3; ++k) sum = plus(sum, axis(k), coefficient());
    return sum;
  }

  Mirrored nested(int depth, int64_t scale, bool with_minima = true) {
    if (depth == 0) return affine(scale);
    const Mirrored inner = nested(depth - 1, scale, with_minima);
    const int64_t divisor = pick(2, 24) * (pick(0, 1) == 0 ? scale : 1);
    switch (pick(0, with_minima ? 4 : 3)) {
      case 0: return over(inner, divisor);
      case 1: return modulo(inner, divisor);
      case 2: return plus(affine(scale), over(inner, divisor), pick(-1, 1));
      case 3: return plus(modulo(inner, divisor), over(inner, divisor), pick(-2, 2));
      default: {
        const Mirrored other = affine(scale);
        return {minimum(inner.index, other.index),
                [=](const Point& at) { return std::min(inner.meaning(at), other.meaning(at)); }};
      }
    }
  }

  void expect_same(const Mirrored& mirrored) {
    Evaluator evaluate(mirrored.index);
    for (const Point& point : points_of(extents_)) {
      const auto expected = static_cast<int64_t>(mirrored.meaning(point));
      ASSERT_EQ(evaluate(point), expected) << to_string(mirrored.index);
      ASSERT_TRUE(mirrored.index->range.low <= expected && expected <= mirrored.index->range.high)
          << to_string(mirrored.index);
    }
  }

  std::vector<int64_t> values_of(const Mirrored& mirrored) {
    std::vector<int64_t> values;
    for (const Point& point : points_of(extents_))
      values.push_back(static_cast<int64_t>(mirrored.meaning(point)));
    return values;
  }

  std::mt19937_64 random_{1};
  std::unique_ptr<Arena> arena_ = std::make_unique<Arena>();
  Dims extents_;
};

/// Small numbers, and numbers so large that a careless rewrite overflows.
constexpr std::array<int64_t, 3> kScales{1, 1'000'003, (int64_t{1} << 54) - 3};

std::vector<int64_t> values_of_map(const StrideMap& map) {
  std::vector<int64_t> values;
  for (const Point& point : points_of(map.shape.dims))
    values.push_back(map.offset + map.shape.offset_of(point));
  return values;
}

TEST_F(Index, MultiplesOfTheDivisorMoveOut) {
  for (int round = 0; round < 300 && !HasFailure(); ++round) {
    new_box();
    const int64_t m = pick(2, 30);
    const Mirrored whole = affine(1), rest = affine(kScales[round % 3]);
    const Mirrored result = over(plus(rest, whole, m), m);
    expect_same(result);
    EXPECT_EQ(result.index, whole.index + quotient(rest.index, m));
  }
}

TEST_F(Index, TheCarryTestFindsExactlyTheAffineQuotients) {
  int affine_ones = 0;
  for (int round = 0; round < 1500 && !HasFailure(); ++round) {
    new_box();
    const int64_t scale = kScales[round % 3];
    const Mirrored result = over(affine(scale), pick(2, 60) * (round % 2 == 0 ? scale : 1));
    expect_same(result);
    bool is_linear = true;
    const Wide origin = result.meaning({0, 0, 0});
    for (const Point& at : points_of(extents_))
      is_linear &= result.meaning(at) == origin + at[0] * (result.meaning({1, 0, 0}) - origin) +
                                             at[1] * (result.meaning({0, 1, 0}) - origin) +
                                             at[2] * (result.meaning({0, 0, 1}) - origin);
    EXPECT_EQ(is_affine(result.index), is_linear) << to_string(result.index);
    affine_ones += is_linear ? 1 : 0;
  }
  EXPECT_GT(affine_ones, 20);
}

TEST_F(Index, ARemainderTooSmallToCarryDropsOut) {
  for (int round = 0; round < 300 && !HasFailure(); ++round) {
    new_box();
    const int64_t k = extents_[2] * (round % 3 == 0 ? int64_t{1} << 50 : pick(1, 3)), m = pick(2, 9);
    const Mirrored large = plus(plus(number(pick(-40, 40)), axis(0), pick(-9, 9)), axis(1), 1);
    const Mirrored result = over(plus(axis(2), large, k), k * m);
    expect_same(result);
    if (extents_[1] > 1) EXPECT_FALSE(result.index->depends_on(2)) << to_string(result.index);
  }
}

TEST_F(Index, NestedQuotientsMerge) {
  for (int round = 0; round < 600 && !HasFailure(); ++round) {
    new_box();
    const int64_t scale = kScales[round % 3];
    const Mirrored result =
        over(plus(affine(scale), over(affine(scale), pick(2, 200)), round % 2 == 0 ? 1 : -1), pick(3, 200));
    expect_same(result);
    if (scale == 1) EXPECT_LE(nodes_under(result.index, Kind::Quotient).size(), 1) << to_string(result.index);
  }
}

TEST_F(Index, NestedExpressionsKeepTheirValuesAndRanges) {
  for (int round = 0; round < 900 && !HasFailure(); ++round) {
    new_box();
    expect_same(nested(static_cast<int>(pick(1, 4)), kScales[round % 3] / (round % 3 == 2 ? 16 : 1)));
  }
}

TEST_F(Index, ConditionsKeepTheirTruth) {
  for (int round = 0; round < 600 && !HasFailure(); ++round) {
    new_box();
    const Mirrored side = plus(
        number(pick(-9, 9)),
        nested(static_cast<int>(pick(0, 2)), kScales[round % 3] / (round % 3 == 2 ? 16 : 1)), pick(-3, 3));
    Evaluator holds(non_negative(side.index));
    for (const Point& point : points_of(extents_))
      ASSERT_EQ(holds(point) != 0, side.meaning(point) >= 0) << to_string(side.index);
  }
}

TEST_F(Index, MasksOfLowBitsAreRemainders) {
  for (int round = 0; round < 300 && !HasFailure(); ++round) {
    new_box();
    const Mirrored a = modulo(affine(1), 50),
                   b = round % 2 == 0 ? number((1 << pick(0, 4)) - 1) : modulo(affine(1), 20);
    expect_same({bitwise(Op::BitwiseAnd, a.index, b.index),
                 [&](const Point& at) { return a.meaning(at) & b.meaning(at); }});
    expect_same({bitwise(Op::BitwiseOr, a.index, b.index),
                 [&](const Point& at) { return a.meaning(at) | b.meaning(at); }});
    expect_same({bitwise(Op::BitwiseXor, a.index, b.index),
                 [&](const Point& at) { return a.meaning(at) ^ b.meaning(at); }});
    if (round % 2 == 0) EXPECT_FALSE(bitwise(Op::BitwiseXor, a.index, b.index)->contains(Kind::Bitwise));
  }
}

TEST_F(Index, ACoefficientThatOverflowsStaysRight) {
  extents_ = {3, 2, 2};
  constexpr int64_t kHuge = int64_t{1} << 61;
  // The remainder is small, but its quotient's coefficient times the factor is past 2^63.
  const Mirrored rest = modulo(plus(number(5), axis(0), kHuge - 1), kHuge / 4 - 1);
  expect_same(plus(number(0), plus(rest, rest, -1), 64));
  expect_same(plus(number(0), modulo(plus(axis(1), axis(0), 7), 5), kHuge - 1));
  expect_same(plus(number(0), modulo(plus(axis(1), axis(0), 4), 9), kHuge / 2 - 1));
}

TEST_F(Index, SubstitutionIsComposition) {
  for (int round = 0; round < 400 && !HasFailure(); ++round) {
    new_box();
    const Mirrored outer = nested(2, 1), inner = modulo(nested(1, 1), extents_[2]);
    expect_same({Substitution().set_axis(2, inner.index)(outer.index), [&](const Point& at) {
                   return outer.meaning({at[0], at[1], static_cast<int64_t>(inner.meaning(at))});
                 }});
  }
}

TEST_F(Index, ParametersStandForAnyValue) {
  for (int round = 0; round < 200 && !HasFailure(); ++round) {
    new_box();
    const Mirrored numerator = affine(1);
    const int64_t factor = pick(1, 8), value = pick(1, 9);
    const Expr p = arena_->parameter({1, 1000}, 1);
    Evaluator evaluate(quotient(numerator.index, p * factor) * p + remainder(numerator.index, p * factor));
    for (const Point& at : points_of(extents_)) {
      const Wide whole = divide_down(numerator.meaning(at), Wide{value} * factor);
      ASSERT_EQ(evaluate(at, value),
                static_cast<int64_t>(whole * value + numerator.meaning(at) - whole * value * factor));
    }
  }
}

TEST_F(Index, TheExactSearchesAgreeWithEnumeration) {
  int views = 0, strided = 0;
  for (int round = 0; round < 1500 && !HasFailure(); ++round) {
    new_box();
    const Mirrored index = nested(static_cast<int>(pick(1, 3)), 1, false);
    const std::vector<int64_t> values = values_of(index);
    StrideMap candidate{{extents_, {0, 0, 0}}, values[0]};
    for (int k = 0; k < 3; ++k)
      candidate.shape.strides[k] =
          static_cast<int64_t>(index.meaning({k == 0 ? 1 : 0, k == 1 ? 1 : 0, k == 2 ? 1 : 0})) - values[0];
    const auto view = as_view(index.index, extents_), flat = as_strided(index.index, extents_);
    ASSERT_EQ(view.has_value(), values_of_map(candidate) == values) << to_string(index.index);
    if (view) EXPECT_EQ(values_of_map(*view), values);
    if (view) EXPECT_TRUE(flat);
    if (flat) EXPECT_EQ(values_of_map(*flat), values);
    views += view && !is_affine(index.index) ? 1 : 0;
    strided += flat && !view ? 1 : 0;
  }
  EXPECT_GT(views, 0);
  EXPECT_GT(strided, 0);
}

TEST_F(Index, OneWrongPointAmongATrillionIsFound) {
  const int64_t n = int64_t{1} << 20;
  const Expr flat = arena_->axis(0, n) * n + arena_->axis(1, n);
  const Expr spike = quotient(flat + 123'456'789, n * n) - quotient(flat + 123'456'788, n * n);
  EXPECT_EQ(is_zero(spike, {n, n}), false);
  EXPECT_FALSE(as_view(flat + spike, {n, n}));
}

TEST_F(Index, OverlapAgreesWithEnumeration) {
  const auto bytes_of = [](const StridedBytes& memory) {
    std::multiset<int64_t> bytes;
    for (int64_t offset : values_of_map({memory.shape, 0}))
      for (int k = 0; k < memory.element_bytes; ++k)
        bytes.insert(memory.origin + offset * memory.element_bytes + k);
    return bytes;
  };
  for (int round = 0; round < 1000 && !HasFailure(); ++round) {
    const Shape first({pick(0, 4), pick(1, 4), 2}, {pick(-12, 12), pick(-6, 6), pick(-3, 3)}),
        second({pick(1, 4), 3}, {pick(-12, 12), pick(-5, 5)});
    const StridedBytes a{first, 1 << pick(0, 2), pick(0, 20)}, b{second, 1 << pick(0, 2), pick(0, 20)};
    const auto own = bytes_of(a), other = bytes_of(b);
    EXPECT_EQ(may_overlap(a, b),
              std::ranges::any_of(own, [&](int64_t byte) { return other.contains(byte); }));
    EXPECT_EQ(overlaps_itself(first), std::ranges::adjacent_find(own) != own.end()) << first;
  }
}

TEST_F(Index, AReciprocalDividesExactly) {
  for (int round = 0; round < 20000; ++round) {
    const int bits = round % 2 == 0 ? 32 : 64;
    const int64_t most = INT64_MAX >> (64 - bits), divisor = pick(1, most >> pick(0, bits - 2));
    const int64_t n = round % 4 < 2 ? pick(0, most) : most - most % divisor - pick(0, 1);
    const auto [multiplier, shift] = ir::reciprocal_of(divisor, bits);
    ASSERT_EQ((static_cast<uint64_t>(static_cast<unsigned __int128>(n) * multiplier >> bits) + n) >> shift,
              n / divisor);
  }
}

}  // namespace
}  // namespace tvjit
