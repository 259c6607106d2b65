#pragma once

#include <string_view>

#include "runtime/frontends/tv/value.h"

/// Python's operators, on numbers, lists and tensors.
namespace tvjit::program {

Value unary(std::string_view symbol, const Value& operand);
Value binary(std::string_view symbol, const Value& left, const Value& right);
Value subscript(const Value& object, const Value& key);

}  // namespace tvjit::program
