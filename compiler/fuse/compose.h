#pragma once

#include <optional>
#include <vector>

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/SetVector.h>

#include "compiler/fuse/plan.h"

namespace tvjit {

/// Where each node lies in memory, for the inputs and for what earlier kernels have made.
using Placements = llvm::DenseMap<int, Placement>;

/// The axes of a box with folds, and which element of a reduction each of its results is.
struct Grid {
  /// So many results side by side, each `pitch` after the one before.
  struct Across {
    int64_t count = 1, pitch = 1;
  };

  int64_t results = 0, length = 0;
  /// The axis 2. Its pitch counts elements.
  Across columns;
  /// The axis 3: a few rows that share their loads, and become one row with folds for each. Its pitch counts
  /// rows.
  Across strands;
  /// Whether the terms are so few that one point of a plain box takes them all in the end.
  bool is_unrolled = false;

  [[nodiscard]] int64_t rows() const { return results / columns.count / strands.count; }
  /// The row-major position of the element at the axes 0, 2 and 3.
  [[nodiscard]] Expr element(Arena& arena) const;
};

/// How the Reduce nodes that are not in memory are to be composed.
struct Folding {
  /// Those whose blocks an earlier kernel has folded. The results have the shape `[blocks, elements]`.
  Placements partials;
  /// Those that become a tree of plain operations.
  llvm::SmallDenseSet<int> unrolled;
  /// A node with just its results and length becomes a Fold.
  Grid grid;

  /// How many terms each element of the node has left to fold.
  [[nodiscard]] int64_t length_of(const Graph& graph, int node) const;
};

/// Which element of a node is wanted.
struct Point {
  Coordinates coordinates;
  /// The element is needed only where this holds. Elsewhere the coordinates may be out of range.
  Expr guard;
  /// Which half of a `c128`, or null.
  Expr half;

  bool operator==(const Point&) const = default;
};

/// Composes a graph's operations into one expression, from an output back to what lies in memory. Merging
/// views in pairs would miss what cancels only later.
class Composer {
 public:
  /// A load, as it was first made.
  struct Read {
    Placement placement;
    DType type;
    Expr load;
  };

  /// A Lookup that can fail, of an element of the node `indices`.
  struct Check {
    Expr lookup;
    int indices;
  };

  /// With `renumbers`, buffers and scalars are numbered in order of use, so that equal kernels look equal.
  Composer(const Graph& graph, const Placements& placements, Arena& arena, bool renumbers = true)
      : graph_(graph), placements_(placements), arena_(arena), renumbers_(renumbers) {}

  /// All the points of `node`, over the axes `0, 1, ...`. A `c128` has one more axis, of extent 2.
  Point every_point(const Dims& shape, DType type);
  Expr element(int node, const Point& point);
  /// The element of an operand that is broadcast against `point`.
  Expr broadcast_element(int node, const Point& point);
  /// The point of a Gather's or Put's first input that `point` of the indexed shape selects. Under
  /// IndexMode::Skip, its guard includes that the indices are in range.
  Point indexed_point(const GraphNode& node, const Point& point);
  /// In words, from the start of the buffer.
  Expr offset_in(const Placement& placement, const Point& point);

  /// The term at `position` in the fold that gives the element of the Reduce `node` at `point`.
  Expr term(int node, const Point& point, Expr position);
  /// The tree of `count` terms from `first`.
  Expr unroll(int node, const Point& point, Expr first, int64_t count);
  /// A Fold of the terms at `position`, which runs along the axis 1.
  Expr fold(int node, const Point& point, Expr position);
  /// Those since the last call.
  std::vector<Fold> take_folds() { return std::exchange(folds_, {}); }
  /// Makes the Reduce nodes of the folds that an index under `roots` depends on missing.
  void refuse_folded_indices(llvm::ArrayRef<Expr> roots);
  /// Whether some element of `node` may need a reduction that is not in memory.
  [[nodiscard]] bool may_fold(int node) const;
  /// The Reduce nodes that it could not compose, once for each point. What it gave for them has no meaning.
  [[nodiscard]] llvm::ArrayRef<int> missing() const { return missing_; }

  Folding folding;

  /// Adds a check of all the indices that `check` is one of, after those that they need themselves.
  void check_all(Check check);

  int buffer_of(int slot);

  [[nodiscard]] llvm::ArrayRef<int> slots() const { return slots_.getArrayRef(); }
  [[nodiscard]] llvm::ArrayRef<int> scalars() const { return scalars_.getArrayRef(); }
  [[nodiscard]] llvm::ArrayRef<Read> reads() const { return reads_; }
  /// Whether or not the expressions have kept them.
  [[nodiscard]] llvm::ArrayRef<Check> checks() const { return checks_; }
  [[nodiscard]] llvm::ArrayRef<int> nodes() const { return nodes_; }

 private:
  /// Moves `point` from `node` to its one input, if that is all that the node does.
  bool pass_through(const GraphNode& node, Point& point);
  Expr compute(const GraphNode& node, const Point& point);
  Expr read(const Placement& placement, DType type, const Point& point);
  Expr scalar(const GraphNode& node, const Point& point);
  Expr constant_pad(const GraphNode& node, const Point& point);
  Expr concatenation(const GraphNode& node, const Point& point);
  Expr gather(const GraphNode& node, const Point& point);
  Expr reduction(int node, const Point& point);
  Expr reinterpretation(const GraphNode& node, const Point& point);
  Expr coordinate(int indices, Expr index, Expr extent, IndexMode mode, Expr guard);
  Point index_point(const GraphNode& node, const Point& point);
  Expr indices_inside(const GraphNode& node, const Point& point);

  const Graph& graph_;
  const Placements& placements_;
  Arena& arena_;
  bool renumbers_;
  llvm::SmallSetVector<int, 8> slots_, scalars_;
  std::vector<Read> reads_;
  llvm::SmallVector<Check, 2> checks_;
  llvm::SmallVector<int, 16> nodes_;
  std::vector<Fold> folds_;
  llvm::SmallVector<int, 4> folded_nodes_, missing_;
  llvm::DenseMap<int, std::vector<std::pair<Point, Expr>>> computed_;
};

}  // namespace tvjit
