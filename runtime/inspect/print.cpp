#include "runtime/inspect/print.h"

#include "compiler/text/listing.h"
#include "runtime/debug.h"

namespace tvjit {

std::string to_tv(const Graph& graph, llvm::ArrayRef<uint64_t> scalars) {
  text::Annotations annotations;
  annotations.scalars = scalars;
  annotations.keeps_layouts = true;
  return text::Listing(graph, annotations).program();
}

void debug_stages(const Graph& graph, llvm::ArrayRef<uint64_t> scalars, Execution /*execution*/) {
  if (debugging("graph")) debug_print("graph", to_tv(graph, scalars));
}

}  // namespace tvjit
