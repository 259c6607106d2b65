#pragma once

#include <string_view>

#include "runtime/frontends/tv/value.h"

/// Python's operators, on numbers, lists and tensors.
namespace tvjit::program {

Value unary(std::string_view symbol, const Value& operand);
Value binary(std::string_view symbol, const Value& left, const Value& right);
Value subscript(const Value& object, const Value& key);

/// Gives a tensor even if all the operands are numbers.
Tensor elementwise(Op op, llvm::ArrayRef<Value> operands);

}  // namespace tvjit::program
