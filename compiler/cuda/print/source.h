#pragma once

#include <set>
#include <string>
#include <vector>

#include "compiler/kernel/ir.h"

/// The parts of a kernel's CUDA C++, for putting together in different ways.
namespace tvjit::cuda {

/// The declaration of each argument, in order.
std::vector<std::string> print_parameters(const ir::Kernel& kernel);

struct Statements {
  std::string text;               ///< Whole lines, indented by two spaces or more.
  std::set<std::string> callees;  ///< The functions that they call.
};
Statements print_statements(const ir::Kernel& kernel);

}  // namespace tvjit::cuda
