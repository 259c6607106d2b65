#include "compiler/schedule/cuda/guard.h"

namespace tvjit::cuda {

Expr Overrun::coordinate() const {
  return extent->arena->axis(axis, Range::of(0, Wide{extent->range.high} - 1 + excess));
}

Stores rewrite_reads(llvm::ArrayRef<Store> stores,
                     llvm::function_ref<Expr(Expr, llvm::MutableArrayRef<Expr>)> rewrite) {
  llvm::DenseMap<Expr, Expr> rewritten;
  const auto current = [&](Expr node) { return rewritten.contains(node) ? rewritten.at(node) : node; };
  for (const Expr node : nodes_under(roots_of(stores))) {
    if (!node->contains(Kind::Load) && !node->contains(Kind::Lookup)) continue;
    auto operands = llvm::to_vector<8>(llvm::map_range(node->operands, current));
    const bool reads = node->kind == Kind::Load || node->kind == Kind::Lookup;
    const Expr result = reads ? rewrite(node, operands) : rebuild(*node->arena, node, operands);
    rewritten[node] = result;
  }
  Stores result(stores);
  for (Store& store : result)
    for (Expr* part : {&store.offset, &store.value, &store.condition}) *part = current(*part);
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

}  // namespace tvjit::cuda
