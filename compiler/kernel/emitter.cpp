#include "compiler/kernel/emitter.h"

#include <bit>

#include "compiler/index/value.h"
#include "compiler/kernel/abi.h"
#include "compiler/kernel/arithmetic.h"
#include "compiler/support/fail.h"

namespace tvjit::ir {
namespace {

int lanes_of(Value value) { return value ? value->type.lanes : 1; }

}  // namespace

void Emitter::bind_axis(int axis, Value value) {
  if (axis >= std::ssize(axes_)) axes_.resize(axis + 1);
  if (const Value old = std::exchange(axes_[axis], value); !old || old == value) return;
  for (auto known = values_.begin(); known != values_.end(); ++known)
    if (known->first->depends_on(axis)) values_.erase(known);
}

Value Emitter::operator()(Expr expr) {
  if (Value known = values_.lookup(expr)) return known;
  Value value = emit(expr);
  values_[expr] = value;
  return value;
}

Value Emitter::emit(Expr expr) {
  Builder& b = *builder_;
  Emitter& self = *this;
  const auto number = static_cast<int>(expr->number);
  const DType carrier = carrier_of(expr->type);
  if (is_atom(expr->kind) && expr->is_uniform()) return b.number(index_of(expr));
  // C++ leaves the order of a call's arguments open, and the text of a kernel must not depend on it.
  const auto combine = [&](Code code) {
    Value left = self(expr[0]);
    return b.binary(code, left, self(expr[1]));
  };
  const auto operands = [&] { return llvm::to_vector<3>(llvm::map_range(expr->operands, std::ref(self))); };
  switch (expr->kind) {
    case Kind::Sum: return emit_sum(expr);
    case Kind::Axis:
      invariant(number < std::ssize(axes_) && axes_[number], "each axis is bound");
      return axes_[number];
    case Kind::Product: return combine(Code::Multiply);
    case Kind::Quotient: return emit_quotient(expr);
    case Kind::Minimum: return combine(Code::Minimum);
    case Kind::Bitwise: return lower_elementwise(b, static_cast<Op>(number), b.index_type(), operands());
    case Kind::Lookup:
      return emit_lookup(expr, [&](Value is_bad, Value element) { report(expr, is_bad, element); });
    case Kind::Truth: return b.constant({DType::Bool}, number);
    case Kind::NonNegative: {
      // `i < n` reads best as it is.
      if (const auto terms = terms_of(expr[0]); terms.size() == 2 && expr[0]->number == -1) {
        const auto [lesser, greater] =
            std::minmax(terms[0], terms[1], [](Term x, Term y) { return x.coefficient < y.coefficient; });
        if (lesser.coefficient == -1 && greater.coefficient > 0 && greater.atom->is_uniform()) {
          Value value = self(lesser.atom);
          return b.binary(Code::Less, value, b.number(index_of(greater.atom) * greater.coefficient));
        }
      }
      // The constant moves across, so that guards on one sum share it.
      const bool is_upper = expr[0]->coefficients[0] < 0;
      const Expr variable = is_upper ? -variable_part(expr[0]) : variable_part(expr[0]);
      Value value = self(variable), bound = b.index(is_upper ? expr[0]->number : -expr[0]->number);
      return is_upper ? b.binary(Code::LessEqual, value, bound) : b.binary(Code::LessEqual, bound, value);
    }
    case Kind::Both: return combine(Code::And);
    case Kind::IsSet: return b.binary(Code::NotEqual, self(expr[0]), int64_t{0});
    case Kind::Constant: return b.constant({carrier}, expr->number);
    case Kind::Scalar: return b.scalar(number, expr->type);
    case Kind::FromIndex:
      if (const auto value = constant_of(expr[0])) return b.constant({carrier}, *value);
      return b.convert(self(expr[0]), carrier);
    case Kind::Load: {
      Value offset = self(expr[0]), condition = mask(expr[1]);
      const int lanes = std::max(lanes_of(offset), lanes_of(condition));
      return b.load({carrier, lanes}, b.buffer(number), b.splat(offset, lanes),
                    {size_of(carrier), size_of(carrier)}, condition);
    }
    case Kind::Choose: {
      const auto values = operands();
      return b.select(values[0], values[1], values[2]);
    }
    case Kind::Apply:
      return lower_elementwise(b, static_cast<Op>(number), expr->operands.back()->type, operands());
    case Kind::Cast: return lower_cast(b, self(expr[0]), expr[0]->type, expr->type);
    case Kind::Bitcast: {
      Value value = self(expr[0]);
      return b.bitcast(value, value->type.with(carrier));
    }
    case Kind::Parameter:
    case Kind::Winner:
    case Kind::Folded: break;
  }
  fail<InternalError>("internal error: the schedule did not bind {0}", to_string(expr));
}

Value Emitter::emit_sum(Expr sum) {
  Builder& b = *builder_;
  llvm::SmallVector<std::pair<int64_t, Value>, 8> terms;
  for (Term term : terms_of(sum)) terms.emplace_back(term.coefficient, (*this)(term.atom));
  // Scalars come before vectors and early values before late ones, so that neighbouring points and the rounds
  // of a loop share the partial sums.
  const auto rank = [](const auto& term) { return std::pair(term.second->type.lanes, term.second->id); };
  llvm::stable_sort(terms, [&](const auto& x, const auto& y) { return rank(x) < rank(y); });

  // Sums wrap as unsigned numbers, and nvcc warns of a negative factor among those. So while all the terms
  // are negative, the total is kept negated.
  Value total = nullptr;
  bool is_negated = false;
  for (const auto& [coefficient, value] : terms) {
    if (!total) is_negated = coefficient < 0 && value->code != Code::Constant;
    const bool is_negative = total ? coefficient < 0 : is_negated;
    Value scaled = b.binary(Code::Multiply, value, is_negative ? -coefficient : coefficient);
    if (is_negated && !is_negative)
      total = b.binary(Code::Subtract, scaled, total);
    else
      total =
          total ? b.binary(is_negative == is_negated ? Code::Add : Code::Subtract, total, scaled) : scaled;
    is_negated &= is_negative;
  }
  if (is_negated) return b.binary(Code::Subtract, b.index(sum->number), total);
  return total ? b.binary(Code::Add, total, sum->number) : b.index(sum->number);
}

Value Emitter::emit_quotient(Expr atom) {
  Builder& b = *builder_;
  Value numerator = (*this)(atom[0]);
  const std::optional<int64_t> divisor = constant_of(atom[1]);
  if (divisor && std::has_single_bit(static_cast<uint64_t>(*divisor)))
    return b.binary(Code::ShiftRight, numerator, std::countr_zero(static_cast<uint64_t>(*divisor)));

  // A comparison is shorter than a signed division.
  if (const Range range = atom->range; divisor && range.width() == 1 && range.low < 0) {
    Value is_upper = b.binary(Code::LessEqual, b.index(range.high * *divisor), numerator);
    return b.select(is_upper, b.index(range.high), b.index(range.low));
  }

  // `n / m = ~(~n / m)`, which turns a negative numerator into one that divides as unsigned.
  const int bytes = size_of(b.index_type());
  Value sign = atom[0]->range.low >= 0 ? b.index(0) : b.binary(Code::ShiftRight, numerator, 8 * bytes - 1);
  Value n = b.convert(b.binary(Code::Xor, numerator, sign), unsigned_type(bytes));
  Value result = nullptr;
  if (divisor) {
    result = b.binary(Code::Divide, n, *divisor);
  } else {
    Value high = b.binary(Code::MultiplyHigh, n, b.number(atom[1], Argument::Kind::Multiplier));
    Value sum = b.binary(Code::Add, high, n);
    result = b.binary(Code::ShiftRight, sum, b.number(atom[1], Argument::Kind::Shift));
  }
  return b.binary(Code::Xor, b.convert(result, b.index_type()), sign);
}

Value Emitter::emit_lookup(Expr atom, llvm::function_ref<void(Value, Value)> on_check) {
  Builder& b = *builder_;
  const auto mode = static_cast<IndexMode>(atom->number);
  const DType given = atom[0]->type;
  // Wide enough for both the element and the extent, so that no bad index is cut down to a good one.
  const int bytes = std::max(size_of(given), size_of(b.index_type()));
  const DType bits = unsigned_type(bytes),
              type = is_signed(given) ? *find_dtype(TypeKind::Signed, bytes) : bits;
  Value element = (*this)(atom[0]);
  Value index = b.convert(element, type), extent = b.convert((*this)(atom[1]), type),
        zero = b.constant({type}, 0);

  if (mode == IndexMode::Wrap) index = lower_elementwise(b, Op::Remainder, type, {index, extent});
  if (mode == IndexMode::Clip) {
    index = b.binary(Code::Maximum, index, zero);
    index = b.binary(Code::Minimum, index, b.binary(Code::Subtract, extent, 1));
  }
  if (mode == IndexMode::Raise && is_signed(given)) {
    Value negative = b.binary(Code::Less, index, zero);
    index = b.select(negative, b.binary(Code::Add, index, extent), index);
  }
  if (mode != IndexMode::Raise && mode != IndexMode::Strict)
    return named("index", b.convert(index, b.index_type()));

  Value limit = b.convert(extent, bits);
  Value outside = b.binary(Code::LessEqual, limit, b.convert(index, bits));
  Value bad = b.binary(Code::And, outside, (*this)(atom[2]));
  if (bad->code != Code::Constant || bad->immediate != 0) on_check(bad, element);
  Value narrowed = b.convert(index, b.index_type());
  return named("index", b.select(outside, b.index(0), narrowed));
}

void Emitter::report(Expr lookup, Value is_bad, Value element) {
  Builder& b = *builder_;
  const Nest& nest = b.nest();
  Instruction fault{
      .code = Code::Fault,
      .operands = {b.fault_record(), is_bad, b.splat(b.convert(element, DType::I64), is_bad->type.lanes),
                   b.convert((*this)(lookup[1]), DType::I64)},
      .immediate = (nest.is_scatter ? FaultRecord::Write : 0U) |
                   (lookup[0]->type == DType::U64 ? FaultRecord::UnsignedIndex : 0U)};
  if (nest.verdict >= 0) fault.operands.push_back(b.buffer(nest.verdict));
  b.append(std::move(fault));
}

void Emitter::check_together(llvm::ArrayRef<Expr> lookups) {
  Builder& b = *builder_;
  Value any = nullptr, culprit = nullptr;
  const auto note = [&](Value is_bad, Value element) {
    any = any ? b.binary(Code::Or, any, is_bad) : is_bad;
    culprit = culprit ? b.select(is_bad, element, culprit) : element;
  };
  for (const Expr lookup : lookups)
    if (!values_.contains(lookup)) bind(lookup, emit_lookup(lookup, note));
  if (any) report(lookups[0], any, culprit);
}

void Emitter::store(const Store& store) {
  Builder& b = *builder_;
  Value value = (*this)(store.value);
  if (store.kind == StoreKind::Discard) return;
  invariant(store.kind == StoreKind::Set, "the schedule makes the stores that combine");
  Value offset = (*this)(store.offset), condition = mask(store.condition);
  const int lanes = std::max({lanes_of(value), lanes_of(offset), lanes_of(condition)});
  const int size = size_of(value->type.element);
  offset = b.splat(offset, lanes);
  b.store(b.buffer(store.buffer), offset, b.splat(value, lanes), {size, size}, condition);
}

}  // namespace tvjit::ir
