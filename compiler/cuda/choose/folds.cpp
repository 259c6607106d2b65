// The methods for a box with folds.
#include "compiler/nest/folds.h"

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

/// A vector of the narrowest type that moves along the last axis, if its extent keeps each aligned.
int64_t widest_pack(const Box& box) {
  const int last = box.rank() - 1;
  int narrowest = kVectorBytes;
  for (const Expr load : nodes_under(roots_of(box), Kind::Load))
    if (load->depends_on(last)) narrowest = std::min(narrowest, size_of(load->type));
  for (const Store& store : box.stores)
    if (store.offset->depends_on(1)) narrowest = std::min(narrowest, size_of(store.value->type));
  return std::gcd<int64_t>(known_divisor(box.extents[last]), kVectorBytes / narrowest);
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

Part plan_columns(const Box& box, const Effort& effort) {
  const int64_t length = std::max<int64_t>(estimate(box.extents[1]), 1);
  const int64_t results = estimate(box.extents[0]) * estimate(box.extents[2]);
  int64_t widest = kWordBytes, stacked = 0, loaded = 0;
  for (const Fold& fold : box.folds) widest = std::max<int64_t>(widest, size_of(fold.value->type));
  for (const Expr load : nodes_under(roots_of(box), Kind::Load))
    if (load->depends_on(1) && load->depends_on(2)) loaded += size_of(load->type);
  const std::vector<Phase> phases = phases_of(box);
  for (const int fold : phases[0].folds)
    stacked += std::max(size_of(box.folds[fold].value->type), kWordBytes);

  ColumnPlan plan{box};
  const int64_t most_pack = std::min(widest_pack(box), kMostPackBytes / widest);
  plan.pack = setting(effort, "pack", 1, most_pack, std::bit_floor<uint64_t>(2 * kMostPackBytes / stacked));
  plan.steps = setting(effort, "steps", 1, kMostColumnSteps,
                       std::min({kColumnBytesInFlight / std::max<int64_t>(plan.pack * loaded, 1),
                                 kMostColumnPoints / plan.pack, length}));
  // More members fill the chip, and keep the points in registers for later phases. But each must have a
  // round, and those of neighbouring teams should load whole lines, or else sectors.
  const int64_t rounds = ceil_div(length, plan.steps);
  const int64_t wanted = kBusyThreads * plan.pack / results;
  const int64_t side_by_side =
      results / plan.pack >= kLeastTeams * kFewBlocks || rounds * kLeastTeams <= kThreads ? kLeastTeams : 2;
  const int64_t team = phases.size() > 1 ? rounds : std::max(wanted, rounds / kMostColumnRounds);
  plan.team =
      setting(effort, "team", 1, effort.threads, std::min({team, rounds, effort.threads / side_by_side}));
  const int64_t teams = effort.threads / plan.team;
  return {plan, ceil_div(box.extents[0] * quotient(box.extents[2], plan.pack), teams),
          plan.team > 1 ? effort.threads * plan.pack * widest : 0};
}

}  // namespace tvjit::cuda
