#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SmallVectorExtras.h>

#include "compiler/support/fail.h"
#include "runtime/device/toolchain.h"
#include "runtime/frontends/tv/value.h"
#include "runtime/lazy/extract.h"
#include "runtime/process/guest.h"
#include "runtime/process/system.h"
#include "runtime/stages/subject.h"
#include "tvjit/inspect.h"

namespace tvjit {
namespace {

using inspect::Subject;

std::string values_text(const ValueRange& range) {
  const auto wide = [](const Scalar& end) { return end.as<Wide>(); };
  return format("[{0}, {1}]", program::to_string(wide(range.least)),
                program::to_string(wide(range.most) + 1));
}

}  // namespace

std::string dump(const std::vector<Tensor>& outputs, std::string_view stage, const DumpOptions& options) {
  if (outputs.empty()) fail("dump: give at least one tensor");
  const auto marked = llvm::map_to_vector(options.labels, [](const Label& label) { return label.tensor; });
  ExtractedGraph recorded = extract_graph(outputs, Views::AsRecorded, marked);
  const ExtractedGraph evaluated = extract_graph(outputs, Views::AsEvaluated);

  text::Annotations annotations;
  annotations.scalars = recorded.scalars;
  annotations.constants = std::move(recorded.constants);
  for (auto [label, node] : llvm::zip_equal(options.labels, recorded.marked)) {
    if (node < 0) continue;
    annotations.names.try_emplace(node, label.name);
    if (label.values) annotations.values.try_emplace(node, values_text(*label.values));
  }
  std::string text;
  run_on_large_stack([&] {
    const Compiling compiling;
    text = print_stage(Subject(recorded.graph, evaluated.graph, annotations, cuda_target(options.arch),
                               options.source, parse_schedules(options.schedule)),
                       stage);
  });
  return text;
}

}  // namespace tvjit
