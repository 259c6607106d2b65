#include "compiler/map/case_map.h"

#include "compiler/index/stride_map.h"
#include "compiler/index/value.h"
#include "compiler/nest/cut.h"
#include "compiler/nest/draft.h"
#include "compiler/support/fail.h"

namespace tvjit {
namespace {

constexpr size_t kMaxCases = 1024;
constexpr size_t kMaxParts = 256;

/// The cases as stores, which is the form that the fuser's cuts work on.
Stores as_stores(const CaseMap& map) {
  Stores stores;
  for (const auto& [condition, offset] : map.cases) {
    Arena& arena = *offset->arena;
    stores.push_back({StoreKind::Set, 0, map_of_strides(arena, Shape(map.shape)).cases[0].offset,
                      load(1, DType::U8, offset, arena.truth(true)), condition});
  }
  return stores;
}

class Flattener {
 public:
  explicit Flattener(std::vector<MapExpressions::Node>& nodes) : nodes_(nodes) {}

  int operator()(Expr expr) {
    using Node = MapExpressions::Node;
    if (expr->kind == Kind::Sum && expr->operands.size() == 1 && index_of(expr[0]) == expr) expr = expr[0];
    if (const auto known = positions_.find(expr); known != positions_.end()) return known->second;
    Node node{Node::Kind::Sum, expr->number};
    for (Expr operand : expr->operands.take_front(expr->kind == Kind::Quotient ? 1 : SIZE_MAX))
      node.operands.push_back((*this)(operand));
    if (expr->kind == Kind::Sum)
      node.coefficients.assign(expr->coefficients, expr->coefficients + expr->operands.size());
    if (expr->kind == Kind::Axis) node.kind = Node::Kind::Axis;
    if (expr->kind == Kind::Minimum) node.kind = Node::Kind::Minimum;
    if (expr->kind == Kind::Quotient) node = {Node::Kind::Quotient, expr[1]->number, node.operands};
    if (expr->kind == Kind::Bitwise) {
      const auto op = static_cast<Op>(expr->number);
      node = {op == Op::BitwiseAnd  ? Node::Kind::And
              : op == Op::BitwiseOr ? Node::Kind::Or
                                    : Node::Kind::Xor,
              0, node.operands};
    }
    nodes_.push_back(std::move(node));
    return positions_[expr] = static_cast<int>(nodes_.size()) - 1;
  }

 private:
  std::vector<MapExpressions::Node>& nodes_;
  llvm::DenseMap<Expr, int> positions_;
};

}  // namespace

CaseMap copy_into(Arena& arena, const CaseMap& map) {
  llvm::DenseMap<Expr, Expr> copies;
  const auto copy = [&](Expr root) {
    for (Expr node : nodes_under(root)) {
      if (copies.contains(node)) continue;
      llvm::SmallVector<Expr, 8> operands;
      for (Expr operand : node->operands) operands.push_back(copies.at(operand));
      const Expr made = copies[node] = rebuild(arena, node, operands);
      if (made->kind == Kind::Sum) made->range = made->range & node->range;
    }
    return copies.at(root);
  };
  CaseMap result{map.shape, {}, map.source};
  for (const auto& [condition, offset] : map.cases) result.cases.push_back({copy(condition), copy(offset)});
  return result;
}

CaseMap map_of_strides(Arena& arena, const Shape& shape, int64_t offset) {
  if (shape.num_elements() == 0) return {shape.dims};
  return {shape.dims,
          {{arena.truth(true), offset_of(arena, axes_over(arena, shape.dims), shape.strides, offset)}}};
}

Cases substitute(const Cases& cases, llvm::ArrayRef<Expr> coordinates) {
  Substitution substitution(coordinates);
  Cases result;
  for (const auto& [condition, offset] : cases)
    if (const Expr holds = substitution(condition); !is_false(holds))
      result.push_back({holds, substitution(offset)});
  return result;
}

CaseMap compose(const CaseMap& outer, const CaseMap& inner) {
  CaseMap result{outer.shape, {}, inner.source};
  if (inner.cases.empty()) return result;
  for (const Case& first : outer.cases) {
    for (const Case& second : substitute(inner.cases, unflatten(first.offset, inner.shape)))
      result.cases.push_back({both(first.condition, second.condition), second.offset});
    if (result.cases.size() > kMaxCases)
      fail("an index map has at most {0} cases, one for each part that it joins", kMaxCases);
  }
  return result;
}

MapPart restrict_part(const MapPart& part, int axis, int64_t first, int64_t last) {
  MapPart smaller = part;
  smaller.corner[axis] += first;
  smaller.map.shape[axis] = last - first;
  if (part.map.cases.empty()) return smaller;
  Coordinates coordinates(part.corner.size());
  coordinates[axis] = part.map.cases[0].offset->arena->axis(axis, last - first) + first;
  smaller.map.cases = substitute(part.map.cases, coordinates);
  return smaller;
}

std::vector<MapPart> parts_of(const CaseMap& map) {
  if (count_elements(map.shape) == 0) return {};
  std::vector<MapPart> open{{Dims::filled(map.shape.size(), 0), map}}, done;
  for (size_t next = 0; next < open.size(); ++next) {
    const MapPart part = open[next];
    const auto cut = done.size() + open.size() - next < kMaxParts
                         ? best_cut(
                               as_stores(part.map), [](const Cut&) { return true; }, 1)
                         : std::nullopt;
    if (!cut)
      done.push_back(part);
    else
      for (const Range range : cut->parts_of({0, part.map.shape[cut->axis] - 1}))
        open.push_back(restrict_part(part, cut->axis, range.low, range.high + 1));
  }
  std::ranges::sort(done, std::ranges::lexicographical_compare, &MapPart::corner);
  return done;
}

llvm::SmallVector<Expr, 4> guards_of(Expr condition) {
  llvm::SmallVector<Expr, 4> guards;
  for (Expr guard : nodes_under(condition, Kind::NonNegative)) guards.push_back(guard[0]);
  return guards;
}

std::optional<StrideMap> stride_map_of(const CaseMap& map) {
  if (count_elements(map.shape) == 0) return StrideMap{Shape(map.shape)};
  if (!map.is_total()) return std::nullopt;
  const auto view = as_view(map.cases[0].offset, map.shape);
  return view ? view : as_strided(map.cases[0].offset, map.shape);
}

MapKind kind_of(const CaseMap& map) {
  if (const auto strides = stride_map_of(map))
    return strides->shape.dims == map.shape ? MapKind::View : MapKind::Strided;
  const auto is_plain = [](const MapPart& part) { return part.map.cases.empty() || stride_map_of(part.map); };
  return llvm::all_of(parts_of(map), is_plain) ? MapKind::Piecewise : MapKind::General;
}

MapExpressions expressions_of(const CaseMap& map) {
  MapExpressions result;
  Flattener flatten(result.nodes);
  for (const auto& [corner, part] : parts_of(map)) {
    MapExpressions::Box box{corner, corner};
    Coordinates from_corner;
    for (int axis = 0; axis < corner.size(); ++axis) {
      box.upper[axis] += part.shape[axis];
      if (!part.cases.empty())
        from_corner.push_back(
            part.cases[0].offset->arena->axis(axis, Range{corner[axis], box.upper[axis] - 1}) - corner[axis]);
    }
    for (const auto& [condition, offset] : substitute(part.cases, from_corner)) {
      box.cases.push_back({{}, flatten(offset)});
      for (Expr guard : guards_of(condition)) box.cases.back().guards.push_back(flatten(guard));
    }
    result.boxes.push_back(std::move(box));
  }
  return result;
}

}  // namespace tvjit
