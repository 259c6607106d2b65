// The Composer's part in reductions.
#include "compiler/fuse/compose.h"
#include "compiler/index/value.h"
#include "compiler/nest/folds.h"

namespace tvjit {

Expr Grid::element(Arena& arena) const {
  const auto spread = [&](Expr place, int axis, Across across) {
    return (quotient(place, across.pitch) * across.count + arena.axis(axis, across.count)) * across.pitch +
           remainder(place, across.pitch);
  };
  return spread(spread(arena.axis(0, rows()), 3, strands), 2, columns);
}

int64_t Folding::length_of(const Graph& graph, int node) const {
  if (partials.contains(node)) return partials.at(node).shape.dims[0];
  return count_elements(graph[graph[node].inputs[0]].shape) / count_elements(graph[node].shape);
}

Expr Composer::term(int node, const Point& point, Expr position) {
  const GraphNode& reduce = graph_[node];
  nodes_.push_back(node);
  if (folding.partials.contains(node)) {
    const Expr element = offset_of(arena_, point.coordinates, Shape(reduce.shape).strides);
    return read(folding.partials.at(node), reduce.type, {{position, element}, point.guard});
  }
  const attribute::List axes = reduce.as<attribute::Reduce>().axes;
  Dims extents;
  for (const int64_t axis : axes) extents.push_back(graph_[reduce.inputs[0]].shape[axis]);
  Point source = point;
  for (const auto [axis, coordinate] : llvm::zip(axes, unflatten(position, extents)))
    source.coordinates[axis] = coordinate;
  return element(reduce.inputs[0], source);
}

Expr Composer::unroll(int node, const Point& point, Expr first, int64_t count) {
  llvm::SmallVector<Expr> terms;
  for (int64_t k = 0; k < count; ++k) terms.push_back(term(node, point, first + k));
  const Op op = graph_[node].as<attribute::Reduce>().op;
  return pair_tree(std::move(terms), [&](Expr a, Expr b) { return apply(op, {a, b}); });
}

Expr Composer::fold(int node, const Point& point, Expr position) {
  const Fold wanted{graph_[node].as<attribute::Reduce>().op, term(node, point, position)};
  // A mean and a variance each record the same sum.
  const auto number = llvm::find(folds_, wanted) - folds_.begin();
  if (number == std::ssize(folds_)) {
    folds_.push_back(wanted);
    folded_nodes_.push_back(node);
  }
  return folded(arena_, wanted.value->type, static_cast<int>(number));
}

Expr Composer::reduction(int node, const Point& point) {
  const Dims& shape = graph_[node].shape;
  const int64_t length = folding.length_of(graph_, node);
  if (folding.unrolled.contains(node)) return unroll(node, point, arena_.index(0), length);
  if (length == folding.grid.length && count_elements(shape) == folding.grid.results) {
    const Expr result = folding.grid.element(arena_);
    const Point own{unflatten(result, shape), arena_.truth(true)};
    if (point == own) return fold(node, own, arena_.axis(1, length));
    // A row has its fold whether or not a guard lets this point use it.
    const Dims strides = Shape(shape).strides;
    if (const Expr wanted = offset_of(arena_, point.coordinates, strides);
        wanted == result || wanted == offset_of(arena_, own.coordinates, strides))
      return element(node, own);
  }
  missing_.push_back(node);
  return folded(arena_, graph_[node].type, -std::ssize(missing_));
}

bool Composer::may_fold(int node) const {
  llvm::SmallSetVector<int, 16> nodes;
  nodes.insert(node);
  for (size_t k = 0; k < nodes.size(); ++k) {
    if (placements_.contains(nodes[k])) continue;
    if (graph_[nodes[k]].primitive == Primitive::Reduce) return true;
    nodes.insert(graph_[nodes[k]].inputs.begin(), graph_[nodes[k]].inputs.end());
  }
  return false;
}

void Composer::refuse_folded_indices(llvm::ArrayRef<Expr> roots) {
  llvm::SmallVector<Expr> indices(nodes_under(roots, Kind::Lookup));
  indices.append(nodes_under(roots, Kind::IsSet));
  for (const Check& check : checks_) indices.push_back(check.lookup);
  for (const Expr result : nodes_under(indices, Kind::Folded))
    if (result->number >= 0) missing_.push_back(folded_nodes_[result->number]);
}

}  // namespace tvjit
