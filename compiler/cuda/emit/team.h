#pragma once

#include "compiler/cuda/emit/parts.h"
#include "compiler/kernel/fold.h"

namespace tvjit::cuda {

/// Threads that fold their values together: `size` of them, each `step` threads after the one before. Both
/// are powers of two, and every thread of the block must take part in some team.
class Team {
 public:
  /// It leaves the first `taken_bytes` of shared memory alone.
  Team(const PartSite& site, int64_t size, int64_t step, int64_t taken_bytes = 0)
      : site_(site), size_(size), step_(step), taken_bytes_(taken_bytes) {}

  /// The members in one warp, and the warps that have members.
  [[nodiscard]] int64_t lanes() const { return std::clamp<int64_t>(kWarp / step_, 1, size_); }
  [[nodiscard]] int64_t warps() const { return size_ / lanes(); }

  /// Gives every member the fold of `value` over the members in its warp.
  [[nodiscard]] ir::Value fold_lanes(const ir::Combiner& combine, ir::Value value) const;
  /// Gives every member the fold of each of `values` over the same lane of all the warps.
  void fold_warps(const ir::Combiner& combine, llvm::MutableArrayRef<ir::Value> values) const;

 private:
  const PartSite& site_;
  int64_t size_, step_, taken_bytes_;
};

}  // namespace tvjit::cuda
