#pragma once

#include "compiler/map/case_map.h"

/// What can be asked of a CaseMap. Each search stops after some tens of milliseconds. Maps that meet share an
/// arena.
namespace tvjit {

Answer same_meaning(const CaseMap& a, const CaseMap& b);
Bounded<OffsetSpan> span_of(const CaseMap& map);
Bounded<int> vector_width(const CaseMap& map, int axis, int most);

/// `factors` compose to `map`, outermost first.
Answer overlaps_itself(Arena& arena, const CaseMap& map, llvm::ArrayRef<CaseMap> factors);
/// The map from the offsets `[0, size)` back to row-major positions, if the composition of `factors` is one
/// to one and a formula is found.
std::optional<CaseMap> find_inverse(Arena& arena, llvm::ArrayRef<CaseMap> factors, int64_t size);

/// Evaluates a map at many points.
class MapEvaluator {
 public:
  explicit MapEvaluator(const CaseMap& map);

  std::optional<int64_t> operator()(llvm::ArrayRef<int64_t> coordinates);
  std::optional<int64_t> at_position(int64_t position);

 private:
  Dims shape_;
  std::vector<std::pair<Evaluator, Evaluator>> cases_;
};

}  // namespace tvjit
