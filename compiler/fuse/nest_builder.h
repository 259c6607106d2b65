#pragma once

#include <memory>

#include "compiler/fuse/compose.h"
#include "compiler/nest/draft.h"

namespace tvjit {

/// A node, and where all of it is to be stored.
struct Copy {
  int node;
  Placement destination;
};

/// Gathers the work of one kernel.
class NestBuilder {
 public:
  NestBuilder(const Graph& graph, const Placements& placements, const std::vector<Slot>& slots,
              Folding folding = Folding());

  /// Stores all of `node` at `destination`.
  void add_copy(int node, const Placement& destination);
  /// The same for the Grid of its Folding. Each node has an element for each result, or for each of their
  /// terms, of which neighbours are then `step` elements apart.
  void add_folds(llvm::ArrayRef<Copy> copies, int64_t step);
  /// Stores the folds of each `block` terms of Reduce nodes of one shape and length, as `Folding::partials`.
  /// They are unrolled unless there is a `grid`, of which only the columns and strands count.
  void add_partials(llvm::ArrayRef<Copy> copies, int64_t block, std::optional<Grid> grid);
  /// The writes of the Put `node`. With `claims`, a slot, only the winners in that table write.
  void add_scatter(int node, const Placement& destination, int claims = -1);
  /// Enters each index of the Put `node` in the table in the slot `claims`.
  void add_claims(int node, int claims);
  /// A box for an accessor of `node`: over its own axes as they are, with the element as the value of a
  /// Discard.
  void add_accessor(int node);
  /// Drops the stores, and keeps the checks of their indices.
  void keep_only_checks();
  /// An earlier kernel has checked the indices, so this one leaves out those that no store needs.
  void omit_unused_checks() { checks_unused_ = false; }

  /// Whether two points of the Put `node` might write the same element.
  bool may_collide(int node);
  /// As the Composer's. The nest is of no use unless there are none.
  [[nodiscard]] llvm::ArrayRef<int> missing() const { return composer_.missing(); }
  [[nodiscard]] bool has_folds() const { return !fold_boxes_.empty() && !fold_boxes_[0].folds.empty(); }
  [[nodiscard]] bool can_fail() const { return !composer_.checks().empty(); }
  /// Whether a point might read memory of `destination`, which holds `type`, that another point stores.
  [[nodiscard]] bool reads_across(const Placement& destination, DType type) const;

  /// The kernel's points keep their order. See `Nest::is_ordered`.
  void keep_order() { nest_.is_ordered = true; }
  /// A bad index sets the word in `slot`, and if the kernel `obeys`, it does nothing once that is set.
  void use_verdict(int slot, bool obeys);

  /// The builder is spent afterwards.
  Step finish();

 private:
  struct Written {
    Placement placement;
    DType type;
    Expr offset;  ///< Null for a scatter.
  };

  [[nodiscard]] Dims update_shape(const GraphNode& put) const;
  /// The position of `point` among the indexed axes of a Put's destination, and its position among the
  /// indices.
  std::pair<Expr, Expr> key_and_position(const GraphNode& put, const Point& point, const Point& target);
  Store store_at(const Placement& destination, DType type, const Point& point, Expr value);
  void add_fold_box(const Grid& grid, Stores stores);
  void add_region(Dims extents, DType type, Store store);
  void add_lost_checks();
  void describe_buffers();

  const Graph& graph_;
  const std::vector<Slot>& slots_;
  Nest nest_;
  Composer composer_;
  std::vector<Draft> drafts_;
  std::vector<Box> fold_boxes_;
  Grid grid_;  ///< Of the last of those. The others differ only in their size.
  std::vector<Written> written_;
  std::vector<int> nodes_;
  bool checks_unused_ = true;
};

}  // namespace tvjit
