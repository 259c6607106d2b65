// Formulas for inverses. Each rule gives a map from the offsets `[0, size)` to row-major positions.
#include <bit>

#include "compiler/index/overlap.h"
#include "compiler/index/stride_map.h"
#include "compiler/map/questions.h"

namespace tvjit {
namespace {

/// The row-major position in `map` that has `offset`, if each stride steps over all that the smaller ones
/// reach.
std::optional<Case> invert_strides(const StrideMap& map, Expr offset) {
  const Shape& shape = map.shape;
  if (!is_nested(shape)) return std::nullopt;
  llvm::SmallVector<int, 8> axes;
  for (int axis = 0; axis < shape.rank(); ++axis)
    if (shape.dims[axis] > 1) axes.push_back(axis);
  std::ranges::sort(axes, std::greater(), [&](int axis) { return std::abs(shape.strides[axis]); });

  const Shape positions(shape.dims);
  Expr rest = offset - (map.offset + shape.span().first), valid = non_negative(rest);
  SumBuilder position(*offset->arena);
  for (int axis : axes) {
    const int64_t stride = std::abs(shape.strides[axis]), last = shape.dims[axis] - 1;
    const Expr steps = quotient(rest, stride);
    valid = both(valid, non_negative(-steps + last));
    position.add(shape.strides[axis] > 0 ? steps : -steps + last, positions.strides[axis]);
    rest = remainder(rest, stride);
  }
  return Case{both(valid, non_negative(-rest)), position.build()};
}

/// For boxes that are stride maps into separate memory.
std::optional<CaseMap> by_boxes(Arena& arena, const CaseMap& map, int64_t size) {
  const bool is_whole = stride_map_of(map).has_value();
  CaseMap inverse{{size}};
  std::vector<StrideMap> seen;
  for (const auto& [corner, part] :
       is_whole ? std::vector<MapPart>{{Dims::filled(map.shape.size(), 0), map}} : parts_of(map)) {
    if (part.cases.empty()) continue;
    const auto strides = stride_map_of(part);
    const auto found = strides ? invert_strides(*strides, arena.axis(0, size)) : std::nullopt;
    const auto meets = [&](const StrideMap& other) {
      return may_overlap({other.shape, 1, other.offset}, {strides->shape, 1, strides->offset});
    };
    if (!found || llvm::any_of(seen, meets)) return std::nullopt;
    seen.push_back(*strides);
    const Shape whole(map.shape);
    if (!is_false(found->condition))
      inverse.cases.push_back({found->condition, offset_of(arena, unflatten(found->offset, part.shape),
                                                           whole.strides, whole.offset_of(corner))});
  }
  return inverse;
}

/// `map` over one axis of `size`, and invalid past its own points.
CaseMap flattened(Arena& arena, const CaseMap& map, int64_t size) {
  const Expr offset = arena.axis(0, size);
  return compose({{size}, {{less(offset, arena.index(count_elements(map.shape))), offset}}}, map);
}

/// Most swizzles undo themselves.
std::optional<CaseMap> by_involution(Arena& arena, const CaseMap& map, int64_t size) {
  const OffsetSpan span = span_of(map).value;
  const bool is_involution =
      span.first >= 0 && span.last < count_elements(map.shape) &&
      same_meaning(compose(map, map), map_of_strides(arena, Shape(map.shape))) == Answer::Yes;
  return is_involution ? std::optional(flattened(arena, map, size)) : std::nullopt;
}

/// For a permutation in which each bit of the offset is an XOR of bits of the position.
std::optional<CaseMap> by_bits(Arena& arena, const CaseMap& map, int64_t size) {
  const int64_t count = count_elements(map.shape);
  if (!std::has_single_bit(static_cast<uint64_t>(count)) || count > 1 << 20) return std::nullopt;
  MapEvaluator evaluate(map);
  std::vector<int64_t> positions(count, -1);
  for (int64_t position = 0; position < count; ++position) {
    const int64_t offset = evaluate.at_position(position).value_or(-1);
    if (offset < 0 || offset >= count || std::exchange(positions[offset], position) >= 0) return std::nullopt;
  }
  for (int64_t offset = 1; offset < count; ++offset)
    if ((positions[offset] ^ positions[0]) !=
        (positions[offset & -offset] ^ positions[offset & (offset - 1)]))
      return std::nullopt;

  // Bits that flip separate bits of the position can be added, so each XOR takes as many as it can.
  std::vector<std::pair<int64_t, Expr>> groups{{positions[0], arena.index(positions[0])}};
  for (int64_t bit = 1; bit < count; bit *= 2) {
    const int64_t flips = positions[bit] ^ positions[0];
    auto group = llvm::find_if(groups, [&](const auto& other) { return (other.first & flips) == 0; });
    if (group == groups.end()) group = groups.insert(group, {0, arena.index(0)});
    *group = {group->first | flips,
              group->second + remainder(quotient(arena.axis(0, count), bit), 2) * flips};
  }
  Expr position = arena.index(0);
  for (const auto& group : groups) position = bitwise(Op::BitwiseXor, position, group.second);
  return flattened(arena, {{count}, {{arena.truth(true), position}}}, size);
}

/// A small map may be a few runs of even steps, whatever its formula.
std::optional<CaseMap> by_runs(Arena& arena, const CaseMap& map, int64_t size) {
  constexpr size_t kMostRuns = 128;
  const int64_t count = count_elements(map.shape);
  if (count > 1 << 16) return std::nullopt;
  MapEvaluator evaluate(map);
  std::vector<int64_t> offsets;
  CaseMap inverse{{size}};
  for (int64_t first = 0, last = 1; first < count; first = last++) {
    const auto origin = evaluate.at_position(first);
    if (!origin) continue;
    const int64_t step = last < count ? evaluate.at_position(last).value_or(*origin) - *origin : 0;
    offsets.push_back(*origin);
    for (; step != 0 && last < count && evaluate.at_position(last) == offsets.back() + step; ++last)
      offsets.push_back(offsets.back() + step);
    const auto run = invert_strides({Shape({last - first}, {step}), *origin}, arena.axis(0, size));
    if (!run || inverse.cases.size() == kMostRuns) return std::nullopt;
    if (!is_false(run->condition)) inverse.cases.push_back({run->condition, run->offset + first});
  }
  std::ranges::sort(offsets);
  return std::ranges::adjacent_find(offsets) == offsets.end() ? std::optional(inverse) : std::nullopt;
}

std::optional<CaseMap> invert_one(Arena& arena, const CaseMap& map, int64_t size) {
  if (auto inverse = by_boxes(arena, map, size)) return inverse;
  if (!map.is_total() || !map.cases[0].offset->contains(Kind::Bitwise)) return std::nullopt;
  if (auto inverse = by_involution(arena, map, size)) return inverse;
  return by_bits(arena, map, size);
}

}  // namespace

std::optional<CaseMap> find_inverse(Arena& arena, llvm::ArrayRef<CaseMap> factors, int64_t size) {
  if (size == 0) return CaseMap{{0}};
  // One factor may repeat elements that a later one never reads, so longer groups are tried first.
  std::vector<CaseMap> groups{factors[0]};
  for (const CaseMap& factor : factors.drop_front()) groups.push_back(compose(groups.back(), factor));
  for (size_t count = factors.size(); count > 0; --count) {
    const bool is_all = count == factors.size();
    auto outer = invert_one(arena, groups[count - 1],
                            is_all ? size : std::max<int64_t>(count_elements(factors[count].shape), 1));
    if (!outer) continue;
    if (is_all) return outer;
    if (const auto inner = find_inverse(arena, factors.drop_front(count), size))
      return compose(*inner, *outer);
    break;
  }
  return by_runs(arena, groups.back(), size);
}

}  // namespace tvjit
