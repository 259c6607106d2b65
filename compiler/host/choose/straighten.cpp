#include "compiler/host/choose/straighten.h"

namespace tvjit::host {
namespace {

using Replacements = llvm::SmallVector<std::pair<Expr, Expr>, kMostFrozen>;

Substitution substitution_of(const Replacements& replacements) {
  Substitution substitution;
  for (const auto& [from, to] : replacements) substitution.replace(from, to);
  return substitution;
}

}  // namespace

std::optional<Straightened> straighten(llvm::ArrayRef<Store> stores, int axis, Expr start, int64_t length) {
  Straightened result{.condition = start->arena->truth(true)};
  Replacements frozen;
  for (const Expr node : nodes_under(roots_of(stores))) {
    const bool is_quotient = node->kind == Kind::Quotient;
    if ((!is_quotient && node->kind != Kind::NonNegative) || !node->depends_on(axis) ||
        node->contains(Kind::Lookup) || frozen.size() == kMostFrozen)
      continue;
    // With what is under it frozen, the index may be affine. Its two ends then speak for all between.
    const Expr index = substitution_of(frozen)(node[0]);
    const std::optional<Expr> stride = stride_along(index, axis);
    if (!stride) continue;
    const Expr first = Substitution().set_axis(axis, start)(index);
    const Expr last = first + *stride * (length - 1);
    const Expr low = minimum(first, last), high = maximum(first, last);
    const Expr agrees =
        is_quotient ? quotient(low, node[1]) - quotient(high, node[1]) : maximum(low, -high - 1);
    result.condition = both(result.condition, non_negative(agrees));
    result.axes |= node->axes & ~axis_bit(axis);
    frozen.emplace_back(node, is_quotient ? quotient(first, node[1]) : non_negative(first));
    if (is_quotient)
      result.misses += static_cast<double>(std::abs(estimate(*stride) * (length - 1))) /
                       static_cast<double>(estimate(node[1]));
  }
  if (llvm::none_of(frozen, [](const auto& pair) { return pair.first->kind == Kind::Quotient; }))
    return std::nullopt;
  Substitution substitution = substitution_of(frozen);
  result.stores = substitute(stores, substitution);
  return result;
}

}  // namespace tvjit::host
