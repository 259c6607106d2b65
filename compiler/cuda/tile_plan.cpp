#include "compiler/cuda/tile_plan.h"

#include <cmath>

#include "compiler/cuda/guard.h"
#include "compiler/cuda/operand.h"
#include "compiler/cuda/pack.h"
#include "compiler/cuda/sampler.h"
#include "compiler/cuda/tile_size.h"

namespace tvjit::cuda {
namespace {

constexpr size_t kSpreadsTried = 24;

/// What a block may declare on every architecture.
constexpr int64_t kStaticSharedBytes = 48 << 10;
/// A multiprocessor issues two integer instructions of a warp in a cycle.
constexpr double kCyclesPerInstruction = 0.5;
constexpr double kCyclesPerSector = 1;
/// Stores that pass through shared memory wait at one more barrier, which settles a close choice.
constexpr double kCostOfDraining = 1.02;
constexpr double kMostOverfetch = 1.15;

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

bool loads_any(llvm::ArrayRef<Store> stores, const Stream& stream) {
  const auto loads = nodes_under(roots_of(stores), Kind::Load);
  return llvm::any_of(stream.members,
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
    choose_stages();
    if (plan_.overlap.halo > 0 && (stages_.empty() || !stages_[0].is_store())) return std::nullopt;
    for (const Stage& stage : stages_) unpadded_ += stage.rows() * stage.vectors();
    if (stages_.empty() || unpadded_ * kVectorBytes > kStaticSharedBytes) return std::nullopt;
    transfer_samples_.resize(stages_.size());
    for (const Stage& stage : stages_)
      for (Sweep& sweep : stage.transfers()) spread_transfer(std::move(sweep));
    const Sweep compute = compute_sweep();
    // Few samples are enough to choose the lanes, but the layouts must suit all warps.
    const Spread spread = choose_spread(compute);
    SweepSampler sampler(nest_, compute, SweepSampler::kThorough);
    const Choice choice = weigh(spread, sampler, INFINITY);
    plan_.cost = (plan_.cost + choice.cost) / static_cast<double>(product_over(plan_.sizes));
    plan_.is_smooth = choice.is_smooth;
    plan_.work += spread.work;
    count_bytes();
    finish(choice);
    if (!plan_.drains.empty()) plan_.cost *= kCostOfDraining;
    return std::move(plan_);
  }

 private:
  struct Choice {
    Dims lanes;
    llvm::SmallVector<Layout, 2> layouts;
    double cost;
    double ideal_cost;  ///< With no conflict and no sector wasted.
    bool is_smooth;
  };

  void choose_stages() {
    Coordinates extents;
    for (const int64_t size : plan_.sizes) extents.push_back(nest_.arena->index(size));
    const std::vector<Operand> operands = operands_of(nest_, tile_.stores, plan_.pack, extents);
    Stores stores = tile_.stores;
    for (const int number : cost_of(operands, plan_.sizes).staged) {
      const Stream& stream = operands[number].stream;
      // An index may have served only to find the rows of an earlier stage.
      if (!stream.is_store && !loads_any(stores, stream)) continue;
      const auto stage =
          Stage::make(nest_, tile_, stream, static_cast<int>(nest_.buffers.size() + stages_.size()));
      if (!stage) continue;
      stores = stage->redirect(stores);
      if (llvm::none_of(stages_, [&](Stage& earlier) { return earlier.absorb(*stage); }))
        stages_.push_back(*stage);
    }
  }

  [[nodiscard]] Stores redirected() const {
    Stores stores = tile_.stores;
    for (const Stage& stage : stages_) stores = stage.redirect(stores);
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
      if (least <= 1.02 * choice.ideal_cost) break;
    }
    return best;
  }

  void count_bytes() {
    int64_t staged = 0, direct = 0, stored = 0;
    for (const Stage& stage : stages_)
      if (!stage.is_store()) staged += stage.rows() * stage.vectors() * kVectorBytes;
    for (const Stream& stream : streams_of(redirected()))
      if (!stream.is_store && !is_shared(nest_, stream.buffer))
        direct += footprint_of(stream, plan_.sizes).cost;
    for (const Store& store : tile_.stores) stored += product_over(plan_.sizes) * size_of(store.value->type);
    if (direct < staged) plan_.staged_bytes = staged;
    plan_.work *= threads_ / static_cast<double>(staged + stored) *
                  static_cast<double>(product_over(plan_.sizes)) / points_;
  }

  /// Makes the sweeps again, now that the stages have their places.
  void finish(const Choice& choice) {
    const Dims* lanes = transfer_lanes_.data();
    for (auto [stage, chosen] : llvm::zip_equal(stages_, choice.layouts)) {
      Layout layout = chosen;
      layout.start = plan_.shared_bytes / kVectorBytes;
      plan_.shared_bytes += layout.length(stage.rows()) * kVectorBytes;
      stage.place(layout);
      for (Sweep& sweep : stage.transfers()) {
        sweep.lanes = *lanes++;
        sweep.threads = threads_;
        (stage.is_store() ? plan_.drains : plan_.fills).push_back(std::move(sweep));
      }
    }
    plan_.compute = compute_sweep();
    plan_.compute.lanes = choice.lanes;
  }

  const Nest& nest_;
  int threads_;
  TilePlan plan_;
  Tile tile_;
  /// The box's, for each tile. A tile has more, where tiles overhang or overlap.
  double points_;
  std::vector<Stage> stages_;
  int64_t unpadded_ = 0;  ///< The vectors of all stages.
  std::vector<Dims> transfer_lanes_;
  std::vector<std::vector<Sample>> transfer_samples_;
};

}  // namespace

std::optional<TilePlan> plan_tile(const Nest& nest, const Box& box, const Dims& pack, const Effort& effort) {
  const Dims sizes = choose_tile(nest, box, pack, effort);
  if (const Overlap overlap = choose_overlap(nest, box, pack, sizes); overlap.halo > 0)
    if (auto plan = Planner(nest, box, sizes, pack, overlap, effort.threads).plan()) return plan;
  return Planner(nest, box, sizes, pack, {}, effort.threads).plan();
}

}  // namespace tvjit::cuda
