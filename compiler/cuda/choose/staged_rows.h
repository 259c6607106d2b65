#pragma once

#include "compiler/cuda/choose/banks.h"
#include "compiler/cuda/plan.h"

namespace tvjit::cuda {

/// One tile of a box. Of a box of rank `n`, the first `n` axes run within the tile, and the next `n` count
/// tiles. Two more are free for walking through a stage: over the values of its level, and along a row.
struct Tile {
  Dims sizes;
  Stores stores;
  /// The conditions that fail only past the end of the box.
  llvm::SmallVector<Expr, 4> edges;
  Overlap overlap;
  Expr before, after;  ///< How many tiles there are on each side, along the axis of the overlap.

  [[nodiscard]] int rank() const { return sizes.size(); }
  [[nodiscard]] int level_axis() const { return 2 * rank(); }
  [[nodiscard]] int slot_axis() const { return 2 * rank() + 1; }
};

/// A copy in shared memory of a group's footprint. Each row is a run of the aligned vectors of its buffer,
/// so all global accesses are vectors, and any misalignment is only an offset into the row.
class StagedRows {
 public:
  /// `buffer` is the number that stands for the copy. Gives nothing if it is not known what to store.
  static std::optional<StagedRows> make(const Nest& nest, const Tile& tile, const Group& group, int buffer);

  /// Widens the rows to serve another group's loads too, if theirs overlap. Says whether it did.
  bool absorb(const StagedRows& other);

  [[nodiscard]] bool is_store() const { return is_store_; }

  [[nodiscard]] int64_t rows() const { return product_over(row_counts_, ~repeats_); }
  /// How many hold a row at its worst alignment.
  [[nodiscard]] int64_t vectors() const;
  void place(const RowLayout& layout) { layout_ = layout; }

  /// `stores` with the group's accesses going to the copy.
  [[nodiscard]] Stores redirect(llvm::ArrayRef<Store> stores) const;

  /// What fills the copy of a load, or empties that of a store, with no lanes chosen yet. A load's copy gets
  /// zeros where nothing is read, and its vectors may straddle the bounds of the buffer.
  [[nodiscard]] std::vector<Sweep> transfers() const;

 private:
  struct Bounds {
    Expr low, high;
  };

  struct Member {
    Store access;
    Expr condition;  ///< What else decides whether a load gives 0, where its row is needed.
    Expr level;      ///< The coordinate of its point on the level axis.
  };

  StagedRows(const Nest& nest, const Tile& tile, const Group& group, const Footprint& footprint, int buffer);
  Expr add_level(const Tile& tile, const Level& level);
  bool clip(const Tile& tile, const Footprint& footprint, llvm::SmallVector<Expr, 4> limits);
  void cut_between_sectors(const Tile& tile, int64_t step);
  [[nodiscard]] int64_t per_vector() const { return kVectorBytes / size_; }
  [[nodiscard]] Expr first_vector() const { return quotient(first_, per_vector()); }
  /// `needed_`, counted from the first vector.
  [[nodiscard]] Bounds needed() const;
  [[nodiscard]] Expr slot(int64_t count) const;
  [[nodiscard]] Sweep sweep(Stores stores, int64_t slots) const;
  [[nodiscard]] Store copy(Expr position, int size, Expr condition) const;
  [[nodiscard]] Stores copy_vector(Expr vector, Expr condition) const;
  [[nodiscard]] Sweep fill() const;

  const Buffer* memory_;
  Arena* arena_;
  bool is_store_;
  int size_;        ///< Of an element.
  int far_, near_;  ///< The numbers of the buffer and of the copy.
  llvm::SmallVector<Member, 2> members_;
  RowLayout layout_;
  Dims row_counts_;  ///< For each axis of the tile.
  int level_axis_;
  AxisSet repeats_;  ///< The axes along which rows are stored from one copy.
  Expr row_;         ///< The number of a point's row.
  Expr first_;       ///< The offset in the buffer of the row's first element.
  int64_t length_;   ///< Of a row, in elements.
  /// Where a row is needed, and which of its elements are.
  Expr condition_;
  Bounds needed_;
  /// Where the start and the end of those may lie inside a vector. Null is anywhere.
  Bounds is_ragged_;
  /// Whether the first and last needed element are ones that a point accesses.
  bool is_exact_;
};

}  // namespace tvjit::cuda
