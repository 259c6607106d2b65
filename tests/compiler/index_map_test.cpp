// Each answer about an IndexMap is held against the offsets at all its points.
#include "tvjit/index_map.h"

#include <map>
#include <random>
#include <set>

#include "tests/runtime/support.h"
#include "tvjit/elementwise.h"

namespace tvjit {
namespace {

using Offsets = std::vector<int64_t>;  ///< In row-major order, with -1 where there is none.

std::vector<Dims> points_of(const Dims& lower, const Dims& upper) {
  std::vector<Dims> points{{}};
  for (int axis = 0; axis < upper.size(); ++axis) {
    std::vector<Dims> longer;
    for (const Dims& point : points) {
      for (int64_t k = lower[axis]; k < upper[axis]; ++k) {
        longer.push_back(point);
        longer.back().push_back(k);
      }
    }
    points = longer;
  }
  return points;
}

Offsets offsets_of(const IndexMap& map) {
  Offsets offsets;
  for (const Dims& point : points_of(Dims::filled(map.shape().size(), 0), map.shape()))
    offsets.push_back(map.at(point).value_or(-1));
  return offsets;
}

/// What a user gets by walking the expressions.
Offsets walked_offsets(const IndexMap& map) {
  using Kind = MapExpressions::Node::Kind;
  const MapExpressions expressions = map.expressions();
  Offsets offsets(count_elements(map.shape()), -2);
  for (const auto& [lower, upper, cases] : expressions.boxes) {
    for (const Dims& point : points_of(lower, upper)) {
      std::vector<int64_t> values;
      for (const auto& [kind, number, operands, coefficients] : expressions.nodes) {
        const int64_t a = operands.empty() ? 0 : values[operands.front()],
                      b = operands.empty() ? 0 : values[operands.back()];
        int64_t sum = number;
        for (size_t k = 0; k < coefficients.size(); ++k) sum += coefficients[k] * values[operands[k]];
        const std::map<Kind, int64_t> meanings{{Kind::Sum, sum},
                                               {Kind::Minimum, std::min(a, b)},
                                               {Kind::And, a & b},
                                               {Kind::Or, a | b},
                                               {Kind::Xor, a ^ b}};
        values.push_back(kind == Kind::Axis       ? point[number]
                         : kind == Kind::Quotient ? (a - (a % number + number) % number) / number
                                                  : meanings.at(kind));
      }
      int64_t& offset = offsets[Shape(map.shape()).offset_of(point)];
      EXPECT_EQ(std::exchange(offset, -1), -2) << "two boxes share " << point;
      for (const auto& [guards, node] : cases)
        if (std::ranges::all_of(guards, [&](int guard) { return values[guard] >= 0; })) offset = values[node];
    }
  }
  return offsets;
}

int widest_vector(const Offsets& offsets, int64_t extent) {
  int width = 1;
  for (; extent % (int64_t{2} * width) == 0 && width < 16; width *= 2) {
    for (int64_t k = 0; k < std::ssize(offsets); ++k) {
      const int64_t lane = k % (int64_t{2} * width), first = offsets[k - lane];
      if (first < 0 ? offsets[k] >= 0 : offsets[k] != first + lane || first % (int64_t{2} * width) != 0)
        return width;
    }
  }
  return width;
}

class Maps : public testing::Test {
 protected:
  int pick(int64_t low, int64_t high) {
    return static_cast<int>(std::uniform_int_distribution(low, high)(random_));
  }

  Tensor random_step(const Tensor& x) {
    const int axis = pick(0, x.rank() - 1);
    const int64_t extent = x.shape()[axis];
    std::vector<PadWidth> widths(x.rank());
    widths[axis] = {pick(0, 2), pick(0, 2)};
    switch (pick(0, 9)) {
      case 0: return x.slice(axis, {pick(0, extent / 2), {}, pick(1, 2)});
      case 1: return x.flip(axis);
      case 2:
      case 3: return x.transpose(axis, -1);
      case 4:
      case 5: return x.size() % 4 == 0 ? x.reshape({pick(1, 2), -1, 2}) : x.flatten();
      case 6: return x.roll(pick(1, 5), axis);
      case 7: return x.pad(widths, pick(0, 2) > 0 ? PadMode::Constant : PadMode::Reflect, -1);
      case 8: return concat({x.slice(axis, {extent / 2, {}, 2}), x.slice(axis, {0, extent / 2})}, axis);
      default: return x.windows(axis, std::min<int64_t>(extent, 2), pick(1, 2));
    }
  }

  Tensor random_chain(Tensor x) {
    for (int steps = pick(1, 4); steps > 0; --steps) x = random_step(x);
    return x;
  }

  std::mt19937 random_{2};
};

TEST_F(Maps, GiveTheElementsThatAChainReads) {
  const Tensor source = arange(48).copy().reshape({2, 4, 6});
  for (int round = 0; round < 25 && !HasFailure(); ++round) {
    const Tensor chain = random_chain(source);
    const IndexMap map = IndexMap::of(chain);
    EXPECT_EQ(offsets_of(map), chain.to_vector<int64_t>()) << to_string(map);
    EXPECT_EQ(offsets_of(map), map.apply(source, -1).to_vector<int64_t>()) << to_string(map);
  }
}

TEST_F(Maps, AnswerAsEnumerationDoes) {
  int inverses = 0;
  for (int round = 0; round < 400 && !HasFailure(); ++round) {
    const IndexMap map = IndexMap::of(random_chain(Tensor::input(DType::F32, {2, 4, 6})));
    SCOPED_TRACE(to_string(map));
    const Offsets offsets = offsets_of(map);
    std::multiset<int64_t> valid(offsets.begin(), offsets.end());
    valid.erase(-1);
    EXPECT_EQ(walked_offsets(map), offsets);
    EXPECT_TRUE(map.span().is_exact);
    EXPECT_EQ(map.span().value.first, valid.empty() ? 0 : *valid.begin());
    EXPECT_EQ(map.span().value.last, valid.empty() ? -1 : *valid.rbegin());
    EXPECT_EQ(map.vector_width(-1).value, widest_vector(offsets, map.shape().back()));

    const bool overlaps = std::ranges::adjacent_find(valid) != valid.end();
    EXPECT_EQ(map.overlaps_itself(), overlaps ? Answer::Yes : Answer::No);
    if (overlaps) {
      EXPECT_THAT([&] { return map.inverse(); }, throws<ValueError>("not one to one"));
      continue;
    }
    Offsets positions(48, -1);
    for (int64_t k = 0; k < std::ssize(offsets); ++k)
      if (offsets[k] >= 0) positions[offsets[k]] = k;
    EXPECT_EQ(offsets_of(map.inverse(Dims{2, 4, 6})), positions);
    ++inverses;
  }
  EXPECT_GT(inverses, 200);
}

TEST_F(Maps, AreEqualJustWhereTheirOffsetsAre) {
  std::map<std::string, std::vector<std::pair<IndexMap, Offsets>>> by_shape;
  int equal_pairs = 0;
  for (int round = 0; round < 150; ++round) {
    const IndexMap map = IndexMap::of(random_chain(Tensor::input(DType::F32, {2, 4})));
    const Offsets offsets = offsets_of(map);
    auto& others = by_shape[to_string(map.shape())];
    for (const auto& [other, its_offsets] : others) {
      ASSERT_EQ(map.equals(other), offsets == its_offsets ? Answer::Yes : Answer::No)
          << to_string(map) << to_string(other);
      equal_pairs += offsets == its_offsets ? 1 : 0;
    }
    others.emplace_back(map, offsets);
  }
  EXPECT_GT(equal_pairs, 20);
}

TEST_F(Maps, OfATrillionPointsAreInvertedByFormula) {
  const int64_t n = 1'000'000;
  const Tensor x = Tensor::input(DType::U8, {n, n});
  for (const Tensor& chain : {x.T().flatten().slice(0, {7, {}, 3}), x.roll({5, 7}, {0, 1}).T(),
                              x.flip(1).T().reshape({-1, 512}).T()}) {
    const IndexMap map = IndexMap::of(chain), round_trip = map.then(map.inverse());
    EXPECT_EQ(map.overlaps_itself(), Answer::No);
    EXPECT_EQ(round_trip.equals(IndexMap(Shape(map.shape()))), Answer::Yes) << to_string(round_trip);
  }
}

TEST_F(Maps, ComeFromTheAuthorsOwnSwizzles) {
  const Dims shape{32, 64};
  const std::vector<Tensor> at = coordinates(shape);
  const Tensor chunk = (at[1] >> 3) ^ (at[0] & 7);
  const IndexMap swizzle = IndexMap::from_offsets(shape, at[0] * 64 + chunk * 8 + at[1] % 8);
  const IndexMap turned = IndexMap::from_offsets(shape, at[1] * 32 + (at[0] ^ (at[1] & 31)));
  EXPECT_EQ(swizzle.at({3, 17}), 3 * 64 + (2 ^ 3) * 8 + 1);
  EXPECT_EQ(swizzle.kind(), MapKind::General);
  EXPECT_EQ(swizzle.vector_width(1).value, 8);
  EXPECT_EQ(walked_offsets(swizzle), offsets_of(swizzle));
  for (const IndexMap& map : {swizzle, turned}) {
    EXPECT_EQ(map.then(map.inverse()).equals(IndexMap(Shape(shape))), Answer::Yes);
    EXPECT_EQ(map.apply(arange(2048).copy()).to_vector<int64_t>(), offsets_of(map));
  }

  const IndexMap triangle = IndexMap::from_offsets(shape, at[0] - at[1], (at[1] <= at[0]) & (at[0] < 20));
  EXPECT_EQ(triangle.at({5, 2}), 3);
  EXPECT_EQ(triangle.at({2, 5}), std::nullopt);
  EXPECT_EQ(triangle.span().value.last, 19);
  EXPECT_EQ(triangle.apply(arange(20).copy(), -1).to_vector<int64_t>(), offsets_of(triangle));
}

TEST_F(Maps, SayWhatTheyCannotDecideOrBe) {
  const int64_t prime = 1'000'000'007;
  const IndexMap scrambled = IndexMap::from_offsets({prime}, arange(prime) * 123'456'789 % prime);
  EXPECT_EQ(scrambled.overlaps_itself(), Answer::Unknown);
  EXPECT_THAT([&] { return scrambled.inverse(); }, throws<ValueError>("within the budget"));

  const Tensor x = Tensor::input(DType::I32, {4, 6});
  EXPECT_THAT([&] { return IndexMap::of(x + 1); }, throws<ValueError>("does arithmetic"));
  EXPECT_THAT([&] { return IndexMap::of(x[{x}]); }, throws<ValueError>("loads an index"));
  EXPECT_THAT([&] { return IndexMap::of(concat({x, Tensor::input(DType::I32, {1, 6})})); },
              throws<ValueError>("reads 2 tensors"));
  EXPECT_THAT([&] { return IndexMap::from_offsets({4}, arange(4) * arange(4)); },
              throws<ValueError>("i0 * i0"));
  EXPECT_THAT([&] { return IndexMap::of(x).apply(x[0]); }, throws<IndexError>("offsets 0 to 23"));
  EXPECT_THAT([&] { return IndexMap::of(x).source(Language::C, {"a b"}); },
              throws<ValueError>("must be an identifier"));
  EXPECT_THAT([&] { return IndexMap::of(x.flip(0)).source(Language::C, {.any_batch = true}); },
              throws<ValueError>("in order"));
  EXPECT_THAT([&] { return IndexMap::of(x.roll(1, 0)).source(Language::C, {.any_batch = true}); },
              throws<ValueError>("treated differently"));
}

}  // namespace
}  // namespace tvjit
