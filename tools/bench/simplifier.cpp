// Times the simplifier on `.tv` programs from standard input, with a blank line between them.
#include <chrono>

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Error.h>
#include <llvm/Support/MemoryBuffer.h>

#include "compiler/fuse/plan.h"
#include "compiler/support/fail.h"
#include "runtime/lazy/extract.h"
#include "tvjit/program.h"

namespace tvjit {
namespace {

/// The least of a few runs, in microseconds.
double time_to_simplify(const Program& program) {
  std::vector<Tensor> inputs;
  for (const Program::Port& input : program.inputs())
    inputs.push_back(Tensor::input(input.dtype, input.shape));
  const Graph graph = extract_graph(program.record(inputs), Views::AsRecorded).graph;
  std::chrono::duration<double, std::micro> least = std::chrono::hours(1);
  for (int run = 0; run < 3; ++run) {
    const auto start = std::chrono::steady_clock::now();
    summarize(graph, graph.outputs[0].node);
    least = std::min<decltype(least)>(least, std::chrono::steady_clock::now() - start);
  }
  return least.count();
}

}  // namespace
}  // namespace tvjit

int main() {
  const auto text = llvm::cantFail(llvm::errorOrToExpected(llvm::MemoryBuffer::getSTDIN()));
  std::vector<std::pair<double, llvm::StringRef>> times;
  for (llvm::StringRef program : llvm::split(text->getBuffer(), "\n\n"))
    if (program.contains("output("))
      times.emplace_back(tvjit::time_to_simplify(tvjit::Program::parse(program.str())), program);
  if (times.empty()) return 1;
  llvm::sort(times);
  llvm::outs() << tvjit::format(
      "{0} programs: median {1:f1} us, 99th percentile {2:f1} us, most {3:f1} us, for\n{4}\n", times.size(),
      times[times.size() / 2].first, times[times.size() * 99 / 100].first, times.back().first,
      times.back().second);
}
