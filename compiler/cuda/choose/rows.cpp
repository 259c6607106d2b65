// The method for a box with folds.
#include <bit>
#include <numeric>

#include "compiler/cuda/choose/methods.h"

namespace tvjit::cuda {
namespace {

int64_t power_of_two_from(int64_t count) { return static_cast<int64_t>(std::bit_ceil<uint64_t>(count)); }

/// A wished power of two within the bounds, or else `own`.
int64_t setting(const Effort& effort, const char* name, int64_t least, int64_t most, int64_t own) {
  return std::clamp(power_of_two_from(effort.wish.number(name).value_or(own)), least, most);
}

/// A vector of the narrowest type that moves along the rows, if their length keeps each aligned.
int64_t widest_pack(const Box& box) {
  int narrowest = kVectorBytes;
  for (const Expr load : nodes_under(roots_of(box), Kind::Load))
    if (load->depends_on(1)) narrowest = std::min(narrowest, size_of(load->type));
  for (const Store& store : box.stores)
    if (store.offset->depends_on(1)) narrowest = std::min(narrowest, size_of(store.value->type));
  return std::gcd<int64_t>(known_divisor(box.extents[1]), kVectorBytes / narrowest);
}

}  // namespace

Part plan_rows(const Box& box, const Effort& effort) {
  const int64_t length = std::max<int64_t>(estimate(box.extents[1]), 1), widest = widest_pack(box);
  RowPlan plan{box, setting(effort, "pack", 1, widest, kMostRowPoints / kRowSteps)};
  const int64_t packs = ceil_div(length, plan.pack),
                most_steps = std::min(kMostRowSteps, std::max(kMostRowPoints / plan.pack, kRowSteps));
  // A short row spreads over a warp before any thread takes a second pack. Few rows take all the threads they
  // can.
  const bool is_few =
      estimate(box.extents[0]) * packs * plan.pack * kWordBytes < effort.block_bytes * kThreads;
  const int64_t steps = plan.pack == 1 || (packs > kWarp && !is_few) ? kRowSteps : 1;
  const int64_t team = std::max<int64_t>(ceil_div(packs, steps), plan.pack > 1 && packs > kWarp ? kWarp : 1);
  plan.team = setting(effort, "team", 1, effort.threads, team);
  plan.steps = ceil_div(packs, plan.team);
  if (plan.team > kWarp) plan.steps = power_of_two_from(plan.steps);
  plan.loops = !constant_of(box.extents[1]) || plan.steps > most_steps;
  if (plan.loops) {
    // The lanes of a warp keep the results of 32 rounds, and then of 32 such groups.
    static_assert(2 * kWarp * kRowSteps * kWarp * kWarp >= kLongestFold);
    plan.steps = kRowSteps;
    plan.team = std::max<int64_t>(plan.team, 2 * kWarp);
  }
  return {plan, ceil_div(box.extents[0], effort.threads / plan.team),
          plan.team > kWarp ? int64_t{8} * effort.threads : 0};
}

}  // namespace tvjit::cuda
