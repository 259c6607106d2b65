#include "compiler/nest/nest.h"

#include <llvm/ADT/StringExtras.h>

#include "compiler/graph/graph.h"
#include "compiler/nest/traverse.h"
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

struct Printer : NestVisitor {
  void box(Box& box) override {
    text += format("for {0}:\n", ranges_of({}, box.extents));
    indent = "  ";
    folds = 0;
  }

  void fold(Fold& fold) override {
    text += format("  f{0} = {1} over i1 of {2}\n", folds++, fold_name(fold.op), to_string(fold.value));
  }

  void piece(Piece& piece) override {
    const std::string condition = is_true(piece.condition) ? "" : " and " + to_string(piece.condition);
    text += format("  which for {0}{1} is:\n", ranges_of(piece.lower, piece.upper), condition);
    indent = "    ";
  }

  void store(Store& store) override {
    constexpr std::array kPatterns{"b{0}[{1}] = {2}\n", "b{0}[{1}] += {2}\n", "check {2}\n",
                                   "claim b{0}[{1}] for {2}\n"};
    text += indent;
    if (!is_true(store.condition)) text += format("if {0}: ", to_string(store.condition));
    text += format(kPatterns[static_cast<int>(store.kind)], store.buffer, to_string(store.offset),
                   to_string(store.value));
  }

  std::string text, indent;
  int folds = 0;
};

/// Collects the expressions that a kernel works out at each point.
struct Roots : NestVisitor {
  void expr(Expr& expr, Field field, int /*axis*/) override {
    if (field == Field::Offset || field == Field::Value || field == Field::Condition) found.push_back(expr);
  }

  llvm::SmallVector<Expr, 8> found;
};

}  // namespace

llvm::SmallVector<Expr, 8> roots_of(llvm::ArrayRef<Store> stores) {
  Roots roots;
  for (Store store : stores) traverse(store, roots);
  return std::move(roots.found);
}

llvm::SmallVector<Expr, 8> roots_of(Box box) {
  Roots roots;
  traverse(box, roots);
  return std::move(roots.found);
}

llvm::SmallVector<Expr, 8> roots_of(Nest nest) {
  Roots roots;
  traverse(nest, roots);
  return std::move(roots.found);
}

Stores substitute(llvm::ArrayRef<Store> stores, llvm::function_ref<Expr(Expr)> replacement) {
  struct : NestVisitor {
    void expr(Expr& expr, Field /*field*/, int /*axis*/) override { expr = replacement(expr); }
    llvm::function_ref<Expr(Expr)> replacement;
  } visitor;
  visitor.replacement = replacement;
  Stores result(stores);
  for (Store& store : result) traverse(store, visitor);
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
    for (const Store& store : box.stores) {
      const bool is_per_row = !box.folds.empty() && !store.offset->depends_on(1);
      total += points / (is_per_row ? estimate(box.extents[1]) : 1) * size_of(store.value->type);
    }
    for (Expr load : nodes_under(roots_of(Box{.stores = box.stores, .folds = box.folds}), Kind::Load))
      loaded[load->number] += points * size_of(load->type);
  }
  // What is read many times comes from a cache.
  for (size_t k = 0; k < loaded.size(); ++k)
    total += std::min<Wide>(loaded[k], estimate(nest.buffers[k].end - nest.buffers[k].begin));
  return static_cast<int64_t>(std::min<Wide>(total, INT64_MAX));
}

std::string to_string(Nest nest) {
  Printer printer;
  traverse(nest, printer);
  return printer.text;
}

}  // namespace tvjit
