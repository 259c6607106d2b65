#pragma once

#include <span>
#include <vector>

#include "runtime/frontends/tv/parser.h"
#include "tvjit/program.h"

namespace tvjit::program {

/// What one run through a program has recorded.
struct Trace {
  std::vector<Label> inputs;
  std::vector<Label> outputs;
  std::vector<Label> assigned;  ///< Each tensor that was given a name.
};

/// Runs the statements. `inputs` are those that the program declares, or none, for tensors with no data.
Trace interpret(const text::Source& source, llvm::ArrayRef<text::Syntax> syntax,
                std::span<const Tensor> inputs);

}  // namespace tvjit::program
