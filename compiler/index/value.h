#pragma once

#include "compiler/index/expr.h"
#include "compiler/index/index_mode.h"
#include "tvjit/op.h"

/// Expressions for elements. None has a complex type: a `c64` is a `u64`, and a `c128` two of them.
namespace tvjit {

Expr constant_value(Arena& arena, DType type, uint64_t bits);
Expr scalar_value(Arena& arena, DType type, int slot);
/// An index as an integer element, which wraps if the type does not hold it.
Expr from_index(Expr index, DType type);
/// The index that an element equals, or null.
Expr exact_index(Expr value);
/// `offset` counts elements of `type` from the start of the buffer.
Expr load(int buffer, DType type, Expr offset, Expr condition);
Expr choose(Expr condition, Expr a, Expr b);
/// Integer arithmetic on indices stays an index where its range shows that it cannot overflow.
Expr apply(Op op, llvm::ArrayRef<Expr> operands);
Expr cast(Expr value, DType type);
Expr bitcast(Expr value, DType type);
Expr winner(int buffer, Expr key);
Expr folded(Arena& arena, DType type, int number);

/// The condition that a `bool` element is true.
Expr is_set(Expr value);
/// The index in `[0, extent)` that an integer element means. `mode` is not Skip: use Clip and `is_inside`.
Expr lookup(Expr value, Expr extent, IndexMode mode, Expr condition);
/// The condition that an integer element lies in `[0, extent)`.
Expr is_inside(Expr value, Expr extent);
/// An integer element that is any other, `start`, plus the affine index `steps`.
struct Shift {
  Expr start;
  Expr steps;
};
/// `value` as a Shift, if its steps span less than an axis of `extent` and cannot wrap around inside it.
std::optional<Shift> as_shift(Expr value, int64_t extent);
/// Whether `expr` is a Lookup that can report an error.
bool can_fail(Expr expr);

}  // namespace tvjit
