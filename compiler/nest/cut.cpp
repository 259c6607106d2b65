#include "compiler/nest/cut.h"

#include "compiler/nest/draft.h"

namespace tvjit {
namespace {

/// The indices whose sign settles `node`. Where the two sides of a minimum are equal, either may have the
/// point.
llvm::SmallVector<Expr, 2> deciding_indices(Expr node) {
  if (node->kind == Kind::NonNegative) return {node[0]};
  if (node->kind == Kind::Minimum) return {node[0] - node[1], node[1] - node[0]};
  if (node->kind == Kind::Quotient && is_switch(node)) return {node[0] - node[1] * (node->range.low + 1)};
  return {};
}

/// Less is better: the share that stays open, then the outer axis, then the cut that leaves the largest part.
std::tuple<double, int, Wide> rank_of(const Cut& cut, Range range) {
  const double open_share =
      static_cast<double>(cut.last - cut.first) / static_cast<double>(range.width() + 1);
  return {open_share, cut.axis, -std::max<Wide>(cut.first - range.low, range.high + 1 - cut.last)};
}

/// Solves `index >= 0` for the axis of `term`, given the range of the other terms.
std::optional<Cut> cut_for(Expr index, Term term) {
  // `index >= 0` fails exactly where `-index - 1 >= 0` holds, so both have the same cut.
  if (term.coefficient < 0) return cut_for(-index - 1, {-term.coefficient, term.atom});
  const Range others = SumBuilder(*index->arena).add(index).add(term.atom, -term.coefficient).build()->range;
  if (!others.is_bounded()) return std::nullopt;
  const Range range = term.atom->range;
  const auto least_with = [&](int64_t rest) {
    return std::clamp(-floor_div(rest, term.coefficient), range.low, range.high + 1);
  };
  const Cut cut{static_cast<int>(term.atom->number), least_with(others.high), least_with(others.low)};
  return cut.parts_of(range).size() > 1 ? std::optional(cut) : std::nullopt;
}

}  // namespace

llvm::SmallVector<Range, 3> Cut::parts_of(Range range) const {
  llvm::SmallVector<Range, 3> parts;
  for (const Range part : {Range{range.low, first - 1}, Range{first, last - 1}, Range{last, range.high}})
    if (part.low <= part.high) parts.push_back(part);
  return parts;
}

std::optional<Cut> best_cut(llvm::ArrayRef<Store> stores, llvm::function_ref<bool(const Cut&)> accepts,
                            double most_open) {
  std::optional<Cut> best;
  std::tuple<double, int, Wide> best_rank;
  for (Expr node : nodes_under(roots_of(stores))) {
    for (Expr index : deciding_indices(node)) {
      for (Term term : terms_of(index)) {
        const auto cut = term.atom->kind == Kind::Axis ? cut_for(index, term) : std::nullopt;
        if (!cut) continue;
        const auto rank = rank_of(*cut, term.atom->range);
        if (std::get<0>(rank) > most_open || (best && rank >= best_rank) || !accepts(*cut)) continue;
        best = cut;
        best_rank = rank;
      }
    }
  }
  return best;
}

}  // namespace tvjit
