#include "compiler/schedule/guard.h"

namespace tvjit {

Expr Overrun::coordinate() const {
  return extent->arena->axis(axis, Range::of(0, Wide{extent->range.high} - 1 + excess));
}

namespace {

/// `stores` with each Load and Lookup replaced by `rewrite(node, operands)`, whose operands are rewritten.
Stores rewrite_reads(llvm::ArrayRef<Store> stores,
                     llvm::function_ref<Expr(Expr, llvm::MutableArrayRef<Expr>)> rewrite) {
  return substitute(stores, Rewrite([&](Expr node, llvm::MutableArrayRef<Expr> operands) {
                      if (node->kind == Kind::Load || node->kind == Kind::Lookup)
                        return rewrite(node, operands);
                      const bool reads = node->contains(Kind::Load) || node->contains(Kind::Lookup);
                      return reads ? rebuild(*node->arena, node, operands) : node;
                    }));
}

/// Whether conditions on one axis alone are known to hold together at some coordinate.
bool hold_somewhere(Expr condition, int axis, Expr extent) {
  constexpr int64_t kMostTried = 4096;
  if (condition->axes != axis_bit(axis) || condition->contains(Kind::Load) ||
      condition->contains(Kind::Parameter) || condition->contains(Kind::Lookup) ||
      condition->contains(Kind::IsSet))
    return false;
  Evaluator holds(condition);
  llvm::SmallVector<int64_t, 8> point(axis + 1);
  for (; point[axis] < std::min(extent->range.low, kMostTried); ++point[axis])
    if (holds(point) != 0) return true;
  return false;
}

/// `condition` without its parts on axes other than `used`, where some point of each such axis passes them.
Expr over_axes(Expr condition, AxisSet used, const Box& box) {
  for (int axis = 0; axis < box.rank(); ++axis) {
    if ((used & axis_bit(axis)) != 0 || !condition->depends_on(axis)) continue;
    Expr on_axis = condition->arena->truth(true), rest = on_axis;
    for (const Expr part : conjuncts_of(condition)) {
      Expr& side = part->depends_on(axis) ? on_axis : rest;
      side = both(side, part);
    }
    if (hold_somewhere(on_axis, axis, box.extents[axis])) condition = rest;
  }
  return condition;
}

}  // namespace

Box with_row_indices(const Box& box) {
  Box result = box;
  result.stores = rewrite_reads(box.stores, [&](Expr node, llvm::MutableArrayRef<Expr> operands) {
    // Where its condition fails, nothing uses the value of a Lookup.
    if (node->kind == Kind::Lookup && operands[0]->kind == Kind::Load && operands[0][1] == operands[2]) {
      const Expr index = operands[0];
      operands[2] = over_axes(operands[2], index[0]->axes, box);
      operands[0] = rebuild(*node->arena, index, {index[0], operands[2]});
    }
    return rebuild(*node->arena, node, operands);
  });
  return result;
}

Stores guarded(llvm::ArrayRef<Store> stores, llvm::ArrayRef<Overrun> overruns) {
  if (overruns.empty()) return Stores(stores);
  Substitution lengthen;
  for (const Overrun& overrun : overruns) lengthen.set_axis(overrun.axis, overrun.coordinate());
  Stores result =
      rewrite_reads(substitute(stores, lengthen), [&](Expr node, llvm::MutableArrayRef<Expr> operands) {
        for (const Overrun& overrun : overruns)
          if (node->depends_on(overrun.axis)) operands.back() = both(operands.back(), overrun.condition());
        return rebuild(*node->arena, node, operands);
      });
  for (Store& store : result)
    for (const Overrun& overrun : overruns) store.condition = both(store.condition, overrun.condition());
  return result;
}

llvm::SmallVector<Expr, 4> conjuncts_of(Expr condition) {
  llvm::SmallVector<Expr, 4> conjuncts, pending{condition};
  while (!pending.empty()) {
    const Expr next = pending.pop_back_val();
    if (next->kind == Kind::Both)
      pending.append({next[1], next[0]});
    else if (!is_true(next) && !llvm::is_contained(conjuncts, next))
      conjuncts.push_back(next);
  }
  return conjuncts;
}

}  // namespace tvjit
