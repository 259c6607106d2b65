#include "runtime/frontends/tv/numbers.h"

#include <cmath>
#include <compare>

#include "compiler/support/fail.h"

namespace tvjit::program {
namespace {

constexpr int kBits = 127;
constexpr Wide kGreatest = ~static_cast<unsigned __int128>(0) >> 1;

Wide checked(bool has_overflowed, Wide value) {
  if (has_overflowed || value < -kGreatest)
    fail<OverflowError>("an integer must be less than 2**{0} in size", kBits);
  return value;
}

Wide sum(Wide a, Wide b) {
  const bool has_overflowed = __builtin_add_overflow(a, b, &a);
  return checked(has_overflowed, a);
}

Wide product(Wide a, Wide b) {
  const bool has_overflowed = __builtin_mul_overflow(a, b, &a);
  return checked(has_overflowed, a);
}

Wide power(Wide base, Wide exponent) {
  Wide result = 1;
  for (; exponent > 0; exponent /= 2) {
    if (exponent % 2 != 0) result = product(result, base);
    if (exponent > 1) base = product(base, base);
  }
  return result;
}

double power(double base, double exponent) {
  const double result = std::pow(base, exponent);
  if (std::isfinite(base) && std::isfinite(exponent) && !std::isfinite(result))
    fail("{0:e} ** {1:e} is not a finite real number", base, exponent);
  return result;
}

template <class T>
T nonzero(T divisor) {
  if (divisor == 0) fail("division by zero");
  return divisor;
}

Wide shift_count(Wide count) {
  if (count < 0) fail("a shift count cannot be negative");
  return count;
}

/// With the sign of the divisor.
double modulo(double a, double b) {
  const double rest = std::fmod(a, nonzero(b));
  if (rest == 0) return std::copysign(0.0, b);
  return (rest < 0) != (b < 0) ? rest + b : rest;
}

Value on_floats(Op op, double a, double b) {
  switch (op) {
    case Op::Add: return a + b;
    case Op::Subtract: return a - b;
    case Op::Multiply: return a * b;
    case Op::Divide: return a / nonzero(b);
    case Op::FloorDivide: {
      // Taking the remainder off first keeps a quotient just under an integer from rounding up to it.
      const double rest = std::fmod(a, nonzero(b));
      return std::copysign(std::round((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0) ? 1 : 0), a / b);
    }
    case Op::Remainder: return modulo(a, b);
    case Op::Pow: return power(a, b);
    default: fail<TypeError>("'{0}' takes integers, not floats", info_of(op).symbol);
  }
}

Value on_integers(Op op, Wide a, Wide b) {
  switch (op) {
    case Op::Add: return sum(a, b);
    case Op::Subtract: return sum(a, -b);
    case Op::Multiply: return product(a, b);
    case Op::FloorDivide: return nonzero(b) > 0 ? floor_div(a, b) : floor_div(-a, -b);
    case Op::Remainder: return nonzero(b) > 0 ? floor_mod(a, b) : -floor_mod(-a, -b);
    case Op::BitwiseAnd: return checked(false, a & b);
    case Op::BitwiseOr: return a | b;
    case Op::BitwiseXor: return checked(false, a ^ b);
    case Op::LeftShift: return product(a, power(Wide{a == 0 ? 1 : 2}, shift_count(b)));
    case Op::RightShift: return a >> std::min<Wide>(shift_count(b), kBits);
    default:
      if (op == Op::Pow && b >= 0) return power(a, b);
      return on_floats(op, static_cast<double>(a), static_cast<double>(b));
  }
}

template <class T>
T real(const Value& number) {
  return number.as<double>() ? static_cast<T>(*number.as<double>()) : static_cast<T>(*number.integer());
}

bool compare(Op op, std::partial_ordering order) {
  switch (op) {
    case Op::Less: return order < 0;
    case Op::LessEqual: return order <= 0;
    case Op::Greater: return order > 0;
    case Op::GreaterEqual: return order >= 0;
    case Op::Equal: return order == 0;
    default: return order != 0;
  }
}

}  // namespace

Value calculate(Op op, const Value& a, const Value& b) {
  const bool are_integers = a.integer() && b.integer();
  if (info_of(op).accepts == Accepts::Test)
    return are_integers ? compare(op, *a.integer() <=> *b.integer())
                        : compare(op, real<long double>(a) <=> real<long double>(b));
  if (!are_integers) return on_floats(op, real<double>(a), real<double>(b));
  const Value result = on_integers(op, *a.integer(), *b.integer());
  const bool stays_bool = info_of(op).accepts == Accepts::Bits && a.as<bool>() && b.as<bool>();
  return stays_bool ? Value(*result.integer() != 0) : result;
}

}  // namespace tvjit::program
