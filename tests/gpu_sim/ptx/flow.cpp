#include "ptx/flow.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SmallVector.h>

namespace gpu_sim {
namespace {

/// In the order of the text that they lead to.
llvm::SmallVector<uint32_t, 2> successors(const Kernel& kernel, uint32_t position) {
  const Step& step = kernel.steps[position];
  llvm::SmallVector<uint32_t, 2> next;
  if (step.flow == Flow::Branch) next.push_back(step.target);
  if (step.flow == Flow::Table) llvm::append_range(next, kernel.tables[step.target]);
  if (step.guard || (next.empty() && step.flow != Flow::Exit)) next.push_back(position + 1);
  const auto destination = [&](uint32_t at) {
    const Step& there = kernel.steps[at];
    return there.flow == Flow::Branch && !there.guard ? there.target : at;
  };
  llvm::sort(next, [&](uint32_t a, uint32_t b) { return destination(a) < destination(b); });
  return next;
}

/// Reverse post-order puts a join after all of its arms, wherever the compiler printed them.
/// Visiting later text first also puts the exit of a loop after its body.
void rank_steps(Kernel& kernel) {
  uint32_t rank = kernel.steps.size();
  std::vector<bool> seen(kernel.steps.size());
  seen[0] = true;
  std::vector<std::pair<uint32_t, llvm::SmallVector<uint32_t, 2>>> stack{{0, successors(kernel, 0)}};
  while (!stack.empty()) {
    auto& [position, unvisited] = stack.back();
    if (unvisited.empty()) {
      kernel.steps[position].rank = --rank;
      stack.pop_back();
    } else if (const uint32_t next = unvisited.pop_back_val(); !seen[next]) {
      seen[next] = true;
      stack.emplace_back(next, successors(kernel, next));
    }
  }
}

}  // namespace

void link(Kernel& kernel, llvm::ArrayRef<uint32_t> positions) {
  for (Step& step : kernel.steps)
    if (step.flow == Flow::Branch || step.flow == Flow::Table) step.target = positions[step.target];
  for (auto& table : kernel.tables)
    for (uint32_t& target : table) target = positions[target];
  rank_steps(kernel);
}

}  // namespace gpu_sim
