#include "compiler/nest/nest.h"

#include <llvm/ADT/StringExtras.h>

#include "compiler/support/fail.h"

namespace tvjit {
namespace {

std::string ranges_of(llvm::ArrayRef<Expr> lower, llvm::ArrayRef<Expr> upper) {
  std::vector<std::string> ranges;
  for (size_t axis = 0; axis < upper.size(); ++axis) {
    const bool from_zero = lower.empty() || constant_of(lower[axis]) == 0;
    ranges.push_back(format("{0}i{1} < {2}", from_zero ? "" : to_string(lower[axis]) + " <= ", axis,
                            to_string(upper[axis])));
  }
  return ranges.empty() ? "one point" : llvm::join(ranges, ", ");
}

std::string to_string(llvm::ArrayRef<Store> stores, std::string_view indent) {
  constexpr std::array kPatterns{"b{0}[{1}] = {2}", "b{0}[{1}] += {2}", "check {2}",
                                 "claim b{0}[{1}] for {2}"};
  std::string text;
  for (const Store& store : stores) {
    text += indent;
    if (!is_true(store.condition)) text += format("if {0}: ", to_string(store.condition));
    text += format(kPatterns[static_cast<int>(store.kind)], store.buffer, to_string(store.offset),
                   to_string(store.value)) +
            "\n";
  }
  return text;
}

}  // namespace

llvm::SmallVector<Expr, 8> roots_of(llvm::ArrayRef<Store> stores) {
  llvm::SmallVector<Expr, 8> roots;
  for (const Store& store : stores) roots.append({store.offset, store.value, store.condition});
  return roots;
}

Stores substitute(llvm::ArrayRef<Store> stores, Substitution& substitution) {
  Stores result(stores);
  for (Store& store : result)
    for (Expr* part : {&store.offset, &store.value, &store.condition}) *part = substitution(*part);
  return result;
}

Expr volume_of(Arena& arena, const Box& box) {
  Expr volume = arena.index(1);
  for (Expr extent : box.extents) volume = volume * extent;
  return volume;
}

int64_t estimated_bytes(const Nest& nest) {
  Wide total = 0;
  std::vector<Wide> loaded(nest.buffers.size());
  for (const Box& box : nest.boxes) {
    const Wide points = estimate(volume_of(*nest.arena, box));
    for (const Store& store : box.stores) total += points * size_of(store.value->type);
    for (Expr load : nodes_under(roots_of(box.stores), Kind::Load))
      loaded[load->number] += points * size_of(load->type);
  }
  // What is read many times comes from a cache.
  for (size_t k = 0; k < loaded.size(); ++k)
    total += std::min<Wide>(loaded[k], estimate(nest.buffers[k].end - nest.buffers[k].begin));
  return static_cast<int64_t>(std::min<Wide>(total, INT64_MAX));
}

std::string to_string(const Nest& nest) {
  std::string text;
  for (const Box& box : nest.boxes) {
    text += format("for {0}:\n{1}", ranges_of({}, box.extents), to_string(box.stores, "  "));
    for (const Piece& piece : box.pieces) {
      const std::string condition = is_true(piece.condition) ? "" : " and " + to_string(piece.condition);
      text += format("  which for {0}{1} is:\n{2}", ranges_of(piece.lower, piece.upper), condition,
                     to_string(piece.stores, "    "));
    }
  }
  return text;
}

}  // namespace tvjit
