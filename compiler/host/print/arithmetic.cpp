#include "compiler/host/print/arithmetic.h"

#include <bit>

#include <llvm/ADT/Sequence.h>
#include <llvm/ADT/StringExtras.h>

#include "compiler/kernel/builder.h"
#include "compiler/nest/folds.h"
#include "compiler/support/fail.h"

namespace tvjit::llvm_ir {
namespace {

using ir::Code;

/// The spelling of an operation for each kind of number.
const char* by_kind(const Typed& a, const char* if_float, const char* if_signed, const char* if_unsigned) {
  if (is_float(a.type.element)) return if_float;
  return is_signed(a.type.element) ? if_signed : if_unsigned;
}

Typed intrinsic(Writer& out, const std::string& name, llvm::ArrayRef<Typed> operands) {
  return out.call(operands[0].type, "llvm." + name + "." + suffix_of(operands[0].type), operands);
}

Typed select(Writer& out, const Typed& condition, const Typed& a, const Typed& b) {
  return out.define(a.type, "select " + condition.typed() + ", " + a.typed() + ", " + b.typed());
}

Typed multiply_high(Writer& out, const Typed& a, const Typed& b) {
  const int bits = 8 * size_of(a.type.element);
  const std::string element = "i" + std::to_string(2 * bits);
  const std::string wide = spell(element, a.type.lanes);
  const std::string left = out.define("zext " + a.typed() + " to " + wide);
  const std::string right = out.define("zext " + b.typed() + " to " + wide);
  const std::string product = out.define("mul nuw " + wide + " " + left + ", " + right);
  const std::string shift =
      a.type.lanes == 1 ? std::to_string(bits) : format("splat ({0} {1})", element, bits);
  const std::string high = out.define("lshr " + wide + " " + product + ", " + shift);
  return out.define(a.type, "trunc " + wide + " " + high + " to " + spell(a.type));
}

/// A quotient that is not whole is further from a whole number than a float with more bits than the numerator
/// can err, so truncating that gives it exactly.
Typed narrow_quotient(Writer& out, const Typed& a, const Typed& b) {
  const DType real = size_of(a.type.element) == 4 ? DType::F64 : DType::F32;
  const Typed numerator = convert(out, a, real);
  return convert(out, out.binary("fdiv", numerator, convert(out, b, real)), a.type.element);
}

/// A reciprocal that is too small by more than its four roundings can add gives estimates that never exceed
/// the quotient. The first leaves less than 2^18 divisors, and the second less than two.
Typed unsigned_wide_quotient(Writer& out, Typed rest, const Typed& b) {
  const Typed nearly_one = constant(b.type.with(DType::F64), std::bit_cast<int64_t>(1 - 0x1p-48));
  const Typed reciprocal = out.binary("fdiv", nearly_one, convert(out, b, DType::F64));
  Typed quotient = constant(b.type, 0);
  for (int round = 0; round < 2; ++round) {
    const Typed part =
        convert(out, out.binary("fmul", convert(out, rest, DType::F64), reciprocal), DType::U64);
    quotient = out.binary("add", quotient, part);
    rest = out.binary("sub", rest, out.binary("mul", part, b));
  }
  return out.binary("add", quotient, convert(out, out.compare("icmp uge", rest, b), DType::U64));
}

Typed wide_quotient(Writer& out, const Typed& a, const Typed& b) {
  if (!is_signed(a.type.element)) return unsigned_wide_quotient(out, a, b);
  const auto magnitude = [&](const Typed& x) {
    return Typed{x.type.with(DType::U64), intrinsic(out, "abs", {x, constant({DType::Bool}, 0)}).text};
  };
  const Typed sign = out.binary("ashr", out.binary("xor", a, b), constant(a.type, 63));
  const Typed numerator = magnitude(a);
  return out.binary("sub", out.binary("xor", sign, unsigned_wide_quotient(out, numerator, magnitude(b))),
                    sign);
}

/// No CPU divides vectors of integers, so those go through floats.
Typed divide(Writer& out, const HostTarget& target, const ir::Instruction& instruction, const Typed& a,
             const Typed& b) {
  const bool wants_quotient = instruction.code == Code::Divide;
  const bool is_wide = size_of(a.type.element) == 8;
  if (is_float(a.type.element) || a.type.lanes == 1 || (is_wide && !target.has("avx512dq")) ||
      instruction.operands[1]->code == Code::Constant)
    return out.binary(
        wants_quotient ? by_kind(a, "fdiv", "sdiv", "udiv") : by_kind(a, "frem", "srem", "urem"), a, b);
  const Typed quotient = is_wide ? wide_quotient(out, a, b) : narrow_quotient(out, a, b);
  return wants_quotient ? quotient : out.binary("sub", a, out.binary("mul", quotient, b));
}

/// Rounds to odd, which a second rounding to fewer bits cannot tell from the value itself.
Typed narrow_to_odd(Writer& out, const Typed& a) {
  const Typed nearest = convert(out, a, DType::F32);
  const Typed rounded = intrinsic(out, "fabs", convert(out, nearest, DType::F64));
  const Typed exact = intrinsic(out, "fabs", a);
  const Typed grew = convert(out, out.compare("fcmp ogt", rounded, exact), DType::U32);
  const Typed changed = convert(out, out.compare("fcmp one", rounded, exact), DType::U32);
  const Typed truncated = out.binary("sub", out.cast("bitcast", nearest, grew.type), grew);
  return out.cast("bitcast", out.binary("or", truncated, changed), nearest.type);
}

Typed to_half(Writer& out, const Typed& a) {
  const Typed single = a.type.element == DType::F64 ? narrow_to_odd(out, a) : a;
  return out.cast("bitcast", out.cast("fptrunc", single, a.type.with(DType::F16)), a.type.with(DType::U16));
}

/// Calls an AVX-512 instruction on floats for each register of `operands`. It gives `otherwise` where `mask`
/// fails.
Typed masked_instruction(Writer& out, std::string_view name, const Typed& a, const Typed& b,
                         std::optional<int> control, const Typed& mask, int64_t otherwise) {
  const ir::Type whole{a.type.element, kLineBytes / size_of(a.type.element)};
  const std::string callee =
      format("llvm.x86.avx512.mask.{0}.{1}.512", name, whole.element == DType::F32 ? "ps" : "pd");
  const Typed to_nearest = constant({DType::I32}, 4);
  llvm::SmallVector<Typed> results;
  for (int first = 0; first < a.type.lanes; first += whole.lanes) {
    llvm::SmallVector<int> lanes;
    for (int lane = first; lane < first + whole.lanes; ++lane)
      lanes.push_back(std::min(lane, a.type.lanes - 1));
    const auto part = [&](const Typed& x) {
      return x.type.lanes == 1 ? out.splat(x, whole.lanes) : out.shuffle(x, x, lanes);
    };
    llvm::SmallVector<Typed> arguments{part(a), part(b)};
    if (control) arguments.push_back(constant({DType::I32}, *control));
    arguments.append({constant(whole, otherwise),
                      out.cast("bitcast", part(mask), {ir::unsigned_type(whole.lanes / 8)}), to_nearest});
    results.push_back(out.call(whole, callee, arguments));
  }
  const Typed joined = pair_tree(results, [&](const Typed& low, const Typed& high) {
    return out.shuffle(low, out.resize(high, low.type.lanes),
                       llvm::to_vector(llvm::seq(low.type.lanes + high.type.lanes)));
  });
  return a.type.lanes == 1 ? out.extract(joined, 0) : out.resize(joined, a.type.lanes);
}

/// x86's own instructions give their second operand for a tie or a NaN, so both orders are taken and their
/// bits joined. That is about half as long as what LLVM makes of its intrinsics.
Typed float_extreme(Writer& out, const HostTarget& target, bool is_minimum, const Typed& a, const Typed& b) {
  if (!target.is_x86()) return intrinsic(out, is_minimum ? "minimum" : "maximum", {a, b});
  // VRANGE orders the zeros, and only NaN is left to see to.
  if (target.has("avx512dq") && a.type.bytes() >= kLineBytes)
    return masked_instruction(out, "range", a, b, is_minimum ? 4 : 5, out.compare("fcmp ord", a, b), -1);
  const ir::Type bits = a.type.with(ir::unsigned_type(size_of(a.type.element)));
  const auto pick = [&](const Typed& x, const Typed& y) {
    const Typed wins = out.compare(is_minimum ? "fcmp olt" : "fcmp ogt", x, y);
    return out.cast("bitcast", select(out, wins, x, y), bits);
  };
  const Typed one = pick(a, b), other = pick(b, a);
  Typed joined = out.binary("or", one, other);
  if (!is_minimum) {
    const Typed sign = constant(bits, static_cast<int64_t>(uint64_t{1} << (8 * size_of(bits.element) - 1)));
    joined = out.binary("xor", joined, out.binary("and", out.binary("xor", one, other), sign));
  }
  return out.cast("bitcast", joined, a.type);
}

Typed pack(Writer& out, const ir::Instruction& instruction, llvm::ArrayRef<Typed> scalars) {
  if (scalars.size() > 1 &&
      llvm::all_of(instruction.operands, [](ir::Value v) { return v->code == Code::Constant; }))
    return {instruction.type,
            "<" + llvm::join(llvm::map_range(scalars, [](const Typed& a) { return a.typed(); }), ", ") + ">"};
  Typed result{instruction.type, "poison"};
  for (int lane = 0; lane < scalars.size(); ++lane) result = out.insert(result, scalars[lane], lane);
  return result;
}

}  // namespace

Typed convert(Writer& out, const Typed& a, DType to) {
  const DType from = a.type.element;
  const ir::Type type = a.type.with(to);
  const bool grows = from == DType::Bool || size_of(to) > size_of(from);
  if (is_float(from) && is_float(to)) return out.cast(grows ? "fpext" : "fptrunc", a, type);
  if (!is_float(from) && !is_float(to))
    return out.cast(grows ? by_kind(a, "", "sext", "zext") : "trunc", a, type);
  // CPUs convert between floats and signed integers of 32 bits or more.
  if (size_of(is_float(to) ? from : to) < 4) return convert(out, convert(out, a, DType::I32), to);
  if (is_float(to)) return out.cast(by_kind(a, "", "sitofp", "uitofp"), a, type);
  // Out of range, LLVM gives poison where the kernel IR promises some value.
  return out.define(type, "freeze " + out.cast(is_signed(to) ? "fptosi" : "fptoui", a, type).typed());
}

Typed write_pure(Writer& out, const HostTarget& target, const ir::Instruction& instruction,
                 llvm::ArrayRef<Typed> operands) {
  const ir::Type type = instruction.type;
  const Typed& a = operands.front();
  const Typed& b = operands.back();
  switch (instruction.code) {
    case Code::Add: return out.binary(by_kind(a, "fadd", "add", "add"), a, b);
    case Code::Subtract: return out.binary(by_kind(a, "fsub", "sub", "sub"), a, b);
    case Code::Multiply: return out.binary(by_kind(a, "fmul", "mul", "mul"), a, b);
    case Code::MultiplyHigh: return multiply_high(out, a, b);
    // For a CPU without the instruction, LLVM calls the C library, which also rounds once.
    case Code::MultiplyAdd: return intrinsic(out, "fma", operands);
    case Code::Divide:
    case Code::Remainder: return divide(out, target, instruction, a, b);
    case Code::And: return out.binary("and", a, b);
    case Code::Or: return out.binary("or", a, b);
    case Code::Xor: return out.binary("xor", a, b);
    case Code::ShiftLeft: return out.binary("shl", a, b);
    case Code::ShiftRight: return out.binary(by_kind(a, "", "ashr", "lshr"), a, b);
    case Code::Minimum:
      if (is_float(type.element)) return float_extreme(out, target, /*is_minimum=*/true, a, b);
      return intrinsic(out, by_kind(a, "", "smin", "umin"), operands);
    case Code::Maximum:
      if (is_float(type.element)) return float_extreme(out, target, /*is_minimum=*/false, a, b);
      return intrinsic(out, by_kind(a, "", "smax", "umax"), operands);
    case Code::Less: return out.compare(by_kind(a, "fcmp olt", "icmp slt", "icmp ult"), a, b);
    case Code::LessEqual: return out.compare(by_kind(a, "fcmp ole", "icmp sle", "icmp ule"), a, b);
    case Code::Equal: return out.compare(by_kind(a, "fcmp oeq", "icmp eq", "icmp eq"), a, b);
    case Code::NotEqual: return out.compare(by_kind(a, "fcmp une", "icmp ne", "icmp ne"), a, b);
    case Code::Any: return out.call(type, "llvm.vector.reduce.or." + suffix_of(a.type), a);
    case Code::Select: return select(out, a, operands[1], b);
    case Code::Convert: return convert(out, a, type.element);
    case Code::Bitcast: return out.cast("bitcast", a, type);
    case Code::FromHalf: return out.cast("fpext", out.cast("bitcast", a, type.with(DType::F16)), type);
    case Code::ToHalf: return to_half(out, a);
    case Code::Negate:
      return is_float(type.element) ? out.define(type, "fneg " + a.typed())
                                    : out.binary("sub", constant(type, 0), a);
    case Code::Abs:
      if (is_float(type.element)) return intrinsic(out, "fabs", a);
      return is_signed(type.element) ? intrinsic(out, "abs", {a, constant({DType::Bool}, 0)}) : a;
    case Code::Floor: return intrinsic(out, "floor", a);
    case Code::Ceil: return intrinsic(out, "ceil", a);
    case Code::RoundEven: return intrinsic(out, "nearbyint", a);
    case Code::Sqrt: return intrinsic(out, "sqrt", a);
    case Code::Splat: return out.splat(a, type.lanes);
    case Code::Pack: return pack(out, instruction, operands);
    case Code::Extract: return out.extract(a, static_cast<int>(instruction.immediate));
    case Code::Shuffle: return out.shuffle(a, b, instruction.lanes);
    case Code::Intrinsic:
      if (instruction.callee == "address")
        return out.define(type, "ptrtoint ptr " + a.text + " to " + spell(type));
      if (instruction.callee == ir::kScale)
        return masked_instruction(out, "scalef", a, operands[1], {}, b, 0);
      return out.call(type, instruction.callee, operands);
    default:
      fail<InternalError>("internal error: instruction {0} is not pure", static_cast<int>(instruction.code));
  }
}

}  // namespace tvjit::llvm_ir
