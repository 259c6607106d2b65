#include "runtime/stages/debug.h"

#include "runtime/process/debug.h"
#include "runtime/stages/subject.h"
#include "tvjit/inspect.h"

namespace tvjit {
namespace {

text::Annotations annotations_of(llvm::ArrayRef<uint64_t> scalars) {
  text::Annotations annotations;
  annotations.scalars = scalars;
  annotations.keeps_layouts = true;
  return annotations;
}

bool applies(std::string_view stage, Execution execution) {
  return execution == Execution::Host ? stage != "cuda" && stage != "ptx" : stage != "llvm" && stage != "asm";
}

}  // namespace

std::string to_tv(const Graph& graph, llvm::ArrayRef<uint64_t> scalars) {
  return text::Listing(graph, annotations_of(scalars)).program();
}

void debug_stages(const Graph& graph, llvm::ArrayRef<uint64_t> scalars, Execution execution) {
  for (const Stage& stage : stages()) {
    if (!debugging(stage.name) || !applies(stage.name, execution)) continue;
    debug_print(stage.name,
                print_stage(inspect::Subject(graph, graph, annotations_of(scalars), {}), stage.name));
  }
}

}  // namespace tvjit
