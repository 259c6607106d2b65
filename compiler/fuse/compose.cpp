#include "compiler/fuse/compose.h"

#include "compiler/index/stride_map.h"
#include "compiler/index/value.h"
#include "compiler/support/fail.h"

namespace tvjit {
namespace {

int number_in(llvm::SmallSetVector<int, 8>& numbered, int item) {
  numbered.insert(item);
  return static_cast<int>(llvm::find(numbered, item) - numbered.begin());
}

/// The coordinate in `[0, extent)` that `position` means under a border mode, up to `reach` past either end.
Expr border_coordinate(PadMode mode, Expr position, int64_t extent, int64_t reach) {
  Arena& arena = *position->arena;
  if (reach == 0) return position;
  if (extent == 1) return arena.index(0);
  if (mode == PadMode::Edge) return minimum(maximum(position, arena.index(0)), arena.index(extent - 1));
  if (mode == PadMode::Wrap) return remainder(position, extent);
  // A symmetric border repeats the edge, so its mirrors stand half a step further out.
  const int64_t gap = mode == PadMode::Symmetric ? 1 : 0;
  const Expr far_mirror = arena.index(extent - 1) * 2 + gap;
  const Expr folded =
      reach < extent ? maximum(position, -position - gap) : remainder(position, far_mirror + gap);
  return minimum(folded, far_mirror - folded);
}

Expr word_constant(Arena& arena, DType type, int64_t value) { return from_index(arena.index(value), type); }

/// The `part`th group of bytes of `word`, as `type`.
Expr extract_part(Expr word, Expr part, DType type) {
  const int parts = size_of(word->type) / size_of(type);
  if (word->kind == Kind::Load)
    return load(static_cast<int>(word->number), type, word[0] * parts + part, word[1]);
  const DType wide = *find_dtype(TypeKind::Unsigned, size_of(word->type));
  const Expr shifted =
      apply(Op::RightShift, {bitcast(word, wide), from_index(part * (8 * int64_t{size_of(type)}), wide)});
  return bitcast(cast(shifted, *find_dtype(TypeKind::Unsigned, size_of(type))), type);
}

/// The bytes of `parts`, lowest first, as one `type`.
Expr join_parts(llvm::ArrayRef<Expr> parts, DType type) {
  const Expr first = parts[0];
  const auto count = static_cast<int64_t>(parts.size());
  const auto follows = [&](const auto& part) {
    const Expr other = part.value();
    return other->kind == Kind::Load && other->number == first->number && other[1] == first[1] &&
           constant_of(other[0] - first[0]) == static_cast<int64_t>(part.index());
  };
  if (llvm::all_of(llvm::enumerate(parts), follows) && known_divisor(first[0]) % count == 0)
    return load(static_cast<int>(first->number), type, quotient(first[0], count), first[1]);

  const DType wide = *find_dtype(TypeKind::Unsigned, size_of(type));
  const DType narrow = *find_dtype(TypeKind::Unsigned, size_of(first->type));
  Expr word = cast(bitcast(first, narrow), wide);
  for (int64_t k = 1; k < count; ++k) {
    const Expr places = word_constant(*first->arena, wide, 8 * k * size_of(narrow));
    word =
        apply(Op::BitwiseOr, {word, apply(Op::LeftShift, {cast(bitcast(parts[k], narrow), wide), places})});
  }
  return bitcast(word, type);
}

}  // namespace

int Composer::buffer_of(int slot) { return renumbers_ ? number_in(slots_, slot) : slot; }

Point Composer::every_point(const Dims& shape, DType type) {
  return {axes_over(arena_, shape), arena_.truth(true),
          type == DType::C128 ? arena_.axis(shape.size(), 2) : Expr()};
}

Expr Composer::offset_in(const Placement& placement, const Point& point) {
  if (!point.half) return offset_of(arena_, point.coordinates, placement.shape.strides, placement.offset);
  return offset_of(arena_, point.coordinates, placement.shape.strides) * 2 + point.half + placement.offset;
}

Expr Composer::read(const Placement& placement, DType type, const Point& point) {
  const Expr value =
      load(buffer_of(placement.slot), word_type(type), offset_in(placement, point), point.guard);
  if (value->kind == Kind::Load) reads_.push_back({placement, type, value});
  return value;
}

Expr Composer::element(int node, const Point& point) {
  // Only a point that is not needed can ask an empty tensor for an element.
  if (is_false(point.guard) || llvm::is_contained(graph_[node].shape, 0))
    return constant_value(arena_, word_type(graph_[node].type), 0);
  Point source = point;
  for (;; node = graph_[node].inputs[0]) {
    if (const auto placed = placements_.find(node); placed != placements_.end())
      return read(placed->second, graph_[node].type, source);
    nodes_.push_back(node);
    if (!pass_through(graph_[node], source)) break;
  }
  for (const auto& [known, value] : computed_[node])
    if (known == source) return value;
  const Expr value =
      graph_[node].primitive == Primitive::Reduce ? reduction(node, source) : compute(graph_[node], source);
  computed_[node].emplace_back(std::move(source), value);
  return value;
}

Expr Composer::broadcast_element(int node, const Point& point) {
  const Dims& shape = graph_[node].shape;
  Point own{Coordinates(llvm::ArrayRef(point.coordinates).take_back(shape.size())), point.guard,
            graph_[node].type == DType::C128 ? point.half : Expr()};
  for (int axis = 0; axis < shape.size(); ++axis)
    if (shape[axis] == 1) own.coordinates[axis] = arena_.index(0);
  return element(node, own);
}

bool Composer::pass_through(const GraphNode& node, Point& point) {
  if (node.inputs.size() != 1) return false;
  const Dims& source = graph_[node.inputs[0]].shape;
  Coordinates& at = point.coordinates;
  if (is_linear_view(node.primitive)) {
    const LinearView view = linear_view(node, source);
    Coordinates moved;
    for (int axis = 0; axis < source.size(); ++axis) {
      const auto feeds = [&](const AxisStep& step) { return step.from == axis && node.shape[step.to] != 1; };
      SumBuilder sum(arena_, view.origin[axis]);
      for (const AxisStep& step : llvm::make_filter_range(view.steps, feeds)) sum.add(at[step.to], step.step);
      moved.push_back(sum.build());
    }
    at = std::move(moved);
    return true;
  }
  switch (node.primitive) {
    case Primitive::Copy: return true;
    case Primitive::Reshape: at = reshaped_coordinates(arena_, at, node.shape, source); return true;
    case Primitive::Roll:
      for (auto [axis, shift] : llvm::enumerate(node.as<attribute::Roll>().shifts))
        if (shift != 0) at[axis] = remainder(at[axis] - shift, source[axis]);
      return true;
    case Primitive::Pad: {
      const auto [mode, before] = node.as<attribute::Pad>();
      for (int axis = 0; axis < source.size(); ++axis) {
        const int64_t after = node.shape[axis] - source[axis] - before[axis];
        at[axis] =
            border_coordinate(mode, at[axis] - before[axis], source[axis], std::max(before[axis], after));
      }
      return true;
    }
    default: return false;
  }
}

Expr Composer::compute(const GraphNode& node, const Point& point) {
  switch (node.primitive) {
    case Primitive::Scalar: return scalar(node, point);
    case Primitive::Literal: return word_constant(arena_, node.type, node.as<attribute::Literal>().value);
    case Primitive::Arange: {
      const auto [start, step] = node.as<attribute::Arange>();
      return from_index(point.coordinates[0] * step + start, node.type);
    }
    case Primitive::Pad: return constant_pad(node, point);
    case Primitive::Concat: return concatenation(node, point);
    case Primitive::Gather: return gather(node, point);
    case Primitive::Cast: return cast(element(node.inputs[0], point), node.type);
    case Primitive::Bitcast: return reinterpretation(node, point);
    case Primitive::Elementwise: {
      llvm::SmallVector<Expr, 3> operands;
      for (int input : node.inputs) operands.push_back(broadcast_element(input, point));
      return apply(node.as<attribute::Elementwise>().op, operands);
    }
    default: fail<InternalError>("internal error: an input or a scatter is not in memory");
  }
}

Expr Composer::scalar(const GraphNode& node, const Point& point) {
  const auto word = [&](int half) {
    const int number = static_cast<int>(node.as<attribute::Scalar>().slot) + half;
    return scalar_value(arena_, word_type(node.type), renumbers_ ? number_in(scalars_, number) : number);
  };
  const Expr low = word(0);
  return point.half ? choose(non_negative(-point.half), low, word(1)) : low;
}

Expr Composer::constant_pad(const GraphNode& node, const Point& point) {
  const Dims& source = graph_[node.inputs[0]].shape;
  Point inner = point;
  Expr inside = arena_.truth(count_elements(source) > 0);
  for (int axis = 0; axis < source.size(); ++axis) {
    const int64_t before = node.as<attribute::Pad>().before[axis];
    const Expr at = inner.coordinates[axis] = point.coordinates[axis] - before;
    if (before > 0) inside = both(inside, non_negative(at));
    if (before + source[axis] < node.shape[axis]) inside = both(inside, less(at, arena_.index(source[axis])));
  }
  inner.guard = both(point.guard, inside);
  const Expr value = element(node.inputs[0], inner);
  return choose(inside, value, broadcast_element(node.inputs[1], point));
}

Expr Composer::concatenation(const GraphNode& node, const Point& point) {
  const int axis = node.as<attribute::Concat>().axis;
  const Expr at = point.coordinates[axis];
  // The parts from the last back to `k`, as one value that is needed under `reached`.
  Expr value;
  int64_t start = node.shape[axis];
  for (size_t k = node.inputs.size(); k-- > 0;) {
    const int64_t end = std::exchange(start, start - graph_[node.inputs[k]].shape[axis]);
    const Expr reached = both(point.guard, k == 0 ? arena_.truth(true) : non_negative(at - start));
    const Expr before_end = value ? less(at, arena_.index(end)) : arena_.truth(true);
    Point inner{point.coordinates, both(reached, before_end), point.half};
    if (start == end || is_false(inner.guard)) continue;
    inner.coordinates[axis] = at - start;
    const Expr part = element(node.inputs[k], inner);
    // Neighbours that continue one map need no guard between them.
    const bool continues = value && part->kind == Kind::Load && value->kind == Kind::Load &&
                           part->number == value->number && part[0] == value[0] && part[1] == inner.guard;
    value = continues ? load(static_cast<int>(part->number), part->type, part[0], reached)
            : value   ? choose(before_end, part, value)
                      : part;
  }
  return value ? value : constant_value(arena_, word_type(node.type), 0);
}

Point Composer::index_point(const GraphNode& node, const Point& point) {
  const auto indexing = node.as<attribute::Indexing>();
  const int trailing = graph_[node.inputs[0]].shape.size() - indexing.axis - indexing.count;
  return {Coordinates(llvm::ArrayRef(point.coordinates).drop_front(indexing.axis).drop_back(trailing)),
          point.guard,
          {}};
}

Expr Composer::indices_inside(const GraphNode& node, const Point& point) {
  Expr inside = arena_.truth(true);
  const auto indexing = node.as<attribute::Indexing>();
  if (indexing.mode != IndexMode::Skip) return inside;
  for (int k = 0; k < indexing.count; ++k) {
    const Expr index = broadcast_element(node.inputs[k + 1], index_point(node, point));
    inside = both(inside, is_inside(index, arena_.index(graph_[node.inputs[0]].shape[indexing.axis + k])));
  }
  return inside;
}

Expr Composer::coordinate(int indices, Expr index, Expr extent, IndexMode mode, Expr guard) {
  const Expr result = lookup(index, extent, mode, guard);
  // An index that folds may leave the Lookup of an earlier gather, which has a check of its own.
  if (result->operands.size() == 1 && can_fail(result[0]) && result[0][0] == index)
    checks_.push_back({result[0], indices});
  return result;
}

void Composer::check_all(Check check) {
  const Point point = every_point(graph_[check.indices].shape, graph_[check.indices].type);
  coordinate(check.indices, element(check.indices, point), check.lookup[1],
             static_cast<IndexMode>(check.lookup->number), point.guard);
}

Point Composer::indexed_point(const GraphNode& node, const Point& point) {
  const Dims& source = graph_[node.inputs[0]].shape;
  const auto indexing = node.as<attribute::Indexing>();
  const IndexMode mode = indexing.mode == IndexMode::Skip ? IndexMode::Clip : indexing.mode;
  const llvm::ArrayRef<Expr> at = point.coordinates;
  Point result{Coordinates(at.take_front(indexing.axis)), both(point.guard, indices_inside(node, point)),
               point.half};
  for (int k = 0; k < indexing.count; ++k) {
    const Expr index = broadcast_element(node.inputs[k + 1], index_point(node, point));
    result.coordinates.push_back(
        coordinate(node.inputs[k + 1], index, arena_.index(source[indexing.axis + k]), mode, point.guard));
  }
  llvm::append_range(result.coordinates, at.take_back(source.size() - indexing.axis - indexing.count));
  return result;
}

Expr Composer::gather(const GraphNode& node, const Point& point) {
  if (count_elements(graph_[node.inputs[0]].shape) == 0) return broadcast_element(node.inputs.back(), point);
  const Expr value = element(node.inputs[0], indexed_point(node, point));
  const Expr inside = indices_inside(node, point);
  return is_true(inside) ? value : choose(inside, value, broadcast_element(node.inputs.back(), point));
}

Expr Composer::reinterpretation(const GraphNode& node, const Point& point) {
  const DType from = graph_[node.inputs[0]].type, type = word_type(node.type);
  if (size_of(from) == size_of(node.type)) return bitcast(element(node.inputs[0], point), type);

  // Positions along the last axis count words, of which a `c128` has two.
  const auto word_at = [&](Expr position) {
    Point source{point.coordinates, point.guard, from == DType::C128 ? remainder(position, 2) : Expr()};
    source.coordinates.back() = from == DType::C128 ? quotient(position, 2) : position;
    return element(node.inputs[0], source);
  };
  const Expr position = point.half ? point.coordinates.back() * 2 + point.half : point.coordinates.back();
  const int source_bytes = size_of(word_type(from));
  if (source_bytes >= size_of(type)) {
    const int parts = source_bytes / size_of(type);
    const Expr word = word_at(quotient(position, parts));
    return parts == 1 ? bitcast(word, type) : extract_part(word, remainder(position, parts), type);
  }
  const int count = size_of(type) / source_bytes;
  std::vector<Expr> parts(count);
  for (int k = 0; k < count; ++k) parts[k] = word_at(position * count + k);
  return join_parts(parts, type);
}

}  // namespace tvjit
