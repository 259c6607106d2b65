#pragma once

#include <vector>

#include "compiler/schedule/sizes.h"

/// The accesses of a box, in groups that walk memory together.
namespace tvjit {

/// What the model of accesses knows of a target's memory, all in bytes.
struct MemoryModel {
  int64_t line;    ///< The least that moves between memory and the cache.
  int64_t vector;  ///< The widest access of a thread.
  int64_t longest_row;
  int64_t row_charge;          ///< What starting a row costs. It favours long rows, and bridges short gaps.
  int64_t partial_store;       ///< What an unused byte of a stored line costs. That of a loaded line costs 1.
  int64_t longest_step;        ///< Accesses further apart than this never share a group.
  int64_t widest_stencil;      ///< How far the loads of a stencil may lie to the side of its first.
  int64_t longest_overlapped;  ///< Longer rows store so few lines in parts that tiles need not overlap.
};

/// Loads, or stores, that walk one stretch of memory together: their offsets are `offset + k * step`. The
/// loads of a stencil are one group too, from neighbouring rows.
struct Group {
  const MemoryModel* memory;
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
  /// Whether only its steps are known. Its rows are then taken to start on lines, and never to repeat.
  bool is_rough = false;

  [[nodiscard]] int64_t count() const { return std::ssize(members); }
  [[nodiscard]] int64_t row_of(const Store& member) const {
    return pitch == 0 ? 0 : (member.offset->number - offset->number + pitch / 2) / pitch;
  }
};

/// The groups of stores, then those of loads, where each comes before those that its offset needs.
std::vector<Group> groups_of(llvm::ArrayRef<Store> stores, const MemoryModel& memory);

/// `group` with another offset for its first member. The members themselves stay as they are.
Group with_offset(Group group, Expr offset);

/// About how many it moves in all, not counting those that an axis merely repeats.
double bytes_of(const Group& group, const Box& box);

}  // namespace tvjit
