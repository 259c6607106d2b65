#pragma once

#include <functional>
#include <string>

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/STLFunctionalExtras.h>

#include "compiler/index/index.h"

/// Walking, rebuilding and evaluating expressions.
namespace tvjit {

/// Each distinct node under `roots`, operands first.
llvm::SmallVector<Expr, 32> nodes_under(llvm::ArrayRef<Expr> roots);
/// Those of one kind.
llvm::SmallVector<Expr, 8> nodes_under(llvm::ArrayRef<Expr> roots, Kind kind);

/// `expr` over other operands, built in `arena` and simplified. An atom, as an operand or a result, becomes a
/// Sum.
Expr rebuild(Arena& arena, Expr expr, llvm::ArrayRef<Expr> operands);

/// Replaces axes, or any other parts, and simplifies again. One object shares its work among many
/// expressions.
class Substitution {
 public:
  Substitution() = default;
  /// Axis `k` becomes `coordinates[k]`, or stays if that is null. All are replaced at once.
  explicit Substitution(llvm::ArrayRef<Expr> coordinates);

  /// Call these before any substitution that would meet what they replace.
  Substitution& set_axis(int axis, Expr index);
  /// An atom is replaced by a Sum.
  Substitution& replace(Expr from, Expr to);

  Expr operator()(Expr expr);

 private:
  Expr substitute(Expr expr);

  Coordinates coordinates_;
  AxisSet replaced_axes_ = 0;
  uint32_t replaced_kinds_ = 0;
  /// Bounds learned about the old expressions carry over only while each replacement stays in range.
  bool stays_in_range_ = true;
  llvm::SmallDenseMap<Expr, Expr, 32> done_;
};

/// Makes expressions anew from their leaves up, by a rule that gets each node once, with its new operands.
class Rewrite {
 public:
  using Rule = std::function<Expr(Expr node, llvm::MutableArrayRef<Expr> operands)>;
  explicit Rewrite(Rule rule) : rule_(std::move(rule)) {}

  Expr operator()(Expr expr);

 private:
  Rule rule_;
  llvm::DenseMap<Expr, Expr> done_;
};

/// Works out an index, or a condition as 0 or 1, at many points. It must load nothing.
class Evaluator {
 public:
  explicit Evaluator(Expr index);
  int64_t operator()(llvm::ArrayRef<int64_t> coordinates, llvm::ArrayRef<int64_t> parameters = {});

 private:
  llvm::SmallVector<Expr, 32> nodes_;
  llvm::SmallVector<uint32_t, 64> operands_;  ///< The positions in `nodes_` of each node's operands.
  llvm::SmallVector<int64_t, 32> values_;
};

/// The value of a uniform index.
inline int64_t evaluate(Expr uniform, llvm::ArrayRef<int64_t> parameters) {
  return Evaluator(uniform)({}, parameters);
}
/// A value that a uniform index has had. It may guide a choice, but nothing may rely on it.
inline int64_t estimate(Expr uniform) { return evaluate(uniform, uniform->arena->typical_parameters()); }

/// As Python would spell it, with axes `i0`, parameters `p0`, scalars `s0` and buffers `b0`.
std::string to_string(Expr expr);

}  // namespace tvjit
