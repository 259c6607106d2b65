#pragma once

#include <vector>

#include "compiler/cuda/requests.h"

/// Where the rows of a tile lie in shared memory. Padding spreads them over the banks, and unlike a swizzle
/// it leaves the accesses of a thread at constant distances.
namespace tvjit::cuda {

/// All in vectors.
struct RowLayout {
  /// The pitch of the default layout, from whose addresses rows can be read off.
  static constexpr int64_t kUnplaced = 1 << 20;

  int64_t start = 0;
  int64_t pitch = kUnplaced;
  /// A vector is skipped after each so many rows, and after each so many vectors of a row. 0 is never.
  int64_t rows_per_gap = 0;
  int64_t vectors_per_gap = 0;

  /// The offset, in elements of `size` bytes, of a position in a row.
  [[nodiscard]] Expr offset_of(Expr row, Expr position, int size) const;
  [[nodiscard]] int64_t length(int64_t rows) const;
};

/// The byte addresses, in the default layout, of one access by the lanes of one warp.
struct Sample {
  int width;
  double weight;    ///< How many such accesses a block makes.
  bool is_made_up;  ///< Whether it depends on loaded indices.
  llvm::SmallVector<int64_t, kWarp> addresses;
};

struct LayoutChoice {
  RowLayout layout;
  int worst_conflict = 0;
  double cost = 0;  ///< About the cycles that a block loses to conflicts and to working out gaps.
};

/// The best layout of `rows` rows of `vectors`, no longer than `limit` unless it has no padding.
LayoutChoice choose_layout(llvm::ArrayRef<Sample> samples, int64_t rows, int64_t vectors, int64_t limit);

}  // namespace tvjit::cuda
