// Reads declarations, scopes and operands. Calls are inlined, so a kernel becomes one list of steps.
#include <cstring>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/ADT/StringSwitch.h>
#include <llvm/Support/MathExtras.h>
#include <llvm/Support/SaveAndRestore.h>

#include "machine/memory.h"
#include "ptx/flow.h"
#include "ptx/statement.h"
#include "ptx/tokens.h"
#include "violation.h"

namespace gpu_sim {
namespace {

using llvm::StringRef;

/// The head of a declaration such as `.shared .align 16 .b8 tile[1024]`.
struct Variable {
  StringRef space;
  StringRef name;
  Type type;
  uint32_t alignment = 1;
  uint32_t size = 0;  ///< 0 for an array of unstated length.
};

struct Function {
  std::vector<Variable> results;
  std::vector<Variable> parameters;
  Tokens directives;
  Tokens body;
};

struct Module {
  Program& program;
  llvm::StringMap<Function> functions;
  llvm::StringMap<Variable> shared;
};

Variable parse_variable(Tokens& tokens) {
  Variable variable{.space = tokens.next()};
  while (tokens.peek().starts_with(".")) {
    const StringRef word = tokens.next();
    if (word == ".ptr") {
      while (tokens.peek().starts_with(".") || llvm::isDigit(tokens.peek().front())) tokens.next();
    } else if (word == ".align") {
      variable.alignment = tokens.number();
    } else if (const auto type = Type::parse(word)) {
      variable.type = *type;
    } else {
      violate(CUDA_ERROR_INVALID_PTX, "'{0}' in a declaration is not simulated", word);
    }
  }
  variable.name = tokens.next();
  variable.size = variable.type.bytes();
  variable.alignment = std::max(variable.alignment, variable.size);
  while (tokens.accept("[")) {
    variable.size *= tokens.peek() == "]" ? 0 : tokens.number();
    tokens.expect("]");
  }
  return variable;
}

/// Makes room at the end of a space that has `used` bytes so far.
uint32_t place(const Variable& variable, uint32_t& used) {
  const uint32_t offset = llvm::alignTo(used, variable.alignment);
  used = offset + variable.size;
  return offset;
}

std::optional<Operand> special_register(StringRef name, Tokens& tokens) {
  if (name == "_") return Operand{};
  if (name == "WARP_SZ") return Operand{.kind = Operand::Integer, .bits = kLanes};
  int special = llvm::StringSwitch<int>(name)
                    .Case("%tid", kThread)
                    .Case("%ntid", kBlockSize)
                    .Case("%ctaid", kBlock)
                    .Case("%nctaid", kGridSize)
                    .Case("%laneid", kLane)
                    .Case("%warpid", kWarp)
                    .Case("%lanemask_lt", kLanesBelow)
                    .Case("%dynamic_smem_size", kDynamicSharedSize)
                    .Default(0);
  if (!special) return std::nullopt;
  if (special < kLane) special += tokens.next().back() - 'x';
  return Operand{.slot = slot_of(special)};
}

class KernelParser {
 public:
  KernelParser(Module& module, Kernel& kernel) : module_(module), kernel_(kernel), registers_(kernel) {}

  void parse(const Function& function) {
    parse_directives(function.directives);
    Scope scope;
    for (const Variable& parameter : function.parameters) {
      const uint32_t offset = place(parameter, kernel_.parameter_bytes);
      kernel_.parameters.push_back({offset, parameter.size});
      scope.names[parameter.name] = address(Space::Parameter, offset);
    }
    parse_block(function.body, scope);
    kernel_.steps.push_back({.flow = Flow::Exit});
    kernel_.shared_bytes = llvm::alignTo(kernel_.shared_bytes, dynamic_alignment_);
    link(kernel_, labels_);
  }

 private:
  struct Scope {
    Scope* outer = nullptr;
    llvm::StringMap<Operand> names;
    llvm::StringMap<Type> families;  ///< Such as `%r<9>`, whose members get a slot at first use.
  };

  void parse_directives(Tokens tokens) {
    while (tokens.peek().starts_with(".")) {
      const StringRef directive = tokens.next();
      std::array<uint32_t, 3> sizes{1, 1, 1};
      for (uint32_t& size : sizes) {
        if (llvm::isDigit(tokens.peek().front())) size = tokens.number();
        tokens.accept(",");
      }
      if (directive == ".maxntid" || directive == ".reqntid")
        kernel_.max_threads = sizes[0] * sizes[1] * sizes[2];
      if (directive == ".reqntid") kernel_.required_block = sizes;
    }
  }

  Operand address(Space space, uint64_t value) {
    return {.slot = registers_.constant(value, true), .wide = true, .space = space};
  }

  Operand new_register(Type type) { return {.slot = registers_.add(type.wide()), .wide = type.wide()}; }

  uint32_t new_label() {
    labels_.push_back(0);
    return labels_.size() - 1;
  }

  Operand shared_variable(const Variable& variable) {
    if (!variable.size) {
      dynamic_alignment_ = std::max(dynamic_alignment_, variable.alignment);
      return {.slot = slot_of(kDynamicShared), .wide = true, .space = Space::Shared};
    }
    // A function's variable is one object, however often the function is inlined.
    const auto [entry, fresh] = shared_offsets_.try_emplace(variable.name.data());
    if (fresh) entry->second = place(variable, kernel_.shared_bytes);
    return address(Space::Shared, entry->second);
  }

  Operand look_up(StringRef name, Tokens& tokens, Scope& innermost) {
    for (Scope* scope = &innermost; scope; scope = scope->outer) {
      if (const auto found = scope->names.find(name); found != scope->names.end()) return found->second;
      if (const auto family = scope->families.find(name.rtrim("0123456789")); family != scope->families.end())
        return scope->names[name] = new_register(family->second);
    }
    if (auto special = special_register(name, tokens)) return *special;
    if (const auto found = module_.shared.find(name); found != module_.shared.end())
      return shared_variable(found->second);
    const auto found = module_.program.variables.find(name.str());
    if (found == module_.program.variables.end())
      violate(CUDA_ERROR_INVALID_PTX, "the name '{0}' is undeclared, or not simulated", name);
    return address(Space::Global, found->second);
  }

  std::vector<Operand> parse_operands(Tokens tokens, Scope& scope) {
    std::vector<Operand> operands;
    for (; !tokens.empty(); tokens.accept(",")) operands.push_back(parse_operand(tokens, scope));
    return operands;
  }

  Operand parse_operand(Tokens& tokens, Scope& scope) {
    if (tokens.accept("{"))
      return {.kind = Operand::List, .items = parse_operands(tokens.enclosed("{", "}"), scope)};
    if (tokens.accept("[")) {
      Tokens inside = tokens.enclosed("[", "]");
      return parse_operand(inside, scope);
    }
    if (const StringRef first = tokens.peek(); first == "-" || (!first.empty() && llvm::isDigit(first[0]))) {
      const auto kind = llvm::StringSwitch<Operand::Kind>(first)
                            .StartsWithLower("0f", Operand::Float32)
                            .StartsWithLower("0d", Operand::Float64)
                            .Default(Operand::Integer);
      return {.kind = kind, .bits = tokens.number()};
    }
    const bool negated = tokens.accept("!");
    Operand operand = look_up(tokens.next(), tokens, scope);
    operand.negated = negated;
    if (tokens.accept("+") || tokens.peek() == "-") operand.bits = tokens.number();
    if (tokens.accept("|")) return {.kind = Operand::List, .items = {operand, parse_operand(tokens, scope)}};
    return operand;
  }

  void parse_block(Tokens tokens, Scope& scope) {
    // A branch may come before its label.
    for (Tokens ahead = tokens; !ahead.empty();) {
      const StringRef token = ahead.next();
      if (token == "{") ahead.enclosed("{", "}");
      if (ahead.peek() == ":") scope.names[token] = {.kind = Operand::Label, .bits = new_label()};
    }
    while (!tokens.empty()) {
      if (tokens.accept("{")) {
        Scope inner{.outer = &scope};
        parse_block(tokens.enclosed("{", "}"), inner);
      } else if (tokens.peek(1) == ":") {
        parse_label(tokens, scope);
      } else if (tokens.accept(".pragma") || tokens.peek() == ";") {
        tokens.enclosed("", ";");
      } else if (tokens.peek().starts_with(".")) {
        parse_declaration(tokens.enclosed("", ";"), scope);
      } else {
        parse_instruction(tokens.enclosed("", ";"), scope);
      }
    }
  }

  void parse_label(Tokens& tokens, Scope& scope) {
    const uint64_t label = scope.names[tokens.next()].bits;
    tokens.expect(":");
    labels_[label] = kernel_.steps.size();
    if (!tokens.accept(".branchtargets")) return;
    labels_[label] = kernel_.tables.size();
    auto& table = kernel_.tables.emplace_back();
    for (const Operand& target : parse_operands(tokens.enclosed("", ";"), scope))
      table.push_back(target.bits);
  }

  void parse_declaration(Tokens tokens, Scope& scope) {
    for (Variable variable = parse_variable(tokens);; variable.name = tokens.next()) {
      if (tokens.accept("<")) {
        tokens.enclosed("<", ">");
        scope.families[variable.name] = variable.type;
      } else if (variable.space == ".reg") {
        scope.names[variable.name] = new_register(variable.type);
      } else if (variable.space == ".shared") {
        scope.names[variable.name] = shared_variable(variable);
      } else if (variable.space == ".local" || variable.space == ".param") {
        scope.names[variable.name] = address(Space::Local, place(variable, kernel_.frame_bytes));
        if (variable.space == ".local") kernel_.local_bytes += variable.size;
      } else {
        violate(CUDA_ERROR_INVALID_PTX, "'{0}' within a function is not simulated", variable.space);
      }
      if (tokens.empty()) return;
      tokens.expect(",");
    }
  }

  void parse_instruction(Tokens tokens, Scope& scope) {
    const char* start = tokens.peek().begin();  // In the whole text, which ends in a null.
    Step step{.text = StringRef(start, std::strcspn(start, ";"))};
    if (tokens.accept("@")) {
      const Operand guard = parse_operand(tokens, scope);
      step.guard = guard.slot;
      step.guard_negated = guard.negated;
    }
    Statement statement(kernel_, registers_, step);
    statement.name = tokens.next();
    while (tokens.peek().starts_with(".")) {
      const StringRef word = tokens.next();
      if (const auto type = Type::parse(word))
        statement.types.push_back(*type);
      else
        statement.modifiers.push_back(word.drop_front());
    }
    if (statement.name == "call") return inline_call(tokens, scope, step);
    llvm::append_range(statement.operands, parse_operands(tokens, scope));
    if (statement.name == "ret" && return_label_) {
      statement.name = "bra";
      statement.operands.push_back({.kind = Operand::Label, .bits = *return_label_});
    }
    statement.decode();
  }

  void inline_call(Tokens tokens, Scope& scope, Step step) {
    const auto list = [&] {
      auto operands = parse_operands(tokens.accept("(") ? tokens.enclosed("(", ")") : Tokens(), scope);
      tokens.accept(",");
      return operands;
    };
    const std::vector<Operand> results = list();
    const StringRef name = tokens.next();
    tokens.accept(",");
    const auto found = module_.functions.find(name);
    if (found == module_.functions.end() || llvm::is_contained(callers_, name))
      violate(CUDA_ERROR_INVALID_PTX, "the call of '{0}' is external, indirect or recursive: not simulated",
              name);

    const Function& function = found->second;
    Scope callee;
    for (const auto& [formal, actual] : llvm::zip(function.results, results))
      callee.names[formal.name] = actual;
    for (const auto& [formal, actual] : llvm::zip(function.parameters, list()))
      callee.names[formal.name] = actual;
    const uint32_t end = new_label();
    if (step.guard) {
      step.guard_negated = !step.guard_negated;
      step.flow = Flow::Branch;
      step.target = end;
      kernel_.steps.push_back(step);
    }
    const llvm::SaveAndRestore<std::optional<uint32_t>> returning(return_label_, end);
    callers_.push_back(name);
    parse_block(function.body, callee);
    callers_.pop_back();
    labels_[end] = kernel_.steps.size();
  }

  Module& module_;
  Kernel& kernel_;
  Registers registers_;
  std::vector<uint32_t> labels_;
  std::map<const char*, uint32_t> shared_offsets_;
  uint32_t dynamic_alignment_ = 1;
  std::vector<StringRef> callers_;
  std::optional<uint32_t> return_label_;
};

std::vector<Variable> parse_parameters(Tokens& tokens) {
  std::vector<Variable> parameters;
  if (!tokens.accept("(")) return parameters;
  for (; !tokens.accept(")"); tokens.accept(",")) parameters.push_back(parse_variable(tokens));
  return parameters;
}

void parse_function(Tokens& tokens, Module& module) {
  const bool is_entry = tokens.next() == ".entry";
  Function function{.results = parse_parameters(tokens)};
  const StringRef name = tokens.next();
  function.parameters = parse_parameters(tokens);
  function.directives = tokens;
  while (!tokens.accept("{"))
    if (tokens.next() == ";") return;
  function.body = tokens.enclosed("{", "}");
  module.functions[name] = function;
  if (is_entry) module.program.kernels[name.str()].name = name;
}

void parse_global(Tokens tokens, Program& program) {
  const Variable variable = parse_variable(tokens);
  const uint64_t address = program.variables[variable.name.str()] = program.memory.reserve(variable.size);
  std::byte* data = program.memory.add(Allocation::Kind::Variable, address, variable.size).data();
  for (uint32_t offset = 0; !tokens.empty() && offset < variable.size;) {
    if (tokens.accept("=") || tokens.accept("{") || tokens.accept("}") || tokens.accept(",")) continue;
    const uint64_t bits = tokens.number();
    std::memcpy(data + offset, &bits, variable.type.bytes());
    offset += variable.type.bytes();
  }
}

}  // namespace

void parse(Program& program) {
  const std::vector<StringRef> all = tokenize(program.text);
  Module module{program};
  for (Tokens tokens(all); !tokens.empty();) {
    const StringRef word = tokens.peek();
    if (word == ".entry" || word == ".func") {
      parse_function(tokens, module);
    } else if (word == ".global" || word == ".const") {
      parse_global(tokens.enclosed("", ";"), program);
    } else if (word == ".shared") {
      const Variable variable = parse_variable(tokens);
      module.shared[variable.name] = variable;
    } else if (tokens.accept("{")) {
      tokens.enclosed("{", "}");  // A section of debugging information.
    } else if (StringRef target = tokens.next(); target.consume_front("sm_")) {
      target.consumeInteger(10, program.architecture);
    }
  }
  for (auto& [name, kernel] : program.kernels) KernelParser(module, kernel).parse(module.functions[name]);
}

}  // namespace gpu_sim
