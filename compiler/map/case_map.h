#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "compiler/graph/graph.h"
#include "compiler/index/rewrite.h"
#include "tvjit/map_terms.h"

/// Index maps with nothing loaded in them, as values of their own.
namespace tvjit {

struct Case {
  Expr condition;
  Expr offset;
};
using Cases = std::vector<Case>;

/// At most one case holds at each point, and the map is invalid where none does. The expressions are over the
/// axes `0, 1, ...` of the shape, and lie in an arena that the map does not own.
struct CaseMap {
  Dims shape;
  Cases cases;
  std::optional<Shape> source;  ///< The layout of the tensor that the offsets lie in, if that is known.

  [[nodiscard]] bool is_total() const { return cases.size() == 1 && is_true(cases[0].condition); }
};

/// A part of a shape, with the cases over axes that count from its corner.
struct MapPart {
  Dims corner;
  CaseMap map;
};

CaseMap copy_into(Arena& arena, const CaseMap& map);
CaseMap map_of_strides(Arena& arena, const Shape& shape, int64_t offset = 0);
/// The cases with each axis `k` replaced by `coordinates[k]`, less those that then never hold.
Cases substitute(const Cases& cases, llvm::ArrayRef<Expr> coordinates);
/// `outer`, and then `inner` at the row-major position that its offset names.
CaseMap compose(const CaseMap& outer, const CaseMap& inner);
/// The part with `first <= axis < last`.
MapPart restrict_part(const MapPart& part, int axis, int64_t first, int64_t last);
/// Cuts the shape where guards change, into a bounded number of parts.
std::vector<MapPart> parts_of(const CaseMap& map);

/// The indices that a condition requires not to be negative.
llvm::SmallVector<Expr, 4> guards_of(Expr condition);

/// The map from a node to the one Input beneath it. Throws ValueError if the node is more than that.
CaseMap map_of_chain(Arena& arena, const Graph& graph, int node);
/// Maps, outermost first, whose composition is `map_of_chain`: one for each operation where that can be done.
std::vector<CaseMap> factors_of_chain(Arena& arena, const Graph& graph, int node);
/// The map to the values of one node where another, or -1, is true. Throws ValueError if either is no index
/// arithmetic.
CaseMap map_of_values(Arena& arena, const Graph& graph, int offsets, int valid);

MapKind kind_of(const CaseMap& map);
std::optional<StrideMap> stride_map_of(const CaseMap& map);
MapExpressions expressions_of(const CaseMap& map);

}  // namespace tvjit
