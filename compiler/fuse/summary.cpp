#include "compiler/fuse/summary.h"

#include "compiler/fuse/partition.h"
#include "compiler/index/stride_map.h"
#include "compiler/index/value.h"
#include "compiler/nest/draft.h"

namespace tvjit {
namespace {

/// A node's element with buffers numbered as slots. That of a `c128` is one `half`.
Expr word_of(Composer& composer, const GraphNode& node, int index, int half = 0) {
  Point point = composer.every_point(node.shape, node.type);
  if (point.half) point.half = point.half->arena->index(half);
  return composer.element(index, point);
}

/// The stride map, in elements, if `value`, the node's first word, is nothing but a load through one.
std::optional<StrideMap> stride_map_of(Composer& composer, Expr value, const GraphNode& node, int index,
                                       decltype(as_view) find) {
  if (value->kind != Kind::Load || !is_true(value[1]) || !composer.checks().empty()) return std::nullopt;
  auto map = find(value[0], node.shape);
  if (!map || node.type != DType::C128) return map;
  // A bitcast can bring together halves that lie apart, or start an element at the second half of another.
  const Expr next = load(static_cast<int>(value->number), value->type, value[0] + 1, value[1]);
  if (word_of(composer, node, index, 1) != next || !composer.checks().empty()) return std::nullopt;
  if (map->offset % 2 != 0) return std::nullopt;
  for (int64_t& stride : map->shape.strides) {
    if (stride % 2 != 0) return std::nullopt;
    stride /= 2;
  }
  return map;
}

/// Whether each box, or each piece of one, reads through a stride map.
bool is_piecewise(Expr value, const Dims& extents) {
  Arena& arena = *value->arena;
  const Expr position = offset_of(arena, axes_over(arena, extents), Shape(extents).strides);
  const Draft draft =
      with_simplest_axes({extents, {{StoreKind::Set, 0, position, value, arena.truth(true)}}});
  return count_divisions(draft) == 0 && !draft.stores[0].value->contains(Kind::Bitwise);
}

MapKind kind_of_map(const Composer& composer, Expr value, const GraphNode& node, const Graph& graph) {
  const auto made_by = [&](auto... primitives) {
    return llvm::any_of(composer.nodes(),
                        [&](int index) { return ((graph[index].primitive == primitives) || ...); });
  };
  // Arithmetic that only makes an index is part of the gather.
  llvm::SmallVector<Expr, 8> open{value};
  while (!open.empty()) {
    const Expr part = open.pop_back_val();
    if (part->kind == Kind::Choose)
      open.append({part[1], part[2]});
    else if (part->kind != Kind::Load && part->kind != Kind::Scalar && part->kind != Kind::Constant)
      return MapKind::Compute;
  }
  if (value->contains(Kind::Lookup) || !composer.checks().empty()) return MapKind::Gather;
  const bool has_parts =
      made_by(Primitive::Pad, Primitive::Concat, Primitive::Roll, Primitive::Gather, Primitive::Scalar);
  return has_parts && is_piecewise(value, node.shape) ? MapKind::Piecewise : MapKind::General;
}

}  // namespace

Placement placement_of(const Operation& input) {
  const auto where = input.as<attribute::Input>();
  return {static_cast<int>(where.buffer), layout_of(input), where.offset};
}

Placements input_placements(const Graph& graph) {
  Placements placements;
  for (int node = 0; node < std::ssize(graph.nodes); ++node)
    if (graph[node].primitive == Primitive::Input) placements[node] = placement_of(graph[node]);
  return placements;
}

std::optional<Placement> view_of(const Graph& graph, const Placements& placements, int node) {
  if (graph[node].primitive == Primitive::Elementwise || count_elements(graph[node].shape) == 0)
    return std::nullopt;
  Arena arena;
  Composer composer(graph, placements, arena, false);
  const Expr value = word_of(composer, graph[node], node);
  const auto map = stride_map_of(composer, value, graph[node], node, as_view);
  if (!map) return std::nullopt;
  return Placement{static_cast<int>(value->number), map->shape, map->offset};
}

MapSummary summarize(const Graph& graph, int node) {
  const GraphNode& root = graph[node];
  MapSummary summary{.arena = std::make_shared<Arena>()};
  if (count_elements(root.shape) == 0) return {.kind = MapKind::View, .shape = Shape(root.shape)};

  Placements placements = input_placements(graph);
  int buffers = 0;
  for (const auto& [input, placement] : placements) buffers = std::max(buffers, placement.slot + 1);
  const int given = buffers;
  const std::vector<Split> splits = partition(graph, {Output{node}});
  MapKind stored_kind = MapKind::Piecewise;
  for (int index = 0; index <= node; ++index) {
    if (splits[index] == Split::None) continue;
    const auto view = is_fusable(splits[index]) ? view_of(graph, placements, index) : std::nullopt;
    placements[index] = view ? *view : Placement{buffers++, Shape(graph[index].shape)};
    if (!view && splits[index] != Split::ManyParts)
      stored_kind = std::max(stored_kind, is_fusable(splits[index]) ? MapKind::Compute : MapKind::Gather);
  }

  Composer composer(graph, placements, *summary.arena, false);
  summary.value = word_of(composer, root, node);
  auto map = stride_map_of(composer, summary.value, root, node, as_view);
  summary.kind = MapKind::View;
  if (!map) {
    map = stride_map_of(composer, summary.value, root, node, as_strided);
    summary.kind = map ? MapKind::Strided : kind_of_map(composer, summary.value, root, graph);
  }
  if (llvm::any_of(composer.reads(),
                   [&](const Composer::Read& read) { return read.placement.slot >= given; })) {
    summary.kind = std::max(summary.kind, stored_kind);
  } else if (map) {
    summary.buffer = static_cast<int>(summary.value->number);
    summary.shape = map->shape;
    summary.offset = root.type == DType::C128 ? map->offset / 2 : map->offset;
  }
  return summary;
}

}  // namespace tvjit
