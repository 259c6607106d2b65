#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSet.h>

#include "compiler/cuda/print/expression.h"
#include "compiler/cuda/print/source.h"
#include "compiler/support/fail.h"

namespace tvjit::cuda {
namespace {

using ir::Code;
using ir::Value;

/// A longer expression gets a line of its own, even if it is used once.
constexpr size_t kLongestInlined = 56;

/// Memory holds a predicate as a byte.
ir::Type stored_type(DType type) { return {ir::carrier_of(type)}; }

class StatementPrinter {
 public:
  explicit StatementPrinter(const ir::Kernel& kernel) : kernel_(kernel) {
    for (const ir::Argument& argument : kernel.arguments) names_.insert(argument.name);
    count_uses(kernel.body);
  }

  Statements print() && {
    print_block(kernel_.body);
    return std::move(result_);
  }

 private:
  void count_uses(const ir::Block& block) {
    for (Value value : block) {
      for (Value used : value->operands) ++uses_[used];
      count_uses(value->body);
      count_uses(value->otherwise);
    }
  }

  template <class... Values>
  void line(const char* pattern, const Values&... values) {
    result_.text += std::string(2 * depth_, ' ') + format(pattern, values...) + "\n";
  }

  void print_block(const ir::Block& block) {
    ++depth_;
    for (Value value : block) print_instruction(value);
    --depth_;
  }

  /// Gives `value` an identifier that nothing else has.
  std::string declare(Value value, const char* fallback) {
    const std::string stem = value->name.empty() ? fallback : value->name;
    const char* pattern = llvm::isDigit(stem.back()) ? "{0}_{1}" : "{0}{1}";
    std::string name = value->name.empty() ? stem + "0" : stem;
    while (!names_.insert(name).second) name = format(pattern, stem, ++suffixes_[stem]);
    texts_[value] = {name, Precedence::Primary, value->type};
    return name;
  }

  void define(Value value, const Text& text, const char* fallback) {
    const std::string name = declare(value, fallback);
    if (!text.is_pointer) return line("const {0} {1} = {2};", type_name(value->type), name, text.text);
    line("{0}{1}* {2} = {3};", text.is_constant_pointer ? "const " : "", type_name(text.type), name,
         text.text);
    texts_[value].is_pointer = true;
    texts_[value].is_constant_pointer = text.is_constant_pointer;
  }

  Text text_of(Value value) {
    if (value->code == Code::Constant) return expression_for(*value, {}, result_.callees);
    if (value->code != Code::Argument) return texts_.at(value);
    const ir::Argument& argument = kernel_.arguments[value->immediate];
    if (argument.kind != ir::Argument::Kind::Buffer) return {argument.name, Precedence::Primary, value->type};
    return {argument.name, Precedence::Primary, stored_type(argument.type), false,
            true,          !argument.is_written};
  }

  Text text_of(Value value, int position) { return text_of(value->operands[position]); }
  std::string typed(Value value, int position) {
    const Text text = text_of(value, position);
    return text.is_literal ? text.text : exactly(text, value->operands[position]->type).text;
  }

  Text expression(Value value) {
    llvm::SmallVector<Text, 4> operands;
    for (Value used : value->operands) operands.push_back(text_of(used));
    return expression_for(*value, operands, result_.callees);
  }

  void print_instruction(Value value) {
    switch (value->code) {
      case Code::Constant:
      case Code::Argument: return;
      case Code::Array: return print_array(value);
      case Code::Variable:
        return line("{0} {1} = {2};", type_name(value->type), declare(value, "state"),
                    text_of(value, 0).text);
      case Code::Read: return define(value, text_of(value, 0), "t");
      case Code::Write: return line("{0} = {1};", text_of(value, 0).text, text_of(value, 1).text);
      case Code::Load: return print_load(value);
      case Code::Store: return print_store(value);
      case Code::Effect:
        return uses_.lookup(value) > 0 ? define(value, expression(value), "t")
                                       : line("{0};", expression(value).text);
      case Code::Fault: return print_fault(value);
      case Code::If: return print_if(value);
      case Code::For: return print_for(value);
      case Code::Repeat: return print_nested("for (;;)", value->body);
      case Code::Break: return line("break;");
      default: return print_pure(value);
    }
  }

  void print_pure(Value value) {
    const Text text = expression(value);
    const bool is_trivial = value->code == Code::Extract || value->code == Code::Builtin ||
                            (text.precedence == Precedence::Primary && names_.contains(text.text));
    const bool is_inlined = uses_.lookup(value) <= 1 && text.text.size() <= kLongestInlined;
    if (value->name.empty() && (is_trivial || is_inlined))
      texts_[value] = text;
    else
      define(value, text, text.is_pointer ? "at" : value->type.element == DType::Bool ? "ok" : "t");
  }

  void print_array(Value value) {
    line("__shared__ __align__(16) {0} {1}[{2}];", type_name(value->type), declare(value, "tile"),
         value->immediate);
    texts_[value].is_pointer = true;
  }

  void print_load(Value value) {
    Text text = expression(value);
    if (value->operands.size() > 2)
      text.text = format("{0} ? {1} : {2}", operand(text_of(value, 2), Precedence::Logical), text.text,
                         value->type.lanes > 1 ? type_name(value->type) + "{}" : "0");
    define(value, text, "v");
  }

  void print_store(Value value) {
    const std::string guard = value->operands.size() > 3 ? format("if ({0}) ", text_of(value, 3).text) : "";
    line("{0}{1} = {2};", guard, expression(value).text, text_of(value, 2).text);
  }

  void print_fault(Value value) {
    result_.callees.insert("report_bad_index");
    const std::string report = format("report_bad_index({0}, {1}, {2}, {3});", text_of(value, 0).text,
                                      value->immediate, typed(value, 2), typed(value, 3));
    if (value->operands.size() == 4) return line("if ({0}) {1}", text_of(value, 1).text, report);
    line("if ({0}) {{", text_of(value, 1).text);
    line("  {0}", report);
    line("  *{0} = 1;", pointer_to(text_of(value, 4), {DType::U32}).text);
    line("}");
  }

  void print_nested(const std::string& head, const ir::Block& body, const ir::Block& otherwise = {}) {
    line("{0} {{", head);
    print_block(body);
    if (!otherwise.empty()) {
      line("} else {{");
      print_block(otherwise);
    }
    line("}");
  }

  void print_if(Value value) {
    print_nested(format("if ({0})", text_of(value, 0).text), value->body, value->otherwise);
  }

  void print_for(Value value) {
    // The schedule has unrolled all that is worth the time to compile.
    line("#pragma unroll 1");
    const std::string name = declare(value, "k");
    const Text last = exactly(text_of(value, 1), value->type);
    print_nested(format("for ({0} {1} = {2}; {1} < {3}; {1} += {4})", type_name(value->type), name,
                        text_of(value, 0).text, operand(last, Precedence::Additive), typed(value, 2)),
                 value->body);
  }

  const ir::Kernel& kernel_;
  llvm::DenseMap<Value, int> uses_;
  llvm::DenseMap<Value, Text> texts_;
  llvm::StringSet<> names_;
  llvm::StringMap<int> suffixes_;
  int depth_ = 0;
  Statements result_;
};

std::string print_parameter(const ir::Argument& argument) {
  if (argument.kind == ir::Argument::Kind::Fault) return "void* " + argument.name;
  const std::string type = type_name(stored_type(argument.type));
  if (argument.kind != ir::Argument::Kind::Buffer) return type + " " + argument.name;
  return format("{0}{1}* __restrict__ {2}", argument.is_written ? "" : "const ", type, argument.name);
}

}  // namespace

std::vector<std::string> print_parameters(const ir::Kernel& kernel) {
  std::vector<std::string> parameters;
  parameters.reserve(kernel.arguments.size());
  for (const ir::Argument& argument : kernel.arguments) parameters.push_back(print_parameter(argument));
  return parameters;
}

Statements print_statements(const ir::Kernel& kernel) { return StatementPrinter(kernel).print(); }

}  // namespace tvjit::cuda
