#pragma once

#include <set>
#include <string>

#include <llvm/ADT/ArrayRef.h>

#include "compiler/kernel/ir.h"

/// Spells single instructions as CUDA C++ expressions.
namespace tvjit::cuda {

/// How tightly an expression binds, loosest first.
enum class Precedence : uint8_t { Choice, Logical, Comparison, Bitwise, Additive, Product, Prefix, Primary };

/// An expression in print.
struct Text {
  std::string text;
  Precedence precedence = Precedence::Primary;
  /// Its type in C++. Signed overflow is undefined there, so integers that wrap are worked out unsigned, and
  /// regain the type of their instruction only where that matters.
  ir::Type type;
  bool is_literal = false;  ///< Digits alone, which may take a suffix.
  bool is_pointer = false;
  bool is_constant_pointer = false;
};

std::string type_name(ir::Type type);
/// `value` in parentheses, if it binds more loosely than `least`.
std::string operand(const Text& value, Precedence least);
/// `value` cast to `type`, unless it has that type.
Text exactly(Text value, ir::Type type);
/// A pointer to elements of `type`.
Text pointer_to(Text pointer, ir::Type type);

/// The expression for a pure instruction, an Effect, or the place that a Load or Store accesses.
/// The names of the functions that it calls are added to `callees`.
Text expression_for(const ir::Instruction& instruction, llvm::ArrayRef<Text> operands,
                    std::set<std::string>& callees);

}  // namespace tvjit::cuda
