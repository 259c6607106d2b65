// The methods for a box with folds.
#include "compiler/nest/folds.h"

#include <bit>
#include <numeric>

#include "compiler/cuda/choose/methods.h"
#include "compiler/schedule/guard.h"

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

/// The points between those at which a guard on the axis 1 changes, as at the seam of a concatenation.
int64_t steady_points(const Box& box) {
  int64_t points = 0;
  for (const Expr guard : nodes_under(roots_of(box), Kind::NonNegative)) {
    const std::optional<Expr> step = stride_along(guard[0], 1);
    if (guard->axes == axis_bit(1) && is_affine(guard[0]) && std::abs((*step)->number) == 1)
      points = std::gcd(points, guard[0]->number + ((*step)->number < 0 ? 1 : 0));
  }
  return std::gcd(points, kLongestFold);
}

RowPlan spread_rows(const Box& box, const Effort& effort, int64_t pack, int64_t wanted_steps) {
  const int64_t length = std::max<int64_t>(estimate(box.extents[1]), 1), packs = ceil_div(length, pack);
  RowPlan plan{box, pack};
  // A short row spreads over a warp before any thread takes a second pack. Few rows take all the threads they
  // can.
  const bool is_few = estimate(box.extents[0]) * packs * pack * kWordBytes < effort.block_bytes * kThreads;
  const int64_t steps = pack == 1 || (packs > kWarp && !is_few) ? wanted_steps : 1;
  int64_t team = std::max<int64_t>(ceil_div(packs, steps), pack > 1 && packs > kWarp ? kWarp : 1);
  // Where the lanes agree on each guard, a thread loads and computes only the side that it needs.
  if (const int64_t agreeing = steady_points(box) / pack; agreeing > 1 && agreeing * wanted_steps >= packs)
    team = std::min(team, agreeing);
  plan.team = setting(effort, "team", 1, effort.threads, team);
  plan.steps = ceil_div(packs, plan.team);
  if (plan.team > kWarp) plan.steps = power_of_two_from(plan.steps);
  plan.loops = !constant_of(box.extents[1]) ||
               plan.steps > std::min(kMostRowSteps, std::max(kMostRowPoints / pack, kRowSteps));
  if (plan.loops) {
    // The lanes of a warp keep the results of 32 rounds, and then of 32 such groups.
    static_assert(2 * kWarp * kRowSteps * kWarp * kWarp >= kLongestFold);
    plan.team = std::max<int64_t>(plan.team, 2 * kWarp);
    const bool starves =
        estimate(box.extents[0]) * plan.team < kBusyThreads / 2 && packs > kMostRowSteps * plan.team;
    plan.steps = starves ? kMostRowSteps : kRowSteps;
  }
  return plan;
}

int64_t exchanged_bytes(const RowPlan& plan, const Effort& effort) {
  return plan.team > kWarp ? int64_t{8} * effort.threads : 0;
}

/// Passes the accesses that are no plain vectors through shared memory, if that is smooth. Says whether it
/// is.
bool stage(const Nest& nest, RowPlan& plan, const Effort& effort) {
  if (plan.loops) return false;
  Arena& arena = *nest.arena;
  const int64_t rows = effort.threads / plan.team, length = plan.box.extents[1]->number;
  Box all{plan.box.extents, plan.box.stores};
  for (const Fold& fold : plan.box.folds) all.stores.push_back(discard(fold.value));
  const auto first_step = [&](const Stores& stores) {
    Sweep sweep{{}, {rows, plan.team, 1, 1, 1, 1}, {rows, plan.team, 1, 1, 1, 1}, effort.threads};
    for (int64_t place = 0; place < plan.pack; ++place)
      sweep.stores.append(substitute(
          stores,
          Substitution().set_axis(
              1, arena.axis(1, std::min(plan.team, ceil_div(length, plan.pack))) * plan.pack + place)));
    return sweep;
  };
  std::optional<TilePlan> tile = plan_stages(
      nest, all, {rows, length}, {1, length % plan.pack == 0 ? plan.pack : 1}, effort.threads, first_step);
  if (!tile || !tile->is_smooth || tile->shared_bytes + exchanged_bytes(plan, effort) > kStaticSharedBytes)
    return false;
  const llvm::ArrayRef<Store> staged = tile->compute.stores;
  plan.box.extents[0] = arena.index(rows);
  plan.box.stores = Stores(staged.take_front(plan.box.stores.size()));
  for (auto [fold, store] : llvm::zip(plan.box.folds, staged.drop_front(plan.box.stores.size())))
    fold.value = store.value;
  plan.tile = std::move(tile);
  return true;
}

}  // namespace

Part plan_rows(const Nest& nest, const Box& box, const Effort& effort) {
  const int64_t widest = widest_pack(box);
  RowPlan plan =
      spread_rows(box, effort, setting(effort, "pack", 1, widest, kMostRowPoints / kRowSteps), kRowSteps);
  if (effort.wish.flag("staged").value_or(estimate(volume_of(*nest.arena, box)) >= kLeastStagedPoints)) {
    // In shared memory, a pack need not be aligned. The longer it is, the fewer exchanges its points take.
    const int64_t longest = std::min(kStagedPack, power_of_two_from(estimate(box.extents[1])));
    const int64_t pack = setting(effort, "pack", 1, kStagedPack,
                                 widest * kWordBytes <= kVectorBytes / 2 ? longest : plan.pack);
    for (RowPlan staged : {spread_rows(box, effort, pack, pack > plan.pack ? 1 : kRowSteps), plan}) {
      if (!stage(nest, staged, effort)) continue;
      plan = std::move(staged);
      break;
    }
  }
  const int64_t shared_bytes = exchanged_bytes(plan, effort) + (plan.tile ? plan.tile->shared_bytes : 0);
  return {plan, ceil_div(box.extents[0], effort.threads / plan.team), shared_bytes};
}

Part plan_columns(const Nest& /*nest*/, const Box& box, const Effort& effort) {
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
