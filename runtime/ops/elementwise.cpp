// Elementwise operations, with NumPy's rules for their types.
#include "tvjit/elementwise.h"

#include <cmath>

#include "compiler/kernel/maths/maths.h"
#include "compiler/support/fail.h"
#include "runtime/lazy/loan.h"
#include "runtime/lazy/record.h"
#include "runtime/ops/arithmetic.h"

namespace tvjit {
namespace {

/// bool < integer < float < complex.
int category_of(DType type) {
  return type == DType::Bool ? 0 : is_integer(type) ? 1 : is_float(type) ? 2 : 3;
}

/// The smallest float that holds every value of a boolean or integer type, or else `f64`.
DType float_for(DType type) { return *find_dtype(TypeKind::Float, std::min(2 * size_of(type), 8)); }

bool is_weak(const Operand& operand) {
  return std::holds_alternative<Scalar>(operand) || Node::of(std::get<Tensor>(operand)).traits.is_weak;
}

DType type_of(const Operand& operand) {
  const auto* value = std::get_if<Scalar>(&operand);
  return value ? default_type(*value) : std::get<Tensor>(operand).dtype();
}

/// A number takes the type of the tensors, unless it is of a higher category.
DType common_type(llvm::ArrayRef<Operand> operands) {
  llvm::SmallVector<DType, 3> strong, weak;
  for (const Operand& operand : operands) (is_weak(operand) ? weak : strong).push_back(type_of(operand));
  if (strong.empty()) return promote_all(weak);
  int weak_category = 0;
  for (DType type : weak) weak_category = std::max(weak_category, category_of(type));
  const DType type = promote_all(strong);
  return weak_category <= category_of(type) ? type : weak_category == 1 ? DType::I64 : DType::F64;
}

/// The type in which `info` works on operands whose common type is `type`.
DType working_type(const OpInfo& info, DType type) {
  if (info.accepts == Accepts::Choice) return type;
  require_arithmetic(info.name, type);
  const bool is_bitwise = info.accepts == Accepts::Integer || info.accepts == Accepts::Bits;
  if (is_bitwise && is_float(type))
    fail<TypeError>("{0} takes integers, but the operands' common type is {1}", info.name, type);
  if (is_float(type)) return type;
  if (info.accepts == Accepts::Ratio) return DType::F64;
  if (info.accepts == Accepts::Float || (info.op == Op::Round && type == DType::Bool)) return float_for(type);
  if (type != DType::Bool) return type;
  if (info.accepts == Accepts::Signable)
    fail<TypeError>("{0} does not take bool; use ^ or ~, or cast with astype", info.name);
  return info.accepts == Accepts::Number || info.accepts == Accepts::Integer ? DType::I8 : type;
}

Tensor record_elementwise(Op op, DType type, llvm::ArrayRef<Operand> operands) {
  const OpInfo& info = info_of(op);
  const auto is_given = [](const Operand& operand) { return std::holds_alternative<Scalar>(operand); };
  const auto is_known = [&](const Operand& operand) {
    return is_given(operand) || Node::of(std::get<Tensor>(operand)).traits.is_static;
  };
  const bool only_numbers = llvm::all_of(operands, is_given);
  // Beside `arange` a number shapes the index map, so the compiler must see it. Elsewhere it is a parameter.
  const bool folds = is_integer(type) && info.arity == 2 && !only_numbers && llvm::all_of(operands, is_known);
  const bool stays_weak = !info.symbol.empty() && !only_numbers && llvm::all_of(operands, is_weak);

  llvm::SmallVector<Tensor, 3> inputs;
  Dims shape;
  for (const Operand& operand : operands) {
    if (const auto* value = std::get_if<Scalar>(&operand);
        value && folds && fits(*value, type) && fits(*value, DType::I64))
      inputs.push_back(literal(type, value->as<int64_t>()));
    else if (op == Op::Where)
      inputs.push_back(converted(operand, inputs.empty() ? DType::Bool : type, Excess::Wrap));
    else
      inputs.push_back(converted(operand, type));
    shape = broadcast_shapes(info.name, shape, inputs.back().shape());
  }
  return record({Primitive::Elementwise, info.accepts == Accepts::Test ? DType::Bool : type, std::move(shape),
                 pack(attribute::Elementwise{op})},
                inputs, stays_weak);
}

/// Integers compare by value, even where no type holds them both.
Tensor compare_integers(Op op, const Operand& a, const Operand& b) {
  const DType usual = common_type({a, b});
  const auto is_held = [&](const Operand& operand) {
    const auto* value = std::get_if<Scalar>(&operand);
    return value ? fits(*value, usual) : !is_weak(operand);
  };
  const DType type = is_held(a) && is_held(b) ? usual : promote(type_of(a), type_of(b));
  if (is_integer(type)) return record_elementwise(op, type, {a, b});

  const bool left_is_signed = is_signed(type_of(a));
  const Tensor left = converted(a, type_of(a)), right = converted(b, type_of(b));
  const bool if_left_is_less = op == Op::Less || op == Op::LessEqual || op == Op::NotEqual;
  const bool if_right_is_less = op == Op::Greater || op == Op::GreaterEqual || op == Op::NotEqual;
  return where(less(left_is_signed ? left : right, 0), left_is_signed ? if_left_is_less : if_right_is_less,
               record_elementwise(op, DType::U64, {left.astype(DType::U64), right.astype(DType::U64)}));
}

/// The steps that `maths::pow` takes for this exponent, as operations of their own. That gives the same bits,
/// with no branches to compile.
Tensor small_power(Tensor base, double power) {
  const DType type = base.dtype();
  const auto step = [&](Op op, const Operand& a, const Operand& b) {
    return record_elementwise(op, type, {a, b});
  };
  std::optional<Tensor> total;
  if (power != std::trunc(power)) {
    const Tensor is_least = step(Op::Equal, base, Scalar(-HUGE_VAL));
    base = where(is_least, HUGE_VAL, step(Op::Add, base, Scalar(0)));
    total = record_elementwise(Op::Sqrt, type, {base});
    if (power < 0) total = step(Op::Divide, Scalar(1), *total);
  }
  for (int k = 1; k <= power; ++k) total = total ? step(Op::Multiply, *total, base) : base;
  for (int k = -1; k >= power; --k) total = step(Op::Divide, total ? Operand(*total) : Scalar(1), base);
  return total.value_or(base);
}

/// A power whose exponent is a number, if that makes it simpler.
std::optional<Tensor> known_power(DType type, const Operand& base, const Scalar& exponent) {
  const auto power = exponent.as<double>();
  if (!fits(exponent, type)) return std::nullopt;
  if (is_integer(type) && power < 0)
    fail("pow: an integer cannot be raised to the negative power {0}; cast it to a float first",
         exponent.as<int64_t>());
  if (is_weak(base) || power == 0 || 2 * power != std::trunc(2 * power) ||
      power < ir::maths::kLeastSmallPower || power > ir::maths::kGreatestSmallPower)
    return std::nullopt;
  const Tensor x = converted(base, type);
  if (power == 1) return record_copy(x);
  // A 16-bit float is rounded once, at the end.
  if (is_float(type) && size_of(type) == 2 && power != 2 && power != -1)
    return small_power(x.astype(DType::F32), power).astype(type);
  return small_power(x, power);
}

}  // namespace

DType promote(DType a, DType b) {
  if (category_of(a) < category_of(b) || (category_of(a) == category_of(b) && size_of(a) < size_of(b)))
    std::swap(a, b);
  if (a == b || b == DType::Bool) return a;
  if (!has_arithmetic(a) || !has_arithmetic(b))
    fail<TypeError>("{0} and {1} have no common type; cast one with astype", a, b);
  if (is_integer(a)) {
    if (is_signed(a) == is_signed(b) || (is_signed(a) && size_of(a) > size_of(b))) return a;
    return find_dtype(TypeKind::Signed, 2 * size_of(a)).value_or(DType::F64);
  }
  if (is_integer(b)) return size_of(a) >= size_of(float_for(b)) ? a : float_for(b);
  return size_of(a) > size_of(b) ? a : DType::F32;  // Neither 16-bit float holds the other.
}

DType promote_all(llvm::ArrayRef<DType> types) {
  // A float comes first: `f16` holds both `i8` and `u8`, but not the `i16` that they make together.
  DType result = *std::ranges::max_element(types, {}, category_of);
  for (DType type : types) result = promote(result, type);
  return result;
}

Tensor apply(Op op, std::span<const Operand> given) {
  const OpInfo& info = info_of(op);
  if (std::ssize(given) != info.arity)
    fail<TypeError>("{0} takes {1} operands, not {2}", info.name, info.arity, given.size());
  const llvm::ArrayRef<Operand> operands(given.data(), given.size());
  if (info.accepts == Accepts::Test && info.arity == 2 && is_integer(type_of(operands[0])) &&
      is_integer(type_of(operands[1])))
    return compare_integers(op, operands[0], operands[1]);
  const DType type = working_type(info, common_type(operands.drop_front(op == Op::Where ? 1 : 0)));
  if (const auto* exponent = std::get_if<Scalar>(&operands.back()); exponent && op == Op::Pow)
    if (auto power = known_power(type, operands[0], *exponent)) return *std::move(power);
  return record_elementwise(op, type, operands);
}

Tensor clip(const Operand& x, const std::optional<Operand>& low, const std::optional<Operand>& high) {
  const DType type = working_type(info_of(Op::Maximum), common_type({x, low.value_or(x), high.value_or(x)}));
  const auto binds = [&](const std::optional<Operand>& bound, bool from_below) {
    if (!bound) return false;
    const auto* value = std::get_if<Scalar>(&*bound);
    return !value || fits(*value, type) || (value->as<double>() < 0) != from_below;
  };
  Tensor result = converted(x, type);
  if (!binds(low, true) && !binds(high, false)) return record_copy(result);
  if (binds(low, true)) result = record_elementwise(Op::Maximum, type, {result, *low});
  return binds(high, false) ? record_elementwise(Op::Minimum, type, {result, *high}) : result;
}

void update(const Tensor& x, Op op, const Operand& y) {
  const Transient transient;
  Tensor result = tvjit::apply(op, std::array{Operand(x), y});
  const DType from = result.dtype(), to = x.dtype();
  if (category_of(from) > category_of(to) || (is_signed(from) && !is_signed(to) && is_integer(to)))
    fail<TypeError>(
        "{0} in place gives {1}, which a tensor of {2} cannot hold; cast it with astype and assign it",
        info_of(op).name, from, to);
  if (result.shape() != x.shape())
    fail("{0} in place gives the shape {1}, which does not fit {2}", info_of(op).name, result.shape(),
         x.shape());
  result = converted(result, to);
  x.assign(result);
}

Tensor Tensor::astype(DType type) const {
  if (type == dtype()) return record_copy(*this);
  if (category_of(type) == 3 || category_of(dtype()) == 3)
    fail<TypeError>("astype: complex numbers only move, so {0} cannot become {1}; bitcast gives their parts",
                    dtype(), type);
  return record({Primitive::Cast, type, shape()}, *this);
}

Tensor Tensor::bitcast(DType type) const {
  Dims result = shape();
  if (size_of(type) != size_of(dtype())) {
    if (rank() == 0)
      fail("bitcast: a tensor of rank 0 has no axis to rescale from {0} to {1}", dtype(), type);
    const int64_t bytes = count_elements({result.back(), size_of(dtype())});
    if (bytes % size_of(type) != 0)
      fail("bitcast: the last axis of {0} has {1} bytes, which is no multiple of the {2} of {3}", shape(),
           bytes, size_of(type), type);
    result.back() = bytes / size_of(type);
  }
  return record({Primitive::Bitcast, type, std::move(result)}, *this);
}

}  // namespace tvjit
