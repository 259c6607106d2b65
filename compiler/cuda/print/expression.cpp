#include "compiler/cuda/print/expression.h"

#include <bit>
#include <charconv>
#include <cmath>

#include <llvm/ADT/StringExtras.h>

#include "compiler/cuda/intrinsics.h"
#include "compiler/support/fail.h"

namespace tvjit::cuda {
namespace {

using ir::Code;

Text infix(const Text& a, const char* symbol, const Text& b, Precedence precedence, ir::Type type) {
  // Readers do not remember how the bit and logical operators rank, so those get parentheses.
  const bool is_arithmetic = precedence >= Precedence::Additive;
  Precedence right = static_cast<Precedence>(static_cast<int>(precedence) + 1);
  if (precedence == Precedence::Bitwise) right = Precedence::Prefix;
  if (precedence == Precedence::Comparison) right = Precedence::Additive;
  return {format("{0} {1} {2}", operand(a, is_arithmetic ? precedence : right), symbol, operand(b, right)),
          precedence, type};
}

std::string joined(llvm::ArrayRef<Text> values) {
  return llvm::join(llvm::map_range(values, [](const Text& value) { return value.text; }), ", ");
}

template <class Float, class Unsigned>
Text float_literal(Unsigned bits, ir::Type type) {
  const auto value = std::bit_cast<Float>(bits);
  const bool is_single = sizeof(Float) == 4;
  if (!std::isfinite(value))
    return {format(is_single ? "__uint_as_float({0:x})" : "__longlong_as_double({0:x})", bits),
            Precedence::Primary, type};
  std::array<char, 32> digits{};
  std::string text(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr);
  if (text.find_first_of(".e") == std::string::npos) text += ".0";
  return {text + (is_single ? "f" : ""), std::signbit(value) ? Precedence::Prefix : Precedence::Primary,
          type};
}

Text literal(ir::Type type, int64_t bits) {
  if (type.lanes > 1) {
    const std::vector lanes(type.lanes, literal({type.element}, bits));
    return {format("make_{0}({1})", type_name(type), joined(lanes)), Precedence::Primary, type};
  }
  if (type.element == DType::Bool) return {bits != 0 ? "true" : "false", Precedence::Primary, type};
  if (type.element == DType::F32) return float_literal<float>(static_cast<uint32_t>(bits), type);
  if (type.element == DType::F64) return float_literal<double>(static_cast<uint64_t>(bits), type);
  const int width = 8 * type.bytes();
  const uint64_t low = bits & llvm::maskTrailingOnes<uint64_t>(width);
  const int64_t value = llvm::SignExtend64(low, width);
  if (low <= INT32_MAX && (value >= 0 || !is_signed(type.element)))
    return {std::to_string(low), Precedence::Primary, {DType::I32}, /*is_literal=*/true};
  if (is_signed(type.element) && value > INT32_MIN && value < 0)
    return {std::to_string(value), Precedence::Prefix, {DType::I32}};
  return {format(width == 64 ? "{0:x}ull" : "{0:x}u", low),
          Precedence::Primary,
          {width == 64 ? DType::U64 : DType::U32}};
}

/// An operand beside one of exactly `type`. C++ converts a literal by itself.
Text beside(const Text& value, ir::Type type) { return value.is_literal ? value : exactly(value, type); }

/// An operation whose low bits depend on the low bits of its operands alone.
Text wrapping(Text a, const char* symbol, Text b, Precedence precedence, ir::Type type) {
  if (is_float(type.element)) return infix(a, symbol, b, precedence, type);
  const ir::Type work{type.bytes() == 8 ? DType::U64 : DType::U32};
  // nvcc warns of a negative literal that becomes unsigned with no cast.
  const auto is_negative = [](const Text& x) {
    return x.precedence == Precedence::Prefix && x.text[0] == '-';
  };
  if (is_negative(b) && std::string_view(symbol) == "+") {
    symbol = "-";
    b = {b.text.substr(1), Precedence::Primary, b.type, /*is_literal=*/true};
  }
  for (Text* side : {&a, &b})
    if (is_negative(*side)) *side = exactly(*side, work);
  if (a.type != work && b.type != work) {
    Text& changed = b.is_literal ? b : a;
    changed = exactly(changed, work);
  }
  return infix(a, symbol, b, precedence, work);
}

/// An operation that needs the true values of its operands, and whose result is in range.
Text exact(const Text& a, const char* symbol, const Text& b, Precedence precedence, ir::Type type) {
  return infix(exactly(a, type), symbol, beside(b, type), precedence,
               precedence == Precedence::Comparison ? ir::Type{} : type);
}

class Speller {
 public:
  Speller(const ir::Instruction& instruction, llvm::ArrayRef<Text> operands, std::set<std::string>& callees)
      : instruction_(instruction), type_(instruction.type), operands_(operands), callees_(callees) {}

  Text spell() {
    switch (instruction_.code) {
      case Code::Constant: return literal(type_, instruction_.immediate);
      case Code::Builtin: return builtin();
      case Code::Add: return wrapping(operands_[0], "+", operands_[1], Precedence::Additive, type_);
      case Code::Subtract: return wrapping(operands_[0], "-", operands_[1], Precedence::Additive, type_);
      case Code::Multiply: return wrapping(operands_[0], "*", operands_[1], Precedence::Product, type_);
      case Code::MultiplyHigh: return multiply_high();
      case Code::MultiplyAdd: return maths("fma");
      case Code::Divide: return binary("/", Precedence::Product);
      case Code::Remainder: return is_float(type_.element) ? maths("fmod") : binary("%", Precedence::Product);
      case Code::And: return bits("&", "&&");
      case Code::Or: return bits("|", "||");
      case Code::Xor: return bits("^", "!=");
      case Code::ShiftLeft: return shift("<<", {type_.bytes() == 8 ? DType::U64 : DType::U32});
      case Code::ShiftRight: return shift(">>", type_);
      case Code::Minimum: return is_float(type_.element) ? maths("min_or_nan") : extreme("min");
      case Code::Maximum: return is_float(type_.element) ? maths("max_or_nan") : extreme("max");
      case Code::Less: return binary("<", Precedence::Comparison);
      case Code::LessEqual: return binary("<=", Precedence::Comparison);
      case Code::Equal: return binary("==", Precedence::Comparison);
      case Code::NotEqual: return binary("!=", Precedence::Comparison);
      case Code::Select: return select();
      case Code::Convert: return convert();
      case Code::Bitcast: return bitcast();
      case Code::FromHalf: return call("from_half", operands_);
      case Code::ToHalf:
        return call(source_type().element == DType::F32 ? "to_half" : "double_to_half", operands_);
      case Code::Negate: return {"-" + operand(operands_[0], Precedence::Primary), Precedence::Prefix, type_};
      case Code::Abs: return maths("fabs");
      case Code::Floor: return maths("floor");
      case Code::Ceil: return maths("ceil");
      case Code::RoundEven: return maths("rint");
      case Code::Sqrt: return maths("sqrt");
      case Code::Splat: return call("make_" + type_name(type_), std::vector(type_.lanes, operands_[0]));
      case Code::Pack: return call("make_" + type_name(type_), operands_);
      case Code::Extract: return extract();
      case Code::Intrinsic:
      case Code::Effect: return intrinsic();
      case Code::Load: return place(type_);
      case Code::Store: return place(instruction_.operands[2]->type);
      default:
        fail<InternalError>("internal error: CUDA has no instruction {0}",
                            static_cast<int>(instruction_.code));
    }
  }

 private:
  [[nodiscard]] ir::Type source_type() const { return instruction_.operands[0]->type; }
  [[nodiscard]] Text typed(int k) const {
    return operands_[k].is_pointer ? operands_[k] : exactly(operands_[k], instruction_.operands[k]->type);
  }

  Text call(const std::string& callee, llvm::ArrayRef<Text> arguments) {
    callees_.insert(callee);
    return {format("{0}({1})", callee, joined(arguments)), Precedence::Primary, type_};
  }

  Text maths(const std::string& name) {
    return call(type_.element == DType::F32 ? name + "f" : name, operands_);
  }

  [[nodiscard]] Text builtin() const {
    const bool is_block = static_cast<ir::Builtin>(instruction_.immediate) == ir::Builtin::Block;
    const Text value{is_block ? "blockIdx.x" : "threadIdx.x", Precedence::Primary, {DType::U32}};
    return type_.bytes() == 8 ? exactly(value, type_) : value;
  }

  [[nodiscard]] Text binary(const char* symbol, Precedence precedence) const {
    return exact(operands_[0], symbol, operands_[1], precedence, source_type());
  }

  [[nodiscard]] Text bits(const char* symbol, const char* logical) const {
    if (type_.element != DType::Bool)
      return wrapping(operands_[0], symbol, operands_[1], Precedence::Bitwise, type_);
    if (instruction_.code != Code::Xor)
      return infix(operands_[0], logical, operands_[1], Precedence::Logical, type_);
    if (operands_[1].text == "true")
      return {"!" + operand(operands_[0], Precedence::Prefix), Precedence::Prefix, type_};
    return binary(logical, Precedence::Comparison);
  }

  [[nodiscard]] Text shift(const char* symbol, ir::Type work) const {
    return infix(exactly(operands_[0], work), symbol, beside(operands_[1], type_), Precedence::Bitwise, work);
  }

  Text multiply_high() {
    const ir::Type work{ir::unsigned_type(type_.bytes())};
    invariant(type_.bytes() >= 4, "a high product has 32 or 64 bits");
    Text result = call(type_.bytes() == 8 ? "__umul64hi" : "__umulhi", operands_);
    result.type = work;
    return result;
  }

  Text extreme(const char* name) {
    const ir::Type work = type_.bytes() < 4 ? ir::Type{DType::I32} : type_;
    Text result = call(name, {exactly(typed(0), work), exactly(typed(1), work)});
    result.type = work;
    return result;
  }

  [[nodiscard]] Text select() const {
    return {format("{0} ? {1} : {2}", operand(operands_[0], Precedence::Logical),
                   operand(typed(1), Precedence::Logical),
                   operand(beside(operands_[2], type_), Precedence::Logical)),
            Precedence::Choice, type_};
  }

  [[nodiscard]] Text convert() const {
    const bool keeps_low_bits = is_integer(source_type().element) && is_integer(type_.element) &&
                                type_.bytes() <= source_type().bytes();
    return exactly(keeps_low_bits ? operands_[0] : typed(0), type_);
  }

  Text bitcast() {
    invariant(type_.lanes == 1 && source_type().lanes == 1, "CUDA reinterprets scalars only");
    if (type_.element == DType::F32) return call("__uint_as_float", operands_);
    if (type_.element == DType::F64) return call("__longlong_as_double", operands_);
    if (!is_float(source_type().element)) return operands_[0].is_literal ? typed(0) : operands_[0];
    const bool is_single = source_type().element == DType::F32;
    Text result = call(is_single ? "__float_as_uint" : "__double_as_longlong", operands_);
    result.type = {is_single ? DType::U32 : DType::I64};
    return result;
  }

  [[nodiscard]] Text extract() const {
    return {format("{0}.{1}", operand(operands_[0], Precedence::Primary), "xyzw"[instruction_.immediate]),
            Precedence::Primary, type_};
  }

  [[nodiscard]] Text advanced(ir::Type unit) const {
    Text pointer = pointer_to(operands_[0], unit);
    if (operands_[1].text == "0") return pointer;
    pointer.text = operand(pointer, Precedence::Additive) + " + " +
                   operand(beside(operands_[1], instruction_.operands[1]->type), Precedence::Product);
    pointer.precedence = Precedence::Additive;
    return pointer;
  }

  Text intrinsic() {
    if (instruction_.callee == kAdvance) return advanced(type_);
    llvm::SmallVector<Text, 4> arguments;
    for (int k = 0; k < operands_.size(); ++k) arguments.push_back(typed(k));
    if (instruction_.callee == kBytePermute && operands_[2].is_literal)
      arguments[2].text = format("{0:x4}", instruction_.operands[2]->immediate);
    return call(instruction_.callee, arguments);
  }

  [[nodiscard]] Text place(ir::Type type) const {
    const int unit = instruction_.addressing.unit;
    const Text& memory = operands_[0];
    if (type.bytes() == unit)
      return {format("{0}[{1}]", operand(pointer_to(memory, type), Precedence::Primary),
                     beside(operands_[1], instruction_.operands[1]->type).text),
              Precedence::Primary, type};
    const ir::Type step = memory.type.bytes() == unit ? memory.type : ir::Type{ir::unsigned_type(unit)};
    return {"*" + operand(pointer_to(advanced(step), type), Precedence::Prefix), Precedence::Prefix, type};
  }

  const ir::Instruction& instruction_;
  ir::Type type_;
  llvm::ArrayRef<Text> operands_;
  std::set<std::string>& callees_;
};

}  // namespace

std::string type_name(ir::Type type) {
  if (type.lanes > 1) {
    invariant(type.element == DType::U32 || type.element == DType::U64, "CUDA vectors are unsigned words");
    return format(type.element == DType::U32 ? "uint{0}" : "ulonglong{0}", type.lanes);
  }
  switch (type.element) {
    case DType::Bool: return "bool";
    case DType::I8: return "signed char";
    case DType::I16: return "short";
    case DType::I32: return "int";
    case DType::I64: return "long long";
    case DType::U8: return "unsigned char";
    case DType::U16: return "unsigned short";
    case DType::U32: return "unsigned";
    case DType::U64: return "unsigned long long";
    case DType::F32: return "float";
    case DType::F64: return "double";
    default: fail<InternalError>("internal error: a kernel cannot hold {0}", name_of(type.element));
  }
}

std::string operand(const Text& value, Precedence least) {
  return value.precedence < least ? "(" + value.text + ")" : value.text;
}

Text exactly(Text value, ir::Type type) {
  if (value.type == type) return value;
  if (value.is_literal && is_integer(type.element) && type.bytes() >= 4) {
    const char* suffix = type.element == DType::U32 ? "u" : type.element == DType::U64 ? "ull" : "ll";
    return {value.text + suffix, Precedence::Primary, type};
  }
  return {format("({0}){1}", type_name(type), operand(value, Precedence::Prefix)), Precedence::Prefix, type};
}

Text pointer_to(Text pointer, ir::Type type) {
  if (pointer.type == type) return pointer;
  pointer.text = format("({0}{1}*){2}", pointer.is_constant_pointer ? "const " : "", type_name(type),
                        operand(pointer, Precedence::Prefix));
  pointer.precedence = Precedence::Prefix;
  pointer.type = type;
  return pointer;
}

Text expression_for(const ir::Instruction& instruction, llvm::ArrayRef<Text> operands,
                    std::set<std::string>& callees) {
  return Speller(instruction, operands, callees).spell();
}

}  // namespace tvjit::cuda
