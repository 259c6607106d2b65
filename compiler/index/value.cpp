#include "compiler/index/value.h"

#include <bit>

#include "compiler/index/index.h"

namespace tvjit {
namespace {

Range range_of_type(DType type) {
  if (type == DType::Bool) return {0, 255};  // Any byte can be bitcast to it.
  if (!is_integer(type)) return {};
  const Wide count = Wide{1} << (8 * size_of(type));
  return is_signed(type) ? Range::of(-count / 2, count / 2 - 1) : Range::of(0, count - 1);
}

bool holds(DType type, Range range) {
  const Range limits = range_of_type(type);
  return is_integer(type) && range.within(limits.low, limits.high);
}

Expr make_value(Arena& arena, Kind kind, DType type, int64_t number, llvm::ArrayRef<Expr> operands,
                Range range = {}) {
  return arena.intern(kind, type, number, operands, holds(type, range) ? range : range_of_type(type));
}

/// The result of integer arithmetic if it never wrapped, or null if that is no index expression.
Expr index_arithmetic(Op op, Expr a, Expr b, int bits) {
  const std::optional<int64_t> right = b ? constant_of(b) : std::nullopt;
  const bool shifts = right && *right >= 0 && *right < std::min(bits, 62);
  switch (op) {
    case Op::Add: return a + b;
    case Op::Subtract: return a - b;
    case Op::Negative: return -a;
    case Op::Abs: return maximum(a, -a);
    case Op::Minimum: return minimum(a, b);
    case Op::Maximum: return maximum(a, b);
    case Op::Invert: return -a - 1;
    case Op::Multiply: return right || constant_of(a) ? a * b : Expr();
    case Op::FloorDivide: return right > 0 ? quotient(a, b) : Expr();
    case Op::Remainder: return right > 0 ? remainder(a, b) : Expr();
    case Op::LeftShift: return shifts ? a * (int64_t{1} << *right) : Expr();
    case Op::RightShift: return shifts ? quotient(a, int64_t{1} << *right) : Expr();
    case Op::BitwiseAnd:
    case Op::BitwiseOr:
    case Op::BitwiseXor: return a->range.low >= 0 && b->range.low >= 0 ? bitwise(op, a, b) : Expr();
    default: return {};
  }
}

/// Bounds on integer arithmetic that is no index, enough to prove the usual ways of keeping an index in
/// range.
Range range_of_result(Op op, llvm::ArrayRef<Expr> operands) {
  const Range a = operands.front()->range, b = operands.back()->range;
  switch (op) {
    case Op::Add: return a + b;
    case Op::Subtract: return a + b * -1;
    case Op::Minimum: return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case Op::Maximum: return {std::max(a.low, b.low), std::max(a.high, b.high)};
    case Op::Remainder: return b.low > 0 && b.has_high() ? Range{0, b.high - 1} : Range{};
    case Op::BitwiseAnd: return b.low >= 0 ? Range{0, b.high} : Range{};
    case Op::RightShift:
    case Op::FloorDivide: return a.low >= 0 && b.low >= 0 ? Range{0, a.high} : Range{};
    default: return {};
  }
}

}  // namespace

Expr constant_value(Arena& arena, DType type, uint64_t bits) {
  return make_value(arena, Kind::Constant, type, static_cast<int64_t>(bits), {});
}

Expr scalar_value(Arena& arena, DType type, int slot) {
  return make_value(arena, Kind::Scalar, type, slot, {});
}

Expr from_index(Expr index, DType type) {
  return make_value(*index->arena, Kind::FromIndex, type, 0, {index}, index->range);
}

Expr exact_index(Expr value) {
  return value->kind == Kind::FromIndex && holds(value->type, value[0]->range) ? value[0] : Expr();
}

Expr load(int buffer, DType type, Expr offset, Expr condition) {
  if (is_false(condition)) return constant_value(*offset->arena, type, 0);
  return make_value(*offset->arena, Kind::Load, type, buffer, {offset, condition});
}

Expr choose(Expr condition, Expr a, Expr b) {
  if (a->kind == Kind::Choose && a[0] == condition) a = a[1];
  if (is_true(condition) || a == b) return a;
  if (is_false(condition)) return b;
  const Range range{std::min(a->range.low, b->range.low), std::max(a->range.high, b->range.high)};
  return make_value(*a->arena, Kind::Choose, a->type, 0, {condition, a, b}, range);
}

Expr apply(Op op, llvm::ArrayRef<Expr> operands) {
  const DType type = operands.back()->type;
  if (operands.size() <= 2 &&
      llvm::all_of(operands, [](Expr operand) { return bool(exact_index(operand)); })) {
    const Expr second = operands.size() == 2 ? exact_index(operands[1]) : Expr();
    const Expr index = index_arithmetic(op, exact_index(operands[0]), second, 8 * size_of(type));
    if (index && holds(type, index->range) && index->arena->holds(index->range))
      return from_index(index, type);
  }
  // Twice as many lanes compare at a time in 32 bits.
  const auto is_narrow = [](Expr operand) {
    return holds(DType::I32, operand->range) &&
           (exact_index(operand) || (operand->kind == Kind::Cast && holds(DType::I32, operand[0]->range) &&
                                     is_integer(operand[0]->type)));
  };
  if (type == DType::I64 && info_of(op).accepts == Accepts::Test && operands.size() == 2 &&
      llvm::all_of(operands, is_narrow)) {
    const auto narrowed = [](Expr operand) {
      return cast(operand->kind == Kind::Cast ? operand[0] : operand, DType::I32);
    };
    const Expr left = narrowed(operands[0]);
    return apply(op, {left, narrowed(operands[1])});
  }
  const DType result = info_of(op).accepts == Accepts::Test ? DType::Bool : type;
  return make_value(*operands[0]->arena, Kind::Apply, result, static_cast<int64_t>(op), operands,
                    range_of_result(op, operands));
}

Expr cast(Expr value, DType type) {
  if (value->type == type) return value;
  if (const Expr index = exact_index(value)) {
    if (is_integer(type)) return from_index(index, type);
    // Both targets convert 32-bit integers faster.
    if (holds(DType::I32, index->range)) value = from_index(index, DType::I32);
  }
  return make_value(*value->arena, Kind::Cast, type, 0, {value}, value->range);
}

Expr bitcast(Expr value, DType type) {
  if (value->kind == Kind::Bitcast) value = value[0];
  if (value->type == type) return value;
  if (value->kind == Kind::Load) return load(static_cast<int>(value->number), type, value[0], value[1]);
  return make_value(*value->arena, Kind::Bitcast, type, 0, {value});
}

Expr winner(int buffer, Expr key) { return make_value(*key->arena, Kind::Winner, DType::I64, buffer, {key}); }

Expr folded(Arena& arena, DType type, int number) {
  return make_value(arena, Kind::Folded, type, number, {});
}

Expr is_set(Expr value) { return value->arena->intern(Kind::IsSet, DType::Bool, 0, {value}); }

Expr lookup(Expr value, Expr extent, IndexMode mode, Expr condition) {
  Arena& arena = *value->arena;
  const int64_t least_extent = extent->range.low;
  if (const Expr index = exact_index(value)) {
    if (index->range.within(0, least_extent - 1)) return index;
    if (mode == IndexMode::Clip) return minimum(maximum(index, arena.index(0)), extent - 1);
    if (mode == IndexMode::Wrap ||
        (mode == IndexMode::Raise && index->range.within(-least_extent, least_extent - 1)))
      return remainder(index, extent);
  }
  if (value->range.within(0, least_extent - 1)) mode = IndexMode::Proven;
  const bool reports = mode == IndexMode::Raise || mode == IndexMode::Strict;
  // A lookup in an axis of one element keeps a wider range than it has, or else its check would fold away.
  const Range range{0, std::max<int64_t>((extent - 1)->range.high, reports ? 1 : 0)};
  if (range.is_point()) return arena.index(0);
  return index_of(arena.intern(Kind::Lookup, DType::I64, static_cast<int64_t>(mode),
                               {value, extent, reports ? condition : arena.truth(true)}, range));
}

Expr is_inside(Expr value, Expr extent) {
  if (const Expr index = exact_index(value)) return both(non_negative(index), less(index, extent));
  if (value->range.within(0, extent->range.low - 1)) return value->arena->truth(true);
  // As unsigned, a negative number is past any extent.
  return is_set(apply(Op::Less, {cast(value, DType::U64), from_index(extent, DType::U64)}));
}

std::optional<Shift> as_shift(Expr value, int64_t extent) {
  if (value->kind != Kind::Apply || static_cast<Op>(value->number) != Op::Add) return std::nullopt;
  if (!holds(value->type, {0, extent})) return std::nullopt;
  for (const int side : {0, 1})
    if (const Expr steps = exact_index(value[side]);
        steps && is_affine(steps) && steps->range.width() < extent)
      return Shift{value[1 - side], steps};
  return std::nullopt;
}

bool can_fail(Expr expr) {
  const auto mode = static_cast<IndexMode>(expr->number);
  return expr->kind == Kind::Lookup && (mode == IndexMode::Raise || mode == IndexMode::Strict) &&
         !is_false(expr[2]);
}

}  // namespace tvjit
