#pragma once

#include <set>
#include <string>
#include <string_view>

#include <llvm/ADT/ArrayRef.h>

/// The small device functions that generated CUDA calls.
namespace tvjit::cuda {

struct Helper {
  std::string_view name;
  std::string_view definition;
  std::string_view needs;  ///< An earlier one that it calls.
};

/// Those for floats of under 32 bits.
llvm::ArrayRef<Helper> float_helpers();

/// The definitions of those among `callees`.
std::string print_helpers(std::set<std::string> callees);

}  // namespace tvjit::cuda
