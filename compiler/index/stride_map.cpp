#include "compiler/index/stride_map.h"

#include <bit>
#include <numeric>

#include "compiler/index/rewrite.h"
#include "compiler/support/hash.h"

namespace tvjit {
namespace {

using Ranges = llvm::SmallVector<Range, 8>;

/// Along one axis, `f(x + length) = f(x) + rise` everywhere.
struct Period {
  int64_t length = 1;
  int64_t rise = 0;
};

/// A period as it is being worked out, in numbers that cannot overflow.
struct WidePeriod {
  Wide length = 1;
  Wide rise = 0;
};

/// The period after which `part` has risen by a multiple of `step`, and that multiple.
WidePeriod until_multiple(Period part, int64_t step) {
  const int64_t common = std::gcd(part.rise, step);
  return {Wide{part.length} * (step / common), part.rise / common};
}

/// The period of `a + factor * b`.
WidePeriod joined(Period a, Period b, int64_t factor) {
  const int64_t common = std::gcd(a.length, b.length);
  if (!fits_int64(Wide{factor} * b.rise)) return {INT64_MAX, 0};
  return {Wide{a.length} * (b.length / common),
          Wide{a.rise} * (b.length / common) + Wide{factor} * b.rise * (a.length / common)};
}

std::optional<Period> narrowed(WidePeriod period) {
  if (period.length >= INT64_MAX || !fits_int64(period.rise)) return std::nullopt;
  return Period{static_cast<int64_t>(period.length), static_cast<int64_t>(period.rise)};
}

using Periods = llvm::SmallDenseMap<Expr, Period, 32>;

std::optional<Period> period_of(Expr node, const Periods& periods) {
  if (node->kind == Kind::Axis) return Period{1, 1};
  if (node->kind == Kind::Sum) {
    std::optional<Period> total = Period{};
    for (Term term : terms_of(node))
      if (total) total = narrowed(joined(*total, periods.lookup(term.atom), term.coefficient));
    return total;
  }
  Period a = periods.lookup(node[0]), b = periods.lookup(node[1]);
  if (node->kind == Kind::Quotient) return narrowed(until_multiple(a, node[1]->number));
  if (node->kind == Kind::Minimum)  // The same side stays the lesser if both rise alike.
    return joined(a, b, -1).rise == 0 ? narrowed(joined(a, b, 0)) : std::nullopt;

  // If one side repeats and is small, the other's bits above it pass through, or under And are cleared.
  const Range small = node[b.rise == 0 ? 1 : 0]->range;
  if (b.rise != 0) std::swap(a, b);
  if (b.rise != 0 || !small.within(0, INT64_MAX / 4)) return std::nullopt;
  const auto block = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(small.high) + 1));
  WidePeriod large = until_multiple(a, block);
  large.rise *= static_cast<Op>(node->number) == Op::BitwiseAnd ? 0 : block;
  const auto aligned = narrowed(large);
  return aligned ? narrowed(joined(*aligned, b, 0)) : std::nullopt;
}

/// The period of the last of `nodes`, which come operands first, if it is below `limit`.
std::optional<Period> period_along(llvm::ArrayRef<Expr> nodes, int axis, int64_t limit) {
  Periods periods;
  for (Expr node : nodes) {
    if (!node->depends_on(axis)) continue;
    const std::optional<Period> period = period_of(node, periods);
    if (!period || period->length >= limit) return std::nullopt;
    periods[node] = *period;
  }
  return periods.lookup(nodes.back());
}

/// Decides whether an index is zero over a box, by clipping each axis to its period and then bisecting.
class ZeroTest {
 public:
  explicit ZeroTest(int64_t budget) : budget_(budget) {}

  std::optional<bool> decide(Expr index, Ranges box) {
    if (is_affine(index)) return constant_of(index) == 0;
    if (index->range.low > 0 || index->range.high < 0) return false;
    const auto nodes = nodes_under(index);
    const auto size = static_cast<int64_t>(nodes.size());
    if ((budget_ -= kRebuildCost * size) < 0) return std::nullopt;

    Wide points = 1;
    int longest = 0;
    for (int axis = 0; axis < std::ssize(box); ++axis) {
      if (const auto period = period_along(nodes, axis, static_cast<int64_t>(box[axis].width()) + 1)) {
        if (period->rise != 0) return false;
        box[axis].high = box[axis].low + period->length - 1;
      }
      points *= box[axis].width() + 1;
      if (box[axis].width() > box[longest].width()) longest = axis;
    }
    if (points <= kFewPoints) {
      budget_ -= static_cast<int64_t>(points) * size;
      return vanishes_at_each_point(index, box);
    }

    const Range whole = box[longest];
    const int64_t middle = whole.low + static_cast<int64_t>(whole.width() / 2);
    for (const Range half : {Range{whole.low, middle}, Range{middle + 1, whole.high}}) {
      box[longest] = half;
      Substitution restrict;
      for (int axis = 0; axis < std::ssize(box); ++axis)
        restrict.set_axis(axis, index->arena->axis(axis, box[axis]));
      if (const auto verdict = decide(restrict(index), box); verdict != true) return verdict;
    }
    return true;
  }

 private:
  static constexpr int64_t kRebuildCost = 80;
  static constexpr int64_t kFewPoints = 256;

  static bool vanishes_at_each_point(Expr index, const Ranges& box) {
    Evaluator evaluate(index);
    llvm::SmallVector<int64_t, 8> point;
    for (Range range : box) point.push_back(range.low);
    while (evaluate(point) == 0) {
      size_t axis = 0;
      for (; axis < box.size() && point[axis]++ == box[axis].high; ++axis) point[axis] = box[axis].low;
      if (axis == box.size()) return true;
    }
    return false;
  }

  int64_t budget_;
};

bool is_decidable(Expr index) { return !index->contains(Kind::Lookup) && !index->contains(Kind::Parameter); }

/// Whether `is_wrong` holds at the far corner or at one of a few scattered points.
bool has_counterexample(const Dims& extents, llvm::function_ref<bool(const Dims&)> is_wrong) {
  Dims point = extents;
  for (int probe = 0; probe < 12; ++probe) {
    for (int axis = 0; axis < extents.size(); ++axis)
      point[axis] =
          probe == 0 ? extents[axis] - 1 : static_cast<int64_t>(mix(mix(1, probe), axis) % extents[axis]);
    if (is_wrong(point)) return true;
  }
  return false;
}

llvm::ArrayRef<int64_t> as_array(const Dims& dims) { return {dims.begin(), dims.end()}; }

/// The first position in `[2, count)` at which `is_off` holds, or `count`. In a stride map it holds from the
/// end of the first run to the end of the second, and a power of two lies between those, so doubling cannot
/// miss it.
int64_t first_break(int64_t count, llvm::function_ref<bool(int64_t)> is_off) {
  int64_t good = 1, bad = 0;
  while (bad == 0) {
    if (good == count - 1) return count;
    const int64_t next = good > (count - 1) / 2 ? count - 1 : 2 * good;
    (is_off(next) ? bad : good) = next;
  }
  while (bad - good > 1) {
    const int64_t middle = good + (bad - good) / 2;
    (is_off(middle) ? bad : good) = middle;
  }
  return bad;
}

}  // namespace

std::optional<bool> is_zero(Expr index, const Dims& extents, int64_t budget) {
  if (!is_decidable(index)) return constant_of(index) ? std::optional(index->number == 0) : std::nullopt;
  Evaluator evaluate(index);
  if (has_counterexample(extents, [&](const Dims& point) { return evaluate(as_array(point)) != 0; }))
    return false;
  Ranges box;
  for (int64_t extent : extents) box.push_back({0, extent - 1});
  return ZeroTest(budget).decide(index, box);
}

std::optional<StrideMap> as_view(Expr index, const Dims& extents) {
  StrideMap map{.offset = index->number};
  map.shape.dims = extents;
  Dims& strides = map.shape.strides = Dims::filled(extents.size(), 0);
  if (is_affine(index)) {
    for (Term term : terms_of(index)) strides[term.atom->number] = term.coefficient;
    return map;
  }
  if (!is_decidable(index)) return std::nullopt;

  // The origin and one step along each axis fix the only candidate.
  Evaluator evaluate(index);
  Dims step = strides;
  map.offset = evaluate(as_array(step));
  for (int axis = 0; axis < extents.size(); ++axis) {
    if (extents[axis] == 1) continue;
    step[axis] = 1;
    if (__builtin_sub_overflow(evaluate(as_array(step)), map.offset, &strides[axis])) return std::nullopt;
    step[axis] = 0;
  }
  const auto is_wrong = [&](const Dims& point) {
    return evaluate(as_array(point)) != Wide{map.offset} + map.shape.offset_of(point);
  };
  if (has_counterexample(extents, is_wrong)) return std::nullopt;
  Arena& arena = *index->arena;
  const Expr candidate = offset_of(arena, axes_over(arena, extents), strides, map.offset);
  return is_zero(index - candidate, extents) == true ? std::optional(map) : std::nullopt;
}

std::optional<StrideMap> as_strided(Expr index, const Dims& extents) {
  if (!is_decidable(index)) return std::nullopt;
  Evaluator evaluate(index);
  const auto at = [&](int64_t position) {
    return Wide{evaluate(as_array(coordinates_at(position, extents)))};
  };

  // Each axis ends where the step first changes. The next is found among the multiples of that position.
  StrideMap map{.offset = static_cast<int64_t>(at(0))};
  const int64_t total = count_elements(extents);
  for (int64_t unit = 1; unit < total;) {
    const Wide stride = at(unit) - map.offset;
    const int64_t extent =
        first_break(total / unit, [&](int64_t k) { return at(k * unit) != map.offset + k * stride; });
    if (total / unit % extent != 0 || !fits_int64(stride)) return std::nullopt;
    map.shape.dims.insert(0, extent);
    map.shape.strides.insert(0, static_cast<int64_t>(stride));
    unit *= extent;
  }

  Arena& arena = *index->arena;
  const Coordinates axes = axes_over(arena, map.shape.dims);
  const Expr walked = Substitution(reshaped_coordinates(arena, axes, map.shape.dims, extents))(index);
  const Expr candidate = offset_of(arena, axes, map.shape.strides, map.offset);
  return is_zero(walked - candidate, map.shape.dims) == true ? std::optional(map) : std::nullopt;
}

Dims coordinates_at(int64_t position, const Dims& extents) {
  Dims point = extents;
  for (int axis = extents.size() - 1; axis >= 0; --axis) {
    point[axis] = position % extents[axis];
    position /= extents[axis];
  }
  return point;
}

Coordinates reshaped_coordinates(Arena& arena, llvm::ArrayRef<Expr> point, const Dims& to, const Dims& from) {
  // Groups of axes with equal products do not carry into each other, and an axis that is kept stays as it is.
  Coordinates result(from.size());
  int i = to.size(), k = from.size();
  while (k > 0) {
    if (from[k - 1] == 1) {
      result[--k] = arena.index(0);
      continue;
    }
    const int end = k;
    SumBuilder position(arena);
    int64_t joined = 1, wanted = from[--k];
    while (joined != wanted) {
      if (joined > wanted) {
        wanted *= from[--k];
      } else if (to[--i] != 1) {
        position.add(point[i], joined);
        joined *= to[i];
      }
    }
    llvm::copy(unflatten(position.build(), Dims(from.range(k, end))), result.begin() + k);
  }
  return result;
}

}  // namespace tvjit
