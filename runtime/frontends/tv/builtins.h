#pragma once

#include <optional>
#include <string_view>

#include <llvm/ADT/STLExtras.h>

#include "runtime/frontends/tv/call.h"

/// The methods, attributes and functions of the language, apart from `input` and `output`.
namespace tvjit::program {

struct Method {
  std::string_view name;
  std::string_view signature;
  Tensor (*call)(const Tensor& x, const Arguments& a);
};

struct Attribute {
  std::string_view name;
  Value (*get)(const Tensor& x);
};

/// Elementwise functions are not among these: they are the rows of `kOps`.
struct Builtin {
  std::string_view name;
  std::string_view signature;
  Tensor (*call)(const Arguments& a);
};

llvm::ArrayRef<Method> methods();
llvm::ArrayRef<Attribute> attributes();
llvm::ArrayRef<Builtin> builtins();

std::string_view signature_of(const OpInfo& op);

/// A type, `True`, `False`, `inf` or `nan`.
std::optional<Value> predefined(std::string_view name);

/// The row of `table` with this name, or null.
template <class Table>
auto* find_row(const Table& table, std::string_view name) {
  const auto found = llvm::find_if(table, [&](const auto& row) { return row.name == name; });
  return found == table.end() ? nullptr : &*found;
}

}  // namespace tvjit::program
