#pragma once

#include <optional>

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/SmallVector.h>

#include "compiler/index/expr.h"
#include "tvjit/dims.h"
#include "tvjit/op.h"

/// Index arithmetic in normal form. Every function takes and gives Sums, unless it says that it gives a
/// condition.
namespace tvjit {

using Coordinates = llvm::SmallVector<Expr, 8>;

struct Term {
  int64_t coefficient;
  Expr atom;
};

/// A Sum under construction.
class SumBuilder {
 public:
  explicit SumBuilder(Arena& arena, int64_t constant = 0);

  /// Adds `factor` times a Sum or an atom.
  SumBuilder& add(Expr expr, int64_t factor = 1);
  [[nodiscard]] Expr build() const;

 private:
  bool try_add(Expr sum, int64_t factor);
  bool try_add_term(Term term);

  Arena& arena_;
  int64_t constant_;
  llvm::SmallVector<Term, 8> terms_;
  Range range_;
};

llvm::SmallVector<Term, 8> terms_of(Expr sum);
/// With the axes first, in their order, which unlike that of `terms_of` does not depend on how the sum was
/// made.
llvm::SmallVector<Term, 8> terms_by_axis(Expr sum);
/// The Sum that is just `atom`. A Sum stays as it is.
Expr index_of(Expr atom);
/// The value of an index with no terms.
inline std::optional<int64_t> constant_of(Expr sum) {
  return sum->operands.empty() ? std::optional(sum->number) : std::nullopt;
}
/// A Sum without its constant.
Expr variable_part(Expr sum);
/// Whether each atom is an Axis.
bool is_affine(Expr sum);
/// The greatest number that is known to divide `sum`, or 0 if it is 0.
int64_t known_divisor(Expr sum);
/// What `sum` grows by with each step along `axis`, a uniform index; or nothing if that varies.
std::optional<Expr> stride_along(Expr sum, int axis);

Expr operator+(Expr a, Expr b);
Expr operator-(Expr a, Expr b);
Expr operator+(Expr a, int64_t b);
Expr operator-(Expr a, int64_t b);
Expr operator*(Expr a, int64_t b);
/// One of the two must be uniform.
Expr operator*(Expr a, Expr b);
inline Expr operator-(Expr a) { return a * -1; }

/// Rounds down. The divisor is positive, and uniform.
Expr quotient(Expr numerator, int64_t divisor);
Expr quotient(Expr numerator, Expr divisor);
Expr remainder(Expr numerator, int64_t divisor);
Expr remainder(Expr numerator, Expr divisor);
inline Expr ceil_div(Expr numerator, int64_t divisor) { return quotient(numerator + (divisor - 1), divisor); }
Expr minimum(Expr a, Expr b);
inline Expr maximum(Expr a, Expr b) { return -minimum(-a, -b); }
/// And, or or xor of two indices that are never negative.
Expr bitwise(Op op, Expr a, Expr b);

/// The sum of coordinate times stride, plus `origin`.
Expr offset_of(Arena& arena, llvm::ArrayRef<Expr> coordinates, const Dims& strides, int64_t origin = 0);
/// The row-major coordinates of a flat position. The first is not reduced by its extent.
Coordinates unflatten(Expr position, llvm::ArrayRef<Expr> extents);
Coordinates unflatten(Expr position, const Dims& extents);
/// The axes `0, 1, ...` over `extents`.
Coordinates axes_over(Arena& arena, const Dims& extents);

// Conditions

Expr non_negative(Expr index);
inline Expr less(Expr a, Expr b) { return non_negative(b - a - 1); }
Expr both(Expr a, Expr b);
inline bool is_true(Expr condition) { return condition->kind == Kind::Truth && condition->number != 0; }
inline bool is_false(Expr condition) { return condition->kind == Kind::Truth && condition->number == 0; }

}  // namespace tvjit
