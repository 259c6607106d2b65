#include "compiler/map/questions.h"

#include <queue>

#include "compiler/index/overlap.h"
#include "compiler/index/stride_map.h"

namespace tvjit {
namespace {

constexpr int64_t kBudget = 20'000'000;
constexpr int64_t kMostEnumerated = 1 << 20;

/// 1 where a condition holds, and else 0.
Expr indicator(Expr condition) {
  Arena& arena = *condition->arena;
  Expr result = arena.index(is_false(condition) ? 0 : 1);
  for (Expr guard : guards_of(condition)) result = minimum(result, guard + 1);
  return maximum(result, arena.index(0));
}

Answer all_of(llvm::ArrayRef<Answer> answers) {
  return llvm::is_contained(answers, Answer::No)        ? Answer::No
         : llvm::is_contained(answers, Answer::Unknown) ? Answer::Unknown
                                                        : Answer::Yes;
}

/// Whether the offset is 0 wherever a case holds. These cases need not be disjoint.
Answer vanishes(const CaseMap& map) {
  const std::vector<MapPart> parts = parts_of(map);
  llvm::SmallVector<Answer> answers;
  for (const MapPart& part : parts) {
    for (const auto& [condition, offset] : part.map.cases) {
      const Expr wrong =
          is_true(condition) ? offset : minimum(indicator(condition), maximum(offset, -offset));
      const auto verdict = is_zero(wrong, part.map.shape, kBudget / std::ssize(parts));
      if (verdict == false) return Answer::No;
      answers.push_back(verdict ? Answer::Yes : Answer::Unknown);
    }
  }
  return all_of(answers);
}

/// The greatest of `sign` times the offset, by branch and bound. Nothing if the map is nowhere valid.
Bounded<std::optional<int64_t>> greatest(const CaseMap& map, int sign) {
  struct Open {
    int64_t bound;
    MapPart part;
    bool operator<(const Open& other) const { return bound < other.bound; }
  };
  std::priority_queue<Open> open;
  const auto add = [&](const MapPart& part) {
    for (const Case& each : part.map.cases)
      open.push({(each.offset->range * sign).high, {part.corner, {part.map.shape, {each}}}});
  };
  for (const MapPart& part : parts_of(map)) add(part);

  std::optional<int64_t> best;
  for (int steps = 0; !open.empty() && open.top().bound > best; ++steps) {
    if (steps == 20'000) return {open.top().bound, false};
    const Open top = open.top();
    open.pop();
    const auto [condition, offset] = top.part.map.cases[0];
    if (is_true(condition) && is_affine(offset)) return {top.bound, true};
    // Only the axes that matter are halved, and one probe keeps a plateau from being searched whole.
    Dims extents = top.part.map.shape;
    for (int axis = 0; axis < extents.size(); ++axis)
      if (!condition->depends_on(axis) && !offset->depends_on(axis)) extents[axis] = 1;
    if (const auto value = MapEvaluator(top.part.map).at_position(0))
      best = std::max(best, std::optional(sign * *value));
    const auto axis = static_cast<int>(std::ranges::max_element(extents) - extents.begin());
    add(restrict_part(top.part, axis, 0, extents[axis] / 2));
    add(restrict_part(top.part, axis, extents[axis] / 2, extents[axis]));
  }
  return {best, true};
}

}  // namespace

MapEvaluator::MapEvaluator(const CaseMap& map) : shape_(map.shape) {
  for (const auto& [condition, offset] : map.cases) cases_.emplace_back(condition, offset);
}

std::optional<int64_t> MapEvaluator::operator()(llvm::ArrayRef<int64_t> coordinates) {
  for (auto& [condition, offset] : cases_)
    if (condition(coordinates) != 0) return offset(coordinates);
  return std::nullopt;
}

std::optional<int64_t> MapEvaluator::at_position(int64_t position) {
  const Dims point = coordinates_at(position, shape_);
  return (*this)({point.begin(), point.end()});
}

Answer same_meaning(const CaseMap& a, const CaseMap& b) {
  if (a.shape != b.shape) return Answer::No;
  if (a.cases.empty() && b.cases.empty()) return Answer::Yes;
  Arena& arena = *(a.cases.empty() ? b : a).cases[0].offset->arena;
  // They are valid at the same points, and wherever a case of each holds, those agree.
  SumBuilder excess(arena);
  CaseMap differences{a.shape};
  for (const Case& first : a.cases) {
    excess.add(indicator(first.condition));
    for (const Case& second : b.cases)
      if (first.offset != second.offset)
        differences.cases.push_back({both(first.condition, second.condition), first.offset - second.offset});
  }
  for (const Case& second : b.cases) excess.add(indicator(second.condition), -1);
  differences.cases.push_back({arena.truth(true), excess.build()});
  return vanishes(differences);
}

Bounded<OffsetSpan> span_of(const CaseMap& map) {
  const auto strides = stride_map_of(map);
  if (strides && !map.cases.empty()) {
    const OffsetSpan span = strides->shape.span();
    return {{strides->offset + span.first, strides->offset + span.last}, true};
  }
  const auto lowest = greatest(map, -1), highest = greatest(map, 1);
  if (!lowest.value || !highest.value) return {{0, -1}, true};
  return {{-*lowest.value, *highest.value}, lowest.is_exact && highest.is_exact};
}

Bounded<int> vector_width(const CaseMap& map, int axis, int most) {
  int width = 1;
  for (; width <= most / 2 && map.shape[axis] % (2 * int64_t{width}) == 0; width *= 2) {
    if (map.cases.empty()) continue;
    // A map in vectors equals one that rounds the first lane's offset down and counts on from there.
    Arena& arena = *map.cases[0].offset->arena;
    const int lanes = 2 * width, last = map.shape.size();
    Dims shape = map.shape;
    shape[axis] /= lanes;
    shape.push_back(lanes);
    Coordinates first(last), each(last);
    first[axis] = arena.axis(axis, shape[axis]) * lanes;
    each[axis] = first[axis] + arena.axis(last, lanes);
    CaseMap vectors{shape, substitute(map.cases, first)};
    for (Case& part : vectors.cases)
      part.offset = quotient(part.offset, lanes) * lanes + arena.axis(last, lanes);
    if (const Answer answer = same_meaning({shape, substitute(map.cases, each)}, vectors);
        answer != Answer::Yes)
      return {width, answer == Answer::No};
  }
  return {width, true};
}

Answer overlaps_itself(Arena& arena, const CaseMap& map, llvm::ArrayRef<CaseMap> factors) {
  if (const auto strides = stride_map_of(map))
    if (const auto verdict = overlaps_itself(strides->shape)) return *verdict ? Answer::Yes : Answer::No;
  const OffsetSpan span = span_of(map).value;
  const int64_t count = count_elements(map.shape);
  if (map.is_total() && count - 1 > Wide{span.last} - span.first) return Answer::Yes;
  if (count > kMostEnumerated && span.first >= 0 && span.last < INT64_MAX &&
      find_inverse(arena, factors, span.last + 1))
    return Answer::No;

  MapEvaluator evaluate(map);
  std::vector<int64_t> offsets;
  for (int64_t position = 0; position < std::min(count, kMostEnumerated); ++position)
    if (const auto offset = evaluate.at_position(position)) offsets.push_back(*offset);
  std::ranges::sort(offsets);
  return std::ranges::adjacent_find(offsets) != offsets.end() ? Answer::Yes
         : count <= kMostEnumerated                           ? Answer::No
                                                              : Answer::Unknown;
}

}  // namespace tvjit
