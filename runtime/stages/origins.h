#pragma once

#include <vector>

#include <llvm/ADT/SmallVector.h>

#include "runtime/stages/subject.h"

namespace tvjit::inspect {

/// An element of an Input.
struct Origin {
  int node;
  int64_t position;  ///< In row-major order.
};

/// Finds the input elements from which single elements of a node are made, with no data.
class OriginFinder {
 public:
  OriginFinder(const Subject& subject, int node);

  /// None for a constant. Those that serve only as indices or as conditions are left out.
  llvm::SmallVector<Origin, 2> operator()(const Dims& coordinates);

  /// The nodes in the expression, to which the cost of one call is proportional.
  [[nodiscard]] size_t cost() const;
  /// Whether any answer so far rests on an index that is made up, since it would be loaded from an input.
  [[nodiscard]] bool has_guessed() const { return has_guessed_; }
  /// Whether any element so far comes from what another kernel makes, which cannot be followed.
  [[nodiscard]] bool has_lost_track() const { return has_lost_track_; }

 private:
  int64_t index_for(Expr lookup);

  const Subject& subject_;
  MapSummary map_;
  bool has_guessed_ = false;
  bool has_lost_track_ = false;
};

}  // namespace tvjit::inspect
