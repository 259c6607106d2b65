// Index maps from recorded operations.
#include "compiler/fuse/partition.h"
#include "compiler/fuse/summary.h"
#include "compiler/index/value.h"
#include "compiler/map/case_map.h"
#include "compiler/support/fail.h"

namespace tvjit {
namespace {

void check_size(const Graph& graph, llvm::ArrayRef<Output> outputs) {
  for (const Split split : partition(graph, outputs))
    if (split != Split::None)
      fail("this is no single index map, since a part of it needs a kernel of its own: {0}", explain(split));
}

/// Each load's condition says exactly where it is chosen, so the loads are the cases.
CaseMap loads_of(Arena& arena, const Graph& graph, const Placements& placements, int node) {
  CaseMap map{graph[node].shape};
  if (count_elements(map.shape) == 0) return map;
  Composer composer(graph, placements, arena);
  Point point = composer.every_point(map.shape, graph[node].type);
  if (point.half) point.half = arena.index(0);
  const Expr value = composer.element(node, point);
  if (value->contains(Kind::Lookup) || value->contains(Kind::IsSet) || !composer.checks().empty())
    fail("this chain has no index map, since it loads an index, or computes one that may be out of range");
  const auto is_bitcast = [&](int index) { return graph[index].primitive == Primitive::Bitcast; };
  if (value->contains(Kind::Apply) || value->contains(Kind::Cast) || value->contains(Kind::FromIndex) ||
      llvm::any_of(composer.nodes(), is_bitcast))
    fail("this chain has no index map, since it does arithmetic on its elements or changes their type");
  if (composer.slots().size() > 1)
    fail("this chain has no index map, since it reads {0} tensors and a map has one source",
         composer.slots().size());
  if (!composer.reads().empty()) map.source = composer.reads()[0].placement.shape;
  for (Expr load : nodes_under(value, Kind::Load))
    map.cases.push_back({load[1], point.half ? quotient(load[0], 2) : load[0]});
  return map;
}

Expr index_in(Expr value) {
  if (value->kind != Kind::FromIndex || !(value->range == value[0]->range))
    fail(
        "an index map's offsets must be sums, products with numbers, quotients, remainders, minima and bit "
        "operations of its coordinates that cannot overflow, but a part of these is {0}",
        to_string(value));
  return value[0];
}

Expr condition_in(Expr value) {
  const auto op = static_cast<Op>(value->number);
  if (value->kind == Kind::Apply && value->type == DType::Bool && value->operands.size() == 2) {
    if (op == Op::BitwiseAnd) {
      const Expr left = condition_in(value[0]);
      return both(left, condition_in(value[1]));
    }
    if (op >= Op::Less && op <= Op::Equal) {
      const Expr left = index_in(value[0]), excess = left - index_in(value[1]);
      const Expr at_most = non_negative(-excess - (op == Op::Less ? 1 : 0)),
                 at_least = non_negative(excess - (op == Op::Greater ? 1 : 0));
      return op == Op::Equal ? both(at_most, at_least) : op <= Op::LessEqual ? at_most : at_least;
    }
  }
  fail(
      "an index map's validity must be <, <=, >, >= or == of indices, joined by &, but a part of this one is "
      "{0}",
      to_string(value));
}

}  // namespace

CaseMap map_of_chain(Arena& arena, const Graph& graph, int node) {
  check_size(graph, {Output{node}});
  return loads_of(arena, graph, input_placements(graph), node);
}

std::vector<CaseMap> factors_of_chain(Arena& arena, const Graph& graph, int node) {
  const auto has_one_source = [](Primitive primitive) {
    return primitive >= Primitive::Subscript && primitive <= Primitive::Gather &&
           primitive != Primitive::Concat;
  };
  std::vector<CaseMap> factors;
  for (; has_one_source(graph[node].primitive); node = graph[node].inputs[0]) {
    const int source = graph[node].inputs[0];
    const Placements row_major{{source, {0, Shape(graph[source].shape)}}};
    factors.push_back(loads_of(arena, graph, row_major, node));
  }
  factors.push_back(loads_of(arena, graph, input_placements(graph), node));
  return factors;
}

CaseMap map_of_values(Arena& arena, const Graph& graph, int offsets, int valid) {
  check_size(graph, graph.outputs);
  CaseMap map{graph[offsets].shape};
  if (count_elements(map.shape) == 0) return map;
  const Placements placements = input_placements(graph);
  Composer composer(graph, placements, arena);
  const Point point = composer.every_point(map.shape, DType::I64);
  const Expr condition = valid < 0 ? arena.truth(true) : condition_in(composer.element(valid, point));
  if (!is_false(condition)) map.cases.push_back({condition, index_in(composer.element(offsets, point))});
  return map;
}

}  // namespace tvjit
