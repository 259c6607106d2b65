// The stages that give code to use elsewhere.
#include "compiler/driver/standalone.h"
#include "compiler/map/source.h"
#include "compiler/support/fail.h"
#include "runtime/stages/subject.h"

namespace tvjit::inspect {

std::string map_source_stage(const Subject& subject, Language language) {
  const Graph& graph = subject.recorded;
  std::string text;
  for (size_t k = 0; k < graph.outputs.size(); ++k) {
    Arena arena;
    SourceOptions options = subject.source;
    if (graph.outputs.size() > 1) options.name += format("_{0}", k);
    if (k > 0) text += language == Language::Python ? "\n\n" : "\n";
    text += print_map(arena, map_of_chain(arena, graph, graph.outputs[k].node), language, options);
  }
  return text;
}

std::string standalone_stage(const Subject& subject) {
  return print_standalone(subject.recorded, subject.annotations, subject.gpu, subject.source, subject.wishes);
}

}  // namespace tvjit::inspect
