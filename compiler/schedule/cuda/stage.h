#pragma once

#include "compiler/schedule/cuda/layout.h"
#include "compiler/schedule/cuda/stream.h"
#include "compiler/schedule/cuda/sweep.h"

namespace tvjit::cuda {

/// One tile of a box. Of a box of rank `n`, the first `n` axes run within the tile, and the next `n` count
/// tiles. One more, `slot_axis`, is free for walking along a row.
struct Tile {
  Dims sizes;
  Stores stores;
  /// The conditions that fail only past the end of the box.
  llvm::SmallVector<Expr, 4> edges;

  [[nodiscard]] int rank() const { return sizes.size(); }
  [[nodiscard]] int slot_axis() const { return 2 * rank(); }
};

/// A copy in shared memory of a stream's footprint. Each row is a run of the aligned vectors of its buffer,
/// so all global accesses are vectors, and any misalignment is only an offset into the row.
class Stage {
 public:
  /// `buffer` is the number that stands for the copy. Gives nothing if it is not known what to store.
  static std::optional<Stage> make(const Nest& nest, const Tile& tile, const Stream& stream, int buffer);

  [[nodiscard]] bool is_store() const { return stream_.is_store; }
  [[nodiscard]] int buffer() const { return buffer_; }
  [[nodiscard]] int64_t rows() const { return product_over(row_counts_); }
  [[nodiscard]] int64_t vectors() const { return vectors_; }
  void place(const Layout& layout) { layout_ = layout; }

  /// `stores` with the stream's accesses going to the copy.
  [[nodiscard]] Stores redirect(llvm::ArrayRef<Store> stores) const;

  /// What fills the copy of a load, or empties that of a store, with no lanes chosen yet. A load's copy gets
  /// zeros where nothing is read. The condition of a Discard says that a vector was left out because it
  /// starts before the buffer.
  [[nodiscard]] std::vector<Sweep> transfers() const;
  /// What then reads the elements of that vector. It has no stores if there cannot be one.
  [[nodiscard]] Sweep patch() const;

 private:
  struct Bounds {
    Expr low, high;
  };

  Stage(const Nest& nest, const Tile& tile, const Stream& stream, int buffer);
  bool clip(const Tile& tile, const Footprint& footprint);
  [[nodiscard]] int64_t per_vector() const { return kVectorBytes / stream_.size; }
  [[nodiscard]] bool has_ragged_begin() const { return known_divisor(memory_->begin) % kVectorBytes != 0; }
  [[nodiscard]] Expr slot(int64_t count) const;
  [[nodiscard]] Sweep sweep(Stores stores, int64_t slots) const;
  [[nodiscard]] Store copy(Expr position, int size, Expr condition) const;
  [[nodiscard]] Stores copy_vector(Expr vector, Expr condition) const;
  [[nodiscard]] Sweep fill() const;

  const Buffer* memory_;
  Arena* arena_;
  Stream stream_;
  int buffer_;
  Layout layout_;
  Dims row_counts_;      ///< For each axis of the tile.
  int64_t length_ = 0;   ///< Of a row, in elements.
  int64_t vectors_ = 0;  ///< That hold a row at its worst alignment.
  Expr row_;
  Expr first_vector_;  ///< Of the row, in the buffer.
  /// Where the row is needed, and which of its elements are, counted from its first vector.
  Expr condition_;
  Bounds needed_;
  /// What decides whether a member reads 0, apart from `condition_`.
  Expr member_condition_;
  /// Whether the first and last needed element are ones that a point accesses.
  bool is_exact_ = true;
};

}  // namespace tvjit::cuda
