#include "compiler/driver/lower.h"

#include <map>

#include "compiler/cuda/plan.h"
#include "compiler/host/plan.h"
#include "compiler/support/fail.h"

namespace tvjit {

using namespace cuda;
using namespace host;

std::vector<Schedule> candidates(const Nest& nest, const Target& any_target) {
  return std::visit(
      [&](const auto& target) {
        const auto best = plan_kernel(nest, target, {});
        std::multimap<double, Schedule> others;
        for (const BoxSchedule& wish : alternatives_to(best)) {
          const auto plan = plan_kernel(nest, target, {{wish}});
          others.emplace(cost_of(nest, plan), plan.schedule);
        }
        std::vector<Schedule> ranked{best.schedule};
        for (const auto& [cost, schedule] : others)
          if (!llvm::is_contained(ranked, schedule)) ranked.push_back(schedule);
        return ranked;
      },
      any_target);
}

Lowered lower(const Nest& nest, const Target& any_target, const Schedule& wish) {
  if (wish.candidate > 0) {
    const std::vector<Schedule> ranked = candidates(nest, any_target);
    if (wish.candidate >= ranked.size())
      fail("schedule: there is no candidate {0}; the last is {1}", wish.candidate, ranked.size() - 1);
    return lower(nest, any_target, ranked[wish.candidate]);
  }
  return std::visit(
      [&](const auto& target) {
        const auto plan = plan_kernel(nest, target, wish);
        expect_kept(wish, plan.schedule, target.kName, rules_of(target));
        return Lowered{plan.schedule, emit_kernel(nest, plan, target)};
      },
      any_target);
}

KernelSource print(const ir::Kernel& kernel, const Target& any_target) {
  return std::visit([&](const auto& target) { return print_kernel(kernel, target); }, any_target);
}

}  // namespace tvjit
