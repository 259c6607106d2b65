#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "compiler/support/text.h"
#include "runtime/stages/subject.h"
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
    {{"candidates", "the schedules that are worth a try, the chosen one first"}, inspect::candidates_stage},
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

}  // namespace tvjit
