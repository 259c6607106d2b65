// The method that passes tiles through shared memory.
#include <cmath>

#include "compiler/cuda/choose/pack.h"
#include "compiler/cuda/choose/sampler.h"
#include "compiler/cuda/choose/spread.h"
#include "compiler/cuda/choose/staged_rows.h"
#include "compiler/cuda/choose/tile_cost.h"
#include "compiler/cuda/choose/tile_size.h"
#include "compiler/schedule/guard.h"

namespace tvjit::cuda {
namespace {

/// Leaves axis numbers for tiles and lanes.
constexpr int kHighestRank = 56;

Coordinates count_tiles(const Box& box, const Dims& sizes, const Overlap& overlap) {
  Coordinates tiles;
  for (int axis = 0; axis < box.rank(); ++axis) {
    const Expr extent = box.extents[axis];
    tiles.push_back(
        axis == overlap.axis
            ? maximum(ceil_div(extent - overlap.halo, sizes[axis] - overlap.halo), extent->arena->index(1))
            : ceil_div(extent, sizes[axis]));
  }
  return tiles;
}

Tile tile_of(const Box& box, const TilePlan& plan) {
  Tile tile{.sizes = plan.sizes, .overlap = plan.overlap};
  llvm::SmallVector<Overrun> overruns;
  Substitution split;
  for (int axis = 0; axis < box.rank(); ++axis) {
    const Expr extent = box.extents[axis];
    Arena& arena = *extent->arena;
    const Expr number = arena.axis(box.rank() + axis, plan.tiles[axis]->range.high);
    const int64_t size = plan.sizes[axis], halo = axis == plan.overlap.axis ? plan.overlap.halo : 0;
    if (halo > 0 || known_divisor(extent) % size != 0) overruns.push_back({axis, size, extent});
    split.set_axis(axis, number * (size - halo) + arena.axis(axis, size));
    if (halo == 0) continue;
    tile.before = number;
    tile.after = plan.tiles[axis] - number - 1;
  }
  tile.stores = substitute(guarded(box.stores, overruns), split);
  for (const Overrun& overrun : overruns) tile.edges.push_back(split(overrun.condition()));
  return tile;
}

double ratio_of(Expr a, Expr b) {
  return static_cast<double>(estimate(a)) / static_cast<double>(std::max<int64_t>(estimate(b), 1));
}

bool loads_any(llvm::ArrayRef<Store> stores, const Group& group) {
  const auto loads = nodes_under(roots_of(stores), Kind::Load);
  return llvm::any_of(group.members,
                      [&](const Store& member) { return llvm::is_contained(loads, member.value); });
}

class Planner {
 public:
  Planner(const Nest& nest, const Box& box, const Dims& sizes, const Dims& pack, const Overlap& overlap,
          int threads)
      : nest_(nest),
        threads_(threads),
        plan_{sizes, pack, overlap, count_tiles(box, sizes, overlap)},
        tile_(tile_of(box, plan_)),
        points_(ratio_of(volume_of(*nest.arena, box), volume_of(*nest.arena, Box{plan_.tiles}))) {}

  std::optional<TilePlan> plan() && {
    if (!choose_stages()) return std::nullopt;
    const Sweep compute = compute_sweep();
    // Few samples are enough to choose the lanes, but the layouts must suit all warps.
    const Spread spread = choose_spread(compute);
    SweepSampler sampler(nest_, compute, SweepSampler::kThorough);
    const Choice choice = weigh(spread, sampler, INFINITY);
    plan_.cost = (plan_.cost + choice.cost) / static_cast<double>(product_over(plan_.sizes));
    plan_.is_smooth = choice.is_smooth;
    plan_.work += spread.work;
    count_bytes();
    place_stages(choice);
    plan_.compute = compute_sweep();
    plan_.compute.lanes = choice.lanes;
    if (!plan_.drains.empty()) plan_.cost *= kCostOfDraining;
    return std::move(plan_);
  }

  std::optional<TilePlan> plan_stages(llvm::function_ref<Sweep(const Stores&)> sample) && {
    if (!choose_stages(/*stages_broadcasts=*/true)) return std::nullopt;
    const Sweep compute = sample(redirected());
    SweepSampler sampler(nest_, compute, SweepSampler::kThorough);
    const Choice choice = weigh({compute.lanes}, sampler, INFINITY);
    plan_.is_smooth = choice.is_smooth;
    place_stages(choice);
    plan_.compute = {redirected()};
    return std::move(plan_);
  }

 private:
  struct Choice {
    Dims lanes;
    llvm::SmallVector<RowLayout, 2> layouts;
    double cost;
    double ideal_cost;  ///< With no conflict and no sector wasted.
    bool is_smooth;
  };

  /// Says whether there are any, and they fit.
  bool choose_stages(bool stages_broadcasts = false) {
    Coordinates extents;
    for (const int64_t size : plan_.sizes) extents.push_back(nest_.arena->index(size));
    std::vector<Flow> flows = flows_of(nest_, tile_.stores, plan_.pack, extents);
    for (Flow& flow : flows)
      if (stages_broadcasts && plan_.sizes[0] > 1 && !flow.group.offset->depends_on(0))
        flow.moves_in_vectors = false;
    Stores stores = tile_.stores;
    for (const int number : cost_of(flows, plan_.sizes).staged) {
      const Group& group = flows[number].group;
      // An index may have served only to find the rows of an earlier stage.
      if (!group.is_store && !loads_any(stores, group)) continue;
      const auto stage =
          StagedRows::make(nest_, tile_, group, static_cast<int>(nest_.buffers.size() + stages_.size()));
      if (!stage) continue;
      stores = stage->redirect(stores);
      if (llvm::none_of(stages_, [&](StagedRows& earlier) { return earlier.absorb(*stage); }))
        stages_.push_back(*stage);
    }
    if (plan_.overlap.halo > 0 && (stages_.empty() || !stages_[0].is_store())) return false;
    for (const StagedRows& stage : stages_) unpadded_ += stage.rows() * stage.vectors();
    if (stages_.empty() || unpadded_ * kVectorBytes > kStaticSharedBytes) return false;
    transfer_samples_.resize(stages_.size());
    for (const StagedRows& stage : stages_)
      for (Sweep& sweep : stage.transfers()) spread_transfer(std::move(sweep));
    return true;
  }

  [[nodiscard]] Stores redirected() const {
    Stores stores = tile_.stores;
    for (const StagedRows& stage : stages_) stores = stage.redirect(stores);
    return stores;
  }

  [[nodiscard]] Sweep compute_sweep() const {
    Dims counts = Dims::filled(tile_.slot_axis() + 1, 1);
    Coordinates packs;
    for (int axis = 0; axis < tile_.rank(); ++axis)
      packs.push_back(nest_.arena->index(counts[axis] = plan_.sizes[axis] / plan_.pack[axis]));
    const Stores stores = stores_of_pack(redirected(), plan_.pack, packs);
    for (int axis = 0; axis < tile_.rank(); ++axis)
      if (llvm::none_of(roots_of(stores), [&](Expr root) { return root->depends_on(axis); }))
        counts[axis] = 1;
    return {stores, counts, {}, threads_};
  }

  [[nodiscard]] double cycles_to_issue(const Spread& spread) const {
    return spread.work * threads_ / kWarp * kCyclesPerInstruction;
  }

  void spread_transfer(Sweep sweep) {
    sweep.threads = threads_;
    const Spread spread = spreads_of(nest_, sweep, std::min<int64_t>(sweep.counts.back(), kWarp), 1)[0];
    transfer_lanes_.push_back(spread.lanes);
    if (sweep.condition) return;
    plan_.work += spread.work;
    const double sectors =
        SweepSampler(nest_, sweep, SweepSampler::kQuick).sample(spread.lanes, transfer_samples_).sectors;
    plan_.cost += cycles_to_issue(spread) + sectors * kCyclesPerSector;
  }

  /// Gives up once the cost reaches `bound`.
  Choice weigh(const Spread& spread, SweepSampler& sampler, double bound) const {
    std::vector<std::vector<Sample>> samples(stages_.size());
    const auto [sectors, bytes] = sampler.sample(spread.lanes, samples);
    const double issuing = cycles_to_issue(spread);
    Choice choice{spread.lanes,
                  {},
                  issuing + sectors * kCyclesPerSector,
                  issuing + bytes / kSectorBytes * kCyclesPerSector,
                  sectors * kSectorBytes <= kMostOverfetch * bytes};
    const int64_t room = std::min(unpadded_ * 3 / 2, kStaticSharedBytes / kVectorBytes);
    for (size_t k = 0; k < stages_.size() && choice.cost < bound; ++k) {
      llvm::append_range(samples[k], transfer_samples_[k]);
      const int64_t rows = stages_[k].rows(), vectors = stages_[k].vectors();
      const LayoutChoice layout = choose_layout(samples[k], rows, vectors, rows * vectors * room / unpadded_);
      choice.layouts.push_back(layout.layout);
      choice.cost += layout.cost;
      choice.is_smooth &= layout.worst_conflict <= kHarmlessConflict;
    }
    return choice;
  }

  [[nodiscard]] Spread choose_spread(const Sweep& sweep) const {
    SweepSampler sampler(nest_, sweep, SweepSampler::kQuick);
    Spread best;
    double least = INFINITY;
    for (const Spread& spread : spreads_of(nest_, sweep, 1, kSpreadsTried)) {
      const Choice choice = weigh(spread, sampler, least);
      if (choice.cost < least) std::tie(best, least) = std::pair(spread, choice.cost);
      // The later spreads take more work, and so cannot save much.
      if (least <= kNearIdeal * choice.ideal_cost) break;
    }
    return best;
  }

  void count_bytes() {
    int64_t staged = 0, direct = 0, stored = 0;
    for (const StagedRows& stage : stages_)
      if (!stage.is_store()) staged += stage.rows() * stage.vectors() * kVectorBytes;
    for (const Group& group : groups_of(redirected(), kMemory))
      if (!group.is_store && !is_shared(nest_, group.buffer)) direct += footprint_of(group, plan_.sizes).cost;
    for (const Store& store : tile_.stores) stored += product_over(plan_.sizes) * size_of(store.value->type);
    if (direct < staged) plan_.staged_bytes = staged;
    plan_.work *= threads_ / static_cast<double>(staged + stored) *
                  static_cast<double>(product_over(plan_.sizes)) / points_;
  }

  /// Makes the sweeps again, now that the stages have their places.
  void place_stages(const Choice& choice) {
    const Dims* lanes = transfer_lanes_.data();
    for (auto [stage, chosen] : llvm::zip_equal(stages_, choice.layouts)) {
      RowLayout layout = chosen;
      layout.start = plan_.shared_bytes / kVectorBytes;
      plan_.shared_bytes += layout.length(stage.rows()) * kVectorBytes;
      stage.place(layout);
      for (Sweep& sweep : stage.transfers()) {
        sweep.lanes = *lanes++;
        sweep.threads = threads_;
        (stage.is_store() ? plan_.drains : plan_.fills).push_back(std::move(sweep));
      }
    }
  }

  const Nest& nest_;
  int threads_;
  TilePlan plan_;
  Tile tile_;
  /// The box's, for each tile. A tile has more, where tiles overhang or overlap.
  double points_;
  std::vector<StagedRows> stages_;
  int64_t unpadded_ = 0;  ///< The vectors of all stages.
  std::vector<Dims> transfer_lanes_;
  std::vector<std::vector<Sample>> transfer_samples_;
};

/// The packs to try, in order. Vectors for the stores save a pass through shared memory, as do vectors for
/// the loads; and whole words save instructions.
std::vector<Dims> packs_to_try(const Box& box, const Effort& effort) {
  const std::vector<Group> groups = main_groups(box);
  const int64_t limit = std::max<int64_t>(most_points(box, effort) / kThreads, 1);
  const auto widened = [&](Dims pack, bool is_store, int bytes) {
    for (const Group& group : groups)
      if (group.is_store == is_store) pack = aligned_pack(pack, group, box.extents, bytes, limit);
    return pack;
  };
  const Dims point = Dims::filled(box.rank(), 1);
  const Dims for_stores = widened(widened(point, true, kVectorBytes), false, kWordBytes);
  const Dims for_loads = widened(widened(point, false, kVectorBytes), true, kWordBytes);
  std::vector<Dims> packs;
  for (const Dims& pack : {widened(for_stores, false, kVectorBytes), for_stores, for_loads,
                           widened(widened(point, true, kWordBytes), false, kWordBytes), point})
    if (!llvm::is_contained(packs, pack)) packs.push_back(pack);
  return packs;
}

std::optional<TilePlan> plan_tile(const Nest& nest, const Box& box, const Dims& pack, const Effort& effort) {
  const Dims sizes = choose_tile(nest, box, pack, effort);
  if (const Overlap overlap = choose_overlap(nest, box, pack, sizes, effort.wish); overlap.halo > 0)
    if (auto plan = Planner(nest, box, sizes, pack, overlap, effort.threads).plan()) return plan;
  return Planner(nest, box, sizes, pack, {}, effort.threads).plan();
}

}  // namespace

std::optional<TilePlan> plan_stages(const Nest& nest, const Box& box, const Dims& sizes, const Dims& pack,
                                    int threads, llvm::function_ref<Sweep(const Stores&)> sample) {
  return Planner(nest, box, sizes, pack, {}, threads).plan_stages(sample);
}

std::optional<Part> plan_tiles(const Nest& nest, const Box& box, const Effort& effort) {
  // A stage loads its indices again, after other points have stored.
  const bool reads_own_stores =
      llvm::any_of(nodes_under(nodes_under(roots_of(box.stores), Kind::Lookup), Kind::Load),
                   [&](Expr load) { return nest.buffers[load->number].is_written; });
  const bool only_sets =
      llvm::all_of(box.stores, [](const Store& store) { return store.kind == StoreKind::Set; });
  if (box.rank() > kHighestRank || reads_own_stores || !only_sets) return std::nullopt;

  const std::optional<Dims> wished = wished_pack(box, effort.wish);
  const std::vector<Dims> packs = wished ? std::vector{*wished} : packs_to_try(box, effort);
  std::optional<TilePlan> best;
  for (const Dims& pack : packs) {
    // A pack that the wished tile cannot take would win with a tile of its own.
    if (!wished && pack != packs.back() && !effort.wish.word("tile").empty() &&
        !wished_tile(box, pack, effort.wish))
      continue;
    std::optional<TilePlan> plan = plan_tile(nest, box, pack, effort);
    if (plan && (!best || plan->cost < best->cost)) best = std::move(plan);
    // With stores straight from registers and no conflicts, there is nothing left to gain.
    if (best && best->is_smooth && best->drains.empty()) break;
  }
  if (!best) return std::nullopt;
  best->packs = packs;
  return Part{*best, volume_of(*nest.arena, Box{best->tiles}), best->shared_bytes};
}

}  // namespace tvjit::cuda
