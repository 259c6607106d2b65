// Atoms that are linear only in parts, and conditions.
#include <bit>
#include <numeric>

#include "compiler/index/index.h"

namespace tvjit {

Expr minimum(Expr a, Expr b) {
  const Range difference = (a - b)->range;
  if (difference.high <= 0) return a;
  if (difference.low >= 0) return b;
  if (b->id < a->id) std::swap(a, b);
  Range range{std::min(a->range.low, b->range.low), std::min(a->range.high, b->range.high)};
  // The lesser is at most the mean, which is the exact bound of a reflection.
  if (const Range total = (a + b)->range; total.has_high())
    range.high = std::min(range.high, floor_div<int64_t>(total.high, 2));
  if (range.is_point()) return a->arena->index(range.low);
  return index_of(a->arena->intern(Kind::Minimum, DType::I64, 0, {a, b}, range));
}

Expr bitwise(Op op, Expr a, Expr b) {
  if (constant_of(a) || (!constant_of(b) && b->id < a->id)) std::swap(a, b);
  if (const auto mask = constant_of(b)) {
    if (const auto value = constant_of(a))
      return a->arena->index(op == Op::BitwiseAnd  ? *value & *mask
                             : op == Op::BitwiseOr ? *value | *mask
                                                   : *value ^ *mask);
    // A mask of low bits is a remainder.
    if (*mask >= 0 && *mask < INT64_MAX && (*mask & (*mask + 1)) == 0) {
      const Expr low = remainder(a, *mask + 1);
      return op == Op::BitwiseAnd ? low : op == Op::BitwiseOr ? a - low + *mask : a - low * 2 + *mask;
    }
  }
  Range range;
  if (a->range.low >= 0 && b->range.low >= 0) {
    const auto larger = static_cast<uint64_t>(std::max(a->range.high, b->range.high));
    range = {0, op == Op::BitwiseAnd ? std::min(a->range.high, b->range.high)
                                     : static_cast<int64_t>(std::bit_ceil(larger + 1) - 1)};
  }
  return index_of(a->arena->intern(Kind::Bitwise, DType::I64, static_cast<int64_t>(op), {a, b}, range));
}

Expr non_negative(Expr index) {
  Arena& arena = *index->arena;
  if (index->range.low >= 0 || index->range.high < 0) return arena.truth(index->range.low >= 0);

  // `k A + c >= 0` exactly where `A + c / k >= 0`.
  if (const int64_t factor = known_divisor(variable_part(index)); factor > 1)
    return non_negative(quotient(index, factor));

  // `A / m + B >= 0` exactly where `A + m B >= 0`, and `B - A / m >= 0` where `m B + m - 1 - A >= 0`.
  for (const auto [sign, atom] : terms_of(index)) {
    if (atom->kind != Kind::Quotient || std::abs(sign) != 1) continue;
    const int64_t divisor = constant_of(atom[1]).value_or(1);
    const Expr others = SumBuilder(arena).add(index).add(atom, -sign).build();
    if (divisor == 1 || others->contains(Kind::Quotient)) continue;
    const Expr scaled =
        SumBuilder(arena, sign < 0 ? divisor - 1 : 0).add(atom[0], sign).add(others, divisor).build();
    if (arena.holds(scaled->range)) return non_negative(scaled);
  }
  return arena.intern(Kind::NonNegative, DType::Bool, 0, {index});
}

Expr both(Expr a, Expr b) {
  if (is_true(a) || is_false(b) || a == b) return b;
  if (is_true(b) || is_false(a)) return a;
  return a->arena->intern(Kind::Both, DType::Bool, 0, {a, b});
}

}  // namespace tvjit
