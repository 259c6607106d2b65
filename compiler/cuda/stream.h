#pragma once

#include <optional>
#include <vector>

#include "compiler/nest/nest.h"

/// The accesses of a box, in groups that walk memory together.
namespace tvjit::cuda {

/// Loads, or stores, that walk one stretch of memory together: their offsets are `offset + k * step`. The
/// loads of a stencil are one stream too, from neighbouring rows.
struct Stream {
  bool is_store;
  int buffer;
  int size;  ///< Of an element, in bytes.
  Expr offset;
  int64_t step = 1;
  /// For each `k`, a Store. That of a load has the Load's offset and condition, and the Load as its value.
  Stores members;
  /// Those of the offset, by increasing step. Steps that are parameters come last.
  llvm::SmallVector<Term, 8> terms;
  /// The same, but with each remainder as one term, whose atom is a Sum. Its range is less than its parts'.
  llvm::SmallVector<Term, 8> wrapped_terms;
  /// Of the only store of a box: the axes along which it stores the same values again, whole vectors further
  /// on.
  AxisSet repeats = 0;
  /// The members lie in this many rows, `pitch` elements apart, and within `reach` of the first's column.
  int64_t rows = 1;
  int64_t pitch = 0;
  Range reach{0, 0};

  [[nodiscard]] int64_t count() const { return std::ssize(members); }
  [[nodiscard]] int64_t row_of(const Store& member) const {
    return pitch == 0 ? 0 : (member.offset->number - offset->number + pitch / 2) / pitch;
  }
};

/// The streams of stores, then those of loads, where each comes before those that its offset needs.
std::vector<Stream> streams_of(llvm::ArrayRef<Store> stores);

/// `stream` with another offset for its first member. The members themselves stay as they are.
Stream with_offset(Stream stream, Expr offset);

/// About how many it moves in all, not counting those that an axis merely repeats.
double bytes_of(const Stream& stream, const Box& box);

/// The axes on which `sizes` is more than 1.
AxisSet axes_in(const Dims& sizes);
/// The product of `sizes` over some axes.
int64_t product_over(const Dims& sizes, AxisSet axes = ~AxisSet{0});
/// The row-major coordinates of a position. The first is not reduced by its size.
Dims coordinates_of(int64_t position, const Dims& sizes);

}  // namespace tvjit::cuda
