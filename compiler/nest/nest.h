#pragma once

#include <memory>
#include <string>
#include <vector>

#include "compiler/index/index.h"
#include "compiler/index/rewrite.h"

/// What one kernel must do, with all views composed: the input of a schedule.
namespace tvjit {

/// A GPU runs a scatter's points in any order, and finds a bad index only after later kernels are queued.
enum class Execution : uint8_t { Host, Gpu };

enum class StoreKind : uint8_t {
  Set,      ///< `buffer[offset] = value`.
  Add,      ///< `buffer[offset] += value`, where offsets may repeat. For `bool`, that is `or`.
  Discard,  ///< Works out `value` for the sake of its index checks. There is no buffer, and the offset is 0.
  /// GPU only. Enters the `i64` `value`, never negative, under the key `offset` in a hash table, where the
  /// greatest stays. The buffer starts as zeros, and has a power of two of 16-byte entries, at least twice
  /// the keys.
  Claim,
};

struct Store {
  StoreKind kind = StoreKind::Set;
  int buffer = -1;
  Expr offset;  ///< In elements of the value's type. It is affine, except in a scatter.
  Expr value;
  Expr condition;  ///< Nothing is stored where it fails.

  bool operator==(const Store&) const = default;
};

using Stores = llvm::SmallVector<Store, 1>;

/// The Discard of `value` at every point.
inline Store discard(Expr value) {
  return {StoreKind::Discard, -1, value->arena->index(0), value, value->arena->truth(true)};
}

/// A part of a Box on which the stores are simpler: free of some guards, divisions or checks. Using it is
/// optional.
struct Piece {
  Coordinates lower;  ///< The first coordinate on each axis.
  Coordinates upper;  ///< One past the last.
  Expr condition;     ///< It applies only where this holds too, which never depends on the last axis.
  Stores stores;      ///< Over the box's own coordinates.
};

/// Combines `value` at all the points along the axis 1, in the order of `pair_tree`.
struct Fold {
  Op op;
  Expr value;  ///< It may use the results of earlier folds.

  bool operator==(const Fold&) const = default;
};

/// No box with folds has more points to fold, and none with columns more than the second.
inline constexpr int64_t kLongestFold = 1 << 18, kLongestColumn = 1 << 13;

/// The points `0 <= axis k < extents[k]`, and what to store at each. Axes are in the destination's order,
/// outermost first, and merged where they can be. A constant extent is at least 2, so that a single point has
/// no axes.
struct Box {
  Coordinates extents;        ///< Uniform.
  Stores stores;              ///< Right at every point.
  std::vector<Piece> pieces;  ///< Disjoint, the largest first. They need not cover the box.
  /// A box with folds has the axes 0 and 1, the rows and their points, of which either may be 1. With an axis
  /// 2, each row has so many columns side by side, and each column has its own results. It has no pieces, and
  /// reads nothing that it stores. A store whose offset ignores the axis 1 is done once for each result.
  std::vector<Fold> folds;

  [[nodiscard]] int rank() const { return static_cast<int>(extents.size()); }
};

struct Buffer {
  int slot = 0;            ///< Which memory of the Plan it is.
  DType type = DType::U8;  ///< That of its first access. Others may differ.
  int alignment = 16;      ///< Of its address, in bytes. Any misalignment of a tensor shows in its offsets.
  /// Uniform byte offsets between which memory may be read. Of a store, only the elements may be written.
  Expr begin, end;
  bool is_read = false;
  /// If it is read as well, a point reads only what it stores itself or what no point stores. No point may
  /// then run twice, and all its loads come before its stores.
  bool is_written = false;
};

/// In a nest that is not wide, all extents, counts of points and byte offsets stay below this. The margin is
/// for the overhang of tiles.
inline constexpr int64_t kNarrowLimit = (int64_t{1} << 31) - (1 << 24);

struct Nest {
  std::shared_ptr<Arena> arena;
  /// Independent of each other. The points of one box are independent too, unless `is_ordered`.
  std::vector<Box> boxes;
  std::vector<Buffer> buffers;
  /// For each scalar slot of the expressions, that of the Plan.
  std::vector<int> scalars;
  /// Whether indices need 64 bits.
  bool is_wide = false;
  /// Host only: offsets of a scatter may repeat, so points that can collide run on one thread, in row-major
  /// order.
  bool is_ordered = false;
  /// Of an ordered nest: even points that differ along an axis with a stride can collide, as in `i0 + i1`.
  bool strides_overlap = false;
  /// GPU only: a buffer of one `u32` that a bad index sets, or -1.
  int verdict = -1;
  /// The kernel does nothing if the verdict is set when it starts.
  bool obeys_verdict = false;
  /// Whether a bad index is reported as that of a write.
  bool is_scatter = false;
  /// Whether boxes read the same memory, so that they should move through it together.
  bool takes_turns = false;
};

/// The offsets, values and conditions of `stores`.
llvm::SmallVector<Expr, 8> roots_of(llvm::ArrayRef<Store> stores);
/// The same for a box with its folds and pieces, and for all boxes.
llvm::SmallVector<Expr, 8> roots_of(Box box);
llvm::SmallVector<Expr, 8> roots_of(Nest nest);
/// `stores` with each of those replaced, typically by a Substitution or a Rewrite.
Stores substitute(llvm::ArrayRef<Store> stores, llvm::function_ref<Expr(Expr)> replacement);
/// The number of points.
Expr volume_of(Arena& arena, const Box& box);
/// Of a cache line.
inline constexpr int kLineBytes = 64;

/// About how many bytes the kernel loads and stores.
int64_t estimated_bytes(const Nest& nest);
/// From this estimate on, a nest outgrows the caches. No kernel serves nests on both sides of it.
inline constexpr int64_t kLargeBytes = 8 << 20;

/// A few lines for each box.
std::string to_string(Nest nest);

}  // namespace tvjit
