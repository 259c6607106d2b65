#include <llvm/ADT/STLExtras.h>

#include "compiler/support/fail.h"
#include "runtime/stages/subject.h"

namespace tvjit::inspect {
namespace {

std::string_view colour_of(Primitive primitive) {
  if (primitive <= Primitive::Arange) return "#e8e8e8";
  if (primitive <= Primitive::Copy) return "#d6e8fb";
  if (primitive <= Primitive::Concat) return "#d8f0d5";
  return primitive <= Primitive::Put ? "#fdeec4" : "#f9dbd8";
}

std::string box(const std::string& id, std::string_view title, std::string_view detail,
                std::string_view colour) {
  return format(
      "  {0} [fillcolor=\"{1}\", label=<{2}<br/><font point-size=\"9\" color=\"#555555\">{3}</font>>];\n", id,
      colour, escape_markup(title), escape_markup(detail));
}

}  // namespace

std::string dot_stage(const Subject& subject) {
  const Graph& graph = subject.recorded;
  std::string text =
      "digraph tvjit {\n"
      "  node [shape=box, style=\"rounded,filled\", color=\"#888888\", fontname=\"monospace\", "
      "fontsize=11];\n"
      "  edge [color=\"#666666\", arrowsize=0.7];\n";
  for (const int node : subject.listing.order()) {
    text += box(format("n{0}", node), subject.statement(node), text::type_text(graph[node]),
                colour_of(graph[node].primitive));
    for (const int input : graph[node].inputs)
      if (!subject.listing[input].name.empty()) text += format("  n{0} -> n{1};\n", input, node);
  }
  for (auto [position, output] : llvm::enumerate(graph.outputs)) {
    const std::string_view kind = kMapKinds[static_cast<int>(subject.map_of(output.node).kind)];
    text += box(format("out{0}", position), format("output {0}: {1}", position, kind),
                abridge(map_text(subject, output.node), 100), "white");
    text += format("  n{0} -> out{1};\n", output.node, position);
  }
  return text + "}\n";
}

}  // namespace tvjit::inspect
