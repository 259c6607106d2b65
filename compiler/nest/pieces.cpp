#include "compiler/nest/pieces.h"

#include "compiler/index/value.h"
#include "compiler/nest/cut.h"

namespace tvjit {
namespace {

/// A part with a smaller share of the points is left to the general stores.
constexpr int kSmallestShare = 16;

struct Part {
  llvm::SmallVector<Range, 8> ranges;
  int64_t volume;
  Stores stores;
};

void cut_into_parts(const Part& part, int64_t smallest, std::vector<Part>& parts) {
  if (part.volume < smallest) return;
  const auto cut = best_cut(part.stores, [](const Cut&) { return true; });
  if (!cut) return parts.push_back(part);
  const Range whole = part.ranges[cut->axis];
  for (const Range range : cut->parts_of(whole)) {
    Substitution restrict;
    restrict.set_axis(cut->axis, part.stores[0].offset->arena->axis(cut->axis, range));
    Part smaller{part.ranges, static_cast<int64_t>(part.volume / (whole.width() + 1) * (range.width() + 1)),
                 substitute(part.stores, restrict)};
    smaller.ranges[cut->axis] = range;
    cut_into_parts(smaller, smallest, parts);
  }
}

/// Makes each index of the form `start + arange(n)` along the last axis affine, under the condition that the
/// whole run is in range, so that it keeps its vectors.
Expr straighten_runs(Stores& stores, int last_axis) {
  Arena& arena = *stores[0].offset->arena;
  Expr condition = arena.truth(true);
  Substitution straighten;
  for (Expr atom : nodes_under(roots_of(stores), Kind::Lookup)) {
    const auto shift = as_shift(atom[0], atom[1]->number);
    if (!shift || shift->start->depends_on(last_axis) || !shift->steps->depends_on(last_axis)) continue;
    const Range steps = shift->steps->range;
    const Expr first = apply(Op::Add, {shift->start, from_index(arena.index(steps.low), atom[0]->type)});
    const Expr extent = atom[1] - static_cast<int64_t>(steps.width());
    condition = both(condition, is_inside(first, extent));
    straighten.replace(atom,
                       lookup(first, extent, IndexMode::Clip, arena.truth(true)) + shift->steps - steps.low);
  }
  stores = substitute(stores, straighten);
  return condition;
}

}  // namespace

std::vector<Piece> pieces_of(const Draft& draft) {
  if (draft.extents.empty()) return {};
  Part whole{{}, draft.volume(), draft.stores};
  for (int64_t extent : draft.extents) whole.ranges.push_back({0, extent - 1});
  std::vector<Part> parts;
  cut_into_parts(whole, whole.volume / kSmallestShare, parts);
  llvm::stable_sort(parts, [](const Part& a, const Part& b) { return a.volume > b.volume; });

  std::vector<Piece> pieces;
  for (Part& part : parts) {
    Piece piece{.condition = straighten_runs(part.stores, draft.extents.size() - 1), .stores = part.stores};
    if (piece.stores == draft.stores) continue;
    for (const Range range : part.ranges) {
      piece.lower.push_back(draft.arena().index(range.low));
      piece.upper.push_back(draft.arena().index(range.high + 1));
    }
    pieces.push_back(std::move(piece));
  }
  return pieces;
}

}  // namespace tvjit
