#pragma once

#include <string>
#include <string_view>

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/StringRef.h>

/// Help for those who paste from NumPy or PyTorch, or mistype. Each text is empty, or starts with "; ".
namespace tvjit::program {

/// Whether `name` is how people write a library or a part of one, such as `np`.
bool is_module(std::string_view name);

/// What to write in place of `name`, which does not exist where it was used.
std::string spelling_advice(std::string_view name, llvm::ArrayRef<llvm::StringRef> variables = {});

}  // namespace tvjit::program
