#include "runtime/stages/origins.h"

#include <cstring>

#include <llvm/ADT/DenseSet.h>
#include <llvm/Support/MathExtras.h>
#include <llvm/Support/xxhash.h>

namespace tvjit::inspect {
namespace {

/// The graph with each Input row-major in the buffer of its own number, so that offsets are positions.
Graph with_plain_inputs(Graph graph) {
  for (auto [number, node] : llvm::enumerate(graph.nodes)) {
    if (node.primitive != Primitive::Input) continue;
    node.arguments = pack(attribute::Input{static_cast<int64_t>(number), 0, Shape(node.shape).strides});
  }
  return graph;
}

/// The loads whose values reach `value`, from left to right.
llvm::SmallVector<Expr> loads_in(Expr value) {
  llvm::SmallVector<Expr> loads, pending{value};
  llvm::SmallDenseSet<Expr, 16> seen;
  while (!pending.empty()) {
    const Expr next = pending.pop_back_val();
    if (!seen.insert(next).second) continue;
    if (next->kind == Kind::Load) {
      if (!is_false(next[1]) && constant_of(next[0])) loads.push_back(next);
      continue;
    }
    const bool selects = next->kind == Kind::Choose ||
                         (next->kind == Kind::Apply && static_cast<Op>(next->number) == Op::Where);
    llvm::append_range(pending, llvm::reverse(next->operands.drop_front(selects ? 1 : 0)));
  }
  return loads;
}

}  // namespace

OriginFinder::OriginFinder(const Subject& subject, int node)
    : subject_(subject), map_(summarize(with_plain_inputs(subject.recorded), node)) {}

size_t OriginFinder::cost() const {
  return map_.value ? nodes_under(map_.value).size() * (1 + nodes_under(map_.value, Kind::Lookup).size()) : 1;
}

int64_t OriginFinder::index_for(Expr lookup) {
  const int64_t extent = std::max<int64_t>(1, *constant_of(lookup[1]));
  const llvm::SmallVector<Expr> loads = loads_in(lookup[0]);
  const int64_t place[] = {loads.empty() ? 0 : loads[0]->number,
                           loads.empty() ? 0 : *constant_of(loads[0][0])};

  const auto constant = subject_.annotations.constants.find(static_cast<int>(place[0]));
  if (!loads.empty() && loads[0] == lookup[0] && constant != subject_.annotations.constants.end()) {
    const int size = size_of(lookup[0]->type);
    uint64_t bits = 0;
    std::memcpy(&bits, constant->second.data() + place[1] * size, size);
    const Wide index = is_signed(lookup[0]->type) ? Wide{llvm::SignExtend64(bits, 8 * size)} : Wide{bits};
    const bool clips = static_cast<IndexMode>(lookup->number) == IndexMode::Clip;
    return static_cast<int64_t>(clips ? std::clamp<Wide>(index, 0, extent - 1)
                                      : floor_mod<Wide>(index, extent));
  }
  has_guessed_ = true;
  return static_cast<int64_t>(llvm::xxh3_64bits({reinterpret_cast<const uint8_t*>(place), sizeof(place)}) %
                              extent);
}

llvm::SmallVector<Origin, 2> OriginFinder::operator()(const Dims& coordinates) {
  Arena& arena = *map_.arena;
  Coordinates point;
  for (const int64_t coordinate : coordinates) point.push_back(arena.index(coordinate));
  Expr value = Substitution(point)(map_.value);
  while (value->contains(Kind::Lookup)) {
    const Expr innermost = nodes_under(value, Kind::Lookup).front();
    value = Substitution().replace(innermost, arena.index(index_for(innermost)))(value);
  }

  const Graph& graph = subject_.recorded;
  llvm::SmallVector<Origin, 2> origins;
  for (const Expr load : loads_in(value)) {
    const int node = static_cast<int>(load->number);
    if (node >= graph.nodes.size() || graph[node].primitive != Primitive::Input) {
      has_lost_track_ = true;
    } else if (!subject_.annotations.constants.contains(node)) {
      const Wide bytes = Wide{*constant_of(load[0])} * size_of(load->type);
      origins.push_back({node, static_cast<int64_t>(bytes / size_of(graph[node].type))});
    }
  }
  return origins;
}

}  // namespace tvjit::inspect
