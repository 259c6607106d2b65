#include "compiler/nest/folds.h"

#include "compiler/index/value.h"

namespace tvjit {

std::vector<Phase> phases_of(const Box& box) {
  std::vector<Phase> phases;
  llvm::SmallVector<size_t> places;
  for (const auto [number, fold] : llvm::enumerate(box.folds)) {
    size_t place = 0;
    for (const Expr earlier : nodes_under(fold.value, Kind::Folded))
      place = std::max(place, places[earlier->number] + 1);
    places.push_back(place);
    if (place == phases.size()) phases.emplace_back();
    phases[place].folds.push_back(static_cast<int>(number));
    phases[place].stores.push_back(discard(fold.value));
  }
  Phase last;
  llvm::copy_if(box.stores, std::back_inserter(last.stores),
                [](const Store& store) { return store.offset->depends_on(1); });
  if (!last.stores.empty()) phases.push_back(last);
  return phases;
}

Stores stores_of_row(const Box& box) {
  Stores stores = box.stores;
  llvm::erase_if(stores, [](const Store& store) { return store.offset->depends_on(1); });
  return stores;
}

llvm::SmallVector<Expr> row_invariants(llvm::ArrayRef<Store> stores) {
  llvm::SmallVector<Expr> invariants;
  for (const Expr node : nodes_under(roots_of(stores)))
    if (!node->depends_on(1) && node->kind != Kind::Sum && !node->operands.empty())
      invariants.push_back(node);
  return invariants;
}

Box with_strands_unrolled(const Box& box, int64_t strands) {
  Arena& arena = *box.extents[0]->arena;
  Box unrolled{box.extents};
  for (int64_t strand = 0; strand < strands; ++strand) {
    Substitution in_strand;
    in_strand.set_axis(3, arena.index(strand));
    for (const auto [number, fold] : llvm::enumerate(box.folds))
      in_strand.replace(folded(arena, fold.value->type, static_cast<int>(number)),
                        folded(arena, fold.value->type, static_cast<int>(unrolled.folds.size() + number)));
    for (const auto [op, value] : box.folds) unrolled.folds.push_back({op, in_strand(value)});
    unrolled.stores.append(substitute(box.stores, in_strand));
  }
  return unrolled;
}

Draft with_points_unrolled(const Box& box) {
  Arena& arena = *box.extents[0]->arena;
  Draft draft{{box.extents[0]->number, 1, box.rank() == 3 ? box.extents[2]->number : 1}};
  std::vector<Substitution> points(box.extents[1]->number);
  for (auto [position, at] : llvm::enumerate(points))
    at.set_axis(1, arena.index(static_cast<int64_t>(position)));
  for (const auto [number, fold] : llvm::enumerate(box.folds)) {
    llvm::SmallVector<Expr> terms;
    for (Substitution& at : points) terms.push_back(at(fold.value));
    const Expr result = pair_tree(terms, [op = fold.op](Expr a, Expr b) { return apply(op, {a, b}); });
    for (Substitution& at : points) at.replace(folded(arena, result->type, static_cast<int>(number)), result);
  }
  for (const Store& store : box.stores)
    for (Substitution& at :
         llvm::MutableArrayRef(points).take_front(store.offset->depends_on(1) ? SIZE_MAX : 1))
      draft.stores.append(substitute(store, at));
  return draft;
}

}  // namespace tvjit
