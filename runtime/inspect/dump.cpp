#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "compiler/text/source.h"
#include "runtime/guest.h"
#include "runtime/inspect/subject.h"
#include "runtime/program/value.h"
#include "runtime/system.h"
#include "runtime/tensor/recording.h"
#include "runtime/toolchain.h"
#include "tvjit/inspect.h"

namespace tvjit {
namespace {

using inspect::Subject;

struct Printer : Stage {
  std::string (*print)(const Subject&);
};

constexpr Printer kPrinters[] = {
    {{"summary", "the inputs, the outputs and the kernels, in a few lines"}, inspect::summary_stage},
    {{"graph", "the operations as recorded, as a .tv program"},
     [](const Subject& subject) { return subject.listing.program(); }},
    {{"map", "the simplified map after each operation, and why it is not a view"}, inspect::map_stage},
    {{"schedule", "each kernel's loops, and the schedule chosen for the GPU and the host"},
     inspect::schedule_stage},
    {{"cuda", "the CUDA C++ source"}, inspect::cuda_stage},
    {{"ptx", "what NVRTC makes of that"}, inspect::ptx_stage},
    {{"llvm", "the LLVM IR for this machine"}, inspect::llvm_stage},
    {{"asm", "what LLVM makes of that"}, inspect::asm_stage},
    {{"dot", "the graph, for Graphviz"}, inspect::dot_stage},
    {{"picture", "an SVG that shows by colour which element lands where"}, inspect::picture_stage},
    {{"map-c", "each output's index map as a C function"},
     [](const Subject& subject) { return map_source_stage(subject, Language::C); }},
    {{"map-cuda", "the same in CUDA C++"},
     [](const Subject& subject) { return map_source_stage(subject, Language::Cuda); }},
    {{"map-python", "the same in Python, for arrays of indices and for Triton"},
     [](const Subject& subject) { return map_source_stage(subject, Language::Python); }},
    {{"standalone", "one .cu file with the kernels and a C launcher, which needs nothing from tvjit"},
     inspect::standalone_stage},
    {{"json", "the outputs and the CUDA kernels, for scripts"}, inspect::json_stage},
};

std::string values_text(const ValueRange& range) {
  const auto wide = [](const Scalar& end) { return end.as<Wide>(); };
  return format("[{0}, {1}]", program::to_string(wide(range.least)),
                program::to_string(wide(range.most) + 1));
}

}  // namespace

std::string inspect::print_stage(const Subject& subject, std::string_view name) {
  for (const Printer& printer : kPrinters)
    if (printer.name == name) return printer.print(subject);
  fail("there is no stage {0}; the stages are {1}", text::quote(name),
       llvm::join(llvm::map_to_vector(stages(), [](const Stage& stage) { return stage.name; }), ", "));
}

std::span<const Stage> stages() {
  static constexpr auto kStages = [] {
    std::array<Stage, std::size(kPrinters)> list;
    std::ranges::copy(kPrinters, list.begin());
    return list;
  }();
  return kStages;
}

std::string dump(const std::vector<Tensor>& outputs, std::string_view stage, const DumpOptions& options) {
  if (outputs.empty()) fail("dump: give at least one tensor");
  const auto marked = llvm::map_to_vector(options.labels, [](const Label& label) { return label.tensor; });
  Recording recorded = record_graph(outputs, Views::AsRecorded, marked);
  const Recording evaluated = record_graph(outputs, Views::AsEvaluated);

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
    text = print_stage(
        Subject(recorded.graph, evaluated.graph, annotations, cuda_target(options.arch), options.source),
        stage);
  });
  return text;
}

}  // namespace tvjit
