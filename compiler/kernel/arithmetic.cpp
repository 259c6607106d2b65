#include "compiler/kernel/arithmetic.h"

#include "compiler/kernel/formula.h"
#include "compiler/kernel/maths/maths.h"
#include "compiler/support/fail.h"

namespace tvjit::ir {
namespace {

struct Division {
  Formula quotient;
  Formula remainder;
};

/// Rounds down. Dividing by 0 gives 0, and the one quotient that overflows wraps.
Division divide_integers(Formula a, Formula b) {
  const Formula by_zero = b.equals(0);
  Formula unsafe = by_zero;
  if (is_signed(a.type())) unsafe = unsafe | b.equals(-1);
  const Formula divisor = b.unless(unsafe, 1);
  Formula quotient = a / divisor;
  Formula rest = a - quotient * divisor;
  if (is_signed(a.type())) {
    const Formula opposed = (rest ^ divisor) < 0;
    const Formula rounded_up = opposed & rest.differs(0);
    quotient = quotient - rounded_up.to(a.type());
    rest = rest.unless(rounded_up, rest + divisor);
    const Formula negated = a.like(0) - a;
    quotient = quotient.unless(b.equals(-1), negated);
  }
  return {quotient.unless(by_zero, 0), rest};
}

/// Zero with the sign of `x`.
Formula signed_zero(Formula x) {
  const int bytes = size_of(x.type());
  return (x.bits_as(unsigned_type(bytes)) & (uint64_t{1} << (8 * bytes - 1))).bits_as(x.type());
}

/// Python's `divmod`, with NumPy's results for a zero divisor.
Division divide_floats(Formula a, Formula b) {
  const Formula truncated = a % b, exact = truncated.equals(0), negative = truncated < 0, ratio = a / b;
  const Formula opposed = negative ^ (b < 0);
  const Formula rounded_up = opposed & truncated.differs(0);
  Formula rest = truncated.unless(rounded_up, truncated + b);
  rest = rest.unless(exact, signed_zero(b));

  // The division is nearly exact, so the nearest integer is the right one.
  Formula near = (a - truncated) / b;
  near = near.unless(rounded_up, near - 1);
  Formula quotient = near.apply(Code::Floor);
  const Formula next = quotient + 1, zero = signed_zero(ratio);
  quotient = quotient.unless(near - quotient > 0.5, next);
  quotient = quotient.unless(near.equals(0), zero);
  return {quotient.unless(b.equals(0), ratio), rest};
}

/// By squaring. A negative exponent gives the true power, cut to an integer.
Formula integer_power(Formula base, Formula exponent) {
  Builder& b = *base.builder;
  const int lanes = std::max(base.value->type.lanes, exponent.value->type.lanes);
  Value total = b.variable(b.constant({base.type(), lanes}, 1));
  const DType bits = unsigned_type(size_of(base.type()));
  const int last = 8 * size_of(bits) - 1;
  Value first = b.index(0), end = b.index(last + 1);
  b.loop(first, end, b.index(1), [&](Value step) {
    const Formula so_far = base.with(b.read(total)), squared = so_far * so_far, more = squared * base;
    const Formula shift = (base.with(b.index(last)) - base.with(step)).to(bits);
    b.write(total, squared.unless(((exponent.to(bits) >> shift) & 1).differs(0), more).value);
  });
  const Formula power = base.with(b.read(total));
  if (!is_signed(base.type())) return power;
  const Formula is_fraction = exponent < 0, not_one = base.differs(1);
  const Formula vanishes = is_fraction & not_one;
  return power.unless(vanishes & base.differs(-1), 0);
}

/// A count of the width or more, or a negative one, shifts everything out.
Formula shift(Op op, Formula a, Formula count) {
  const int last = 8 * size_of(a.type()) - 1;
  const Formula places = count.to(unsigned_type(size_of(a.type())));
  const Formula bounded = places.apply(Code::Minimum, last).to(a.type());
  if (op == Op::RightShift && is_signed(a.type())) return a >> bounded;
  const Formula shifted = op == Op::LeftShift ? a << bounded : a >> bounded;
  return shifted.unless(places > last, 0);
}

Formula compare(Op op, Formula a, Formula b) {
  switch (op) {
    case Op::Less: return a < b;
    case Op::LessEqual: return a <= b;
    case Op::Greater: return a > b;
    case Op::GreaterEqual: return a >= b;
    case Op::Equal: return a.equals(b);
    case Op::NotEqual: return a.differs(b);
    default: return a.is_nan();
  }
}

Formula on_booleans(Op op, Formula a, Formula b) {
  switch (op) {
    case Op::Add:
    case Op::Maximum:
    case Op::BitwiseOr: return a | b;
    case Op::Multiply:
    case Op::Minimum:
    case Op::BitwiseAnd: return a & b;
    case Op::BitwiseXor: return a ^ b;
    case Op::Invert: return a ^ 1;
    default: return a;
  }
}

Formula on_integers(Op op, Formula a, Formula b) {
  switch (op) {
    case Op::Add: return a + b;
    case Op::Subtract: return a - b;
    case Op::Multiply: return a * b;
    case Op::FloorDivide: return divide_integers(a, b).quotient;
    case Op::Remainder: return divide_integers(a, b).remainder;
    case Op::Pow: return integer_power(a, b);
    case Op::BitwiseAnd: return a & b;
    case Op::BitwiseOr: return a | b;
    case Op::BitwiseXor: return a ^ b;
    case Op::LeftShift:
    case Op::RightShift: return shift(op, a, b);
    case Op::Minimum: return a.apply(Code::Minimum, b);
    case Op::Maximum: return a.apply(Code::Maximum, b);
    case Op::Negative: return a.like(0) - a;
    case Op::Invert: return a ^ -1;
    case Op::Abs: return is_signed(a.type()) ? a.apply(Code::Maximum, a.like(0) - a) : a;
    default: return a;  // An integer is already rounded.
  }
}

Formula on_floats(Op op, Formula a, Formula b) {
  switch (op) {
    case Op::Add: return a + b;
    case Op::Subtract: return a - b;
    case Op::Multiply: return a * b;
    case Op::Divide: return a / b;
    case Op::FloorDivide: return divide_floats(a, b).quotient;
    case Op::Remainder: return divide_floats(a, b).remainder;
    case Op::Pow: return maths::pow(a, b);
    case Op::Minimum: return a.apply(Code::Minimum, b);
    case Op::Maximum: return a.apply(Code::Maximum, b);
    case Op::Negative: return a.apply(Code::Negate);
    case Op::Abs: return a.apply(Code::Abs);
    case Op::Floor: return a.apply(Code::Floor);
    case Op::Ceil: return a.apply(Code::Ceil);
    case Op::Trunc: return a.apply(Code::Floor).unless(a < 0, a.apply(Code::Ceil));
    case Op::Round: return a.apply(Code::RoundEven);
    case Op::Sqrt: return a.apply(Code::Sqrt);
    case Op::Rsqrt: return a.like(1) / a.apply(Code::Sqrt);
    case Op::Exp: return maths::exp(a);
    case Op::Log: return maths::log(a);
    case Op::Tanh: return maths::tanh(a);
    case Op::Sigmoid: return maths::sigmoid(a);
    case Op::Erf: return maths::erf(a);
    case Op::Sin: return maths::sin(a);
    case Op::Cos: return maths::cos(a);
    default: fail<InternalError>("internal error: {0} does not take floats", info_of(op).name);
  }
}

}  // namespace

Value lower_elementwise(Builder& builder, Op op, DType type, llvm::ArrayRef<Value> operands) {
  Formula a{&builder, operands.front()}, b{&builder, operands.back()};
  if (op == Op::Where) return builder.select(a.differs(0).value, operands[1], operands[2]);
  // The sign of a 16-bit float changes with no conversion.
  if (is_float(type) && size_of(type) == 2 && (op == Op::Negative || op == Op::Abs))
    return (op == Op::Abs ? a & 0x7fff : a ^ 0x8000).value;

  a = type == DType::Bool ? a.differs(0) : widen(a, type);
  b = type == DType::Bool ? b.differs(0) : widen(b, type);
  if (info_of(op).accepts == Accepts::Test) {
    if (type == DType::Bool) {
      a = a.to(DType::U8);
      b = b.to(DType::U8);
    }
    return compare(op, a, b).to(DType::U8).value;
  }
  if (type == DType::Bool) return on_booleans(op, a, b).to(DType::U8).value;
  return (is_float(type) ? narrow(on_floats(op, a, b), type) : on_integers(op, a, b)).value;
}

}  // namespace tvjit::ir
