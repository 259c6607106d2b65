#include "compiler/host/print/writer.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/MathExtras.h>

namespace tvjit::llvm_ir {
namespace {

int bits_of(DType element) { return element == DType::Bool ? 1 : 8 * size_of(element); }

}  // namespace

std::string spell(std::string_view element, int lanes) {
  if (lanes == 1) return std::string(element);
  return "<" + std::to_string(lanes) + " x " + std::string(element) + ">";
}

std::string spell(ir::Type type) {
  if (type.element == DType::F16) return spell("half", type.lanes);
  if (is_float(type.element)) return spell(type.element == DType::F32 ? "float" : "double", type.lanes);
  return spell("i" + std::to_string(bits_of(type.element)), type.lanes);
}

std::string suffix_of(ir::Type type) {
  return (type.lanes == 1 ? "" : "v" + std::to_string(type.lanes)) + (is_float(type.element) ? "f" : "i") +
         std::to_string(bits_of(type.element));
}

Typed constant(ir::Type type, int64_t bits) {
  if (type.lanes > 1) return {type, "splat (" + constant({type.element}, bits).typed() + ")"};
  if (type.element == DType::Bool) return {type, (bits & 1) != 0 ? "true" : "false"};
  if (!is_float(type.element)) return {type, std::to_string(llvm::SignExtend64(bits, bits_of(type.element)))};
  // A cast keeps every bit of a NaN, which a literal of the type `float` cannot.
  const Typed integer = constant({ir::unsigned_type(size_of(type.element))}, bits);
  return {type, "bitcast (" + integer.typed() + " to " + spell(type) + ")"};
}

std::string Writer::fresh(std::string_view hint) {
  return "%" + std::string(hint) + std::to_string(names_++);
}

void Writer::line(std::string_view text) { body_.append("  ").append(text).append("\n"); }

std::string Writer::define(std::string_view text) {
  std::string name = fresh();
  line(name + " = " + std::string(text));
  return name;
}

Typed Writer::binary(std::string_view opcode, const Typed& a, const Typed& b) {
  return define(a.type, std::string(opcode) + " " + a.typed() + ", " + b.text);
}

Typed Writer::compare(std::string_view opcode, const Typed& a, const Typed& b) {
  return {a.type.with(DType::Bool), binary(opcode, a, b).text};
}

Typed Writer::cast(std::string_view opcode, const Typed& a, ir::Type to) {
  if (spell(a.type) == spell(to)) return {to, a.text};
  return define(to, std::string(opcode) + " " + a.typed() + " to " + spell(to));
}

Typed Writer::shuffle(const Typed& a, const Typed& b, llvm::ArrayRef<int> lanes) {
  const ir::Type type{a.type.element, static_cast<int>(lanes.size())};
  if (a.type.lanes == 1) {
    const Typed pair = insert(insert({{a.type.element, 2}, "poison"}, a, 0), b, 1);
    return shuffle(pair, pair, lanes);
  }
  if (type.lanes == 1) return extract(lanes[0] < a.type.lanes ? a : b, std::max(lanes[0], 0) % a.type.lanes);
  std::string mask;
  for (const int lane : lanes)
    mask += (mask.empty() ? "i32 " : ", i32 ") + (lane < 0 ? "poison" : std::to_string(lane));
  return define(type, "shufflevector " + a.typed() + ", " + b.typed() + ", " + spell(type.with(DType::I32)) +
                          " <" + mask + ">");
}

Typed Writer::resize(const Typed& a, int lanes) {
  if (a.type.lanes == lanes) return a;
  llvm::SmallVector<int> picks;
  for (int k = 0; k < lanes; ++k) picks.push_back(k < a.type.lanes ? k : -1);
  return shuffle(a, a, picks);
}

Typed Writer::extract(const Typed& a, int lane) {
  if (a.type.lanes == 1) return a;
  return define({a.type.element}, "extractelement " + a.typed() + ", i64 " + std::to_string(lane));
}

Typed Writer::insert(const Typed& vector, const Typed& scalar, int lane) {
  if (vector.type.lanes == 1) return scalar;
  return define(vector.type,
                "insertelement " + vector.typed() + ", " + scalar.typed() + ", i64 " + std::to_string(lane));
}

Typed Writer::splat(const Typed& scalar, int lanes) {
  if (scalar.type.lanes == lanes) return scalar;
  const ir::Type type{scalar.type.element, lanes};
  const Typed first = insert({type, "poison"}, scalar, 0);
  return define(type, "shufflevector " + first.typed() + ", " + spell(type) + " poison, " +
                          spell(type.with(DType::I32)) + " zeroinitializer");
}

Typed Writer::call(ir::Type result, std::string_view callee, llvm::ArrayRef<Typed> arguments) {
  const std::string head = spell(result) + " @" + std::string(callee) + "(";
  declare(head + llvm::join(llvm::map_range(arguments, [](const Typed& a) { return spell(a.type); }), ", ") +
          ") nounwind willreturn memory(none)");
  return define(result,
                "call " + head +
                    llvm::join(llvm::map_range(arguments, [](const Typed& a) { return a.typed(); }), ", ") +
                    ")");
}

void Writer::start_block(std::string label) {
  body_ += label.substr(1) + ":\n";
  block_ = std::move(label);
}

void Writer::branch(const Typed& condition, const std::string& yes, const std::string& no) {
  line("br " + condition.typed() + ", label " + yes + ", label " + no);
}

}  // namespace tvjit::llvm_ir
