#include <llvm/ADT/StringExtras.h>

#include "compiler/cuda/plan.h"
#include "compiler/cuda/print/helpers.h"
#include "compiler/cuda/print/source.h"
#include "compiler/index/index.h"
#include "compiler/support/fail.h"

namespace tvjit::cuda {
namespace {

std::string comment(llvm::StringRef text) {
  std::string result;
  for (const llvm::StringRef line : llvm::split(text.rtrim(), '\n'))
    result += line.empty() ? "//\n" : "// " + line.str() + "\n";
  return result;
}

}  // namespace

KernelSource print_kernel(const ir::Kernel& kernel, const CudaTarget& /*target*/) {
  const Statements statements = print_statements(kernel);
  std::string text = print_helpers(statements.callees);
  text += comment(kernel.map) + "//\n" + comment(kernel.description);
  text += format("extern \"C\" __global__ void __launch_bounds__({0}) {1}(\n    {2}) {{\n",
                 kernel.threads->number, kernel.name, llvm::join(print_parameters(kernel), ",\n    "));
  return {kernel.name, text + statements.text + "}\n"};
}

}  // namespace tvjit::cuda
