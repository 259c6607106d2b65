#include "runtime/inspect/print.h"

#include "compiler/text/listing.h"
#include "runtime/debug.h"

namespace tvjit {

std::string to_tv(const Graph& graph, llvm::ArrayRef<uint64_t> scalars) {
  return text::Listing(graph, {.scalars = scalars, .keeps_layouts = true}).program();
}

void debug_stages(const Graph& graph, llvm::ArrayRef<uint64_t> scalars, Execution /*execution*/) {
  if (debugging("graph")) debug_print("graph", to_tv(graph, scalars));
}

}  // namespace tvjit
