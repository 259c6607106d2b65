// The schedule that passes tiles through shared memory.
#include <llvm/ADT/SetVector.h>

#include "compiler/cuda/intrinsics.h"
#include "compiler/cuda/pack.h"
#include "compiler/cuda/points.h"
#include "compiler/cuda/tile_plan.h"
#include "compiler/cuda/tile_size.h"
#include "compiler/support/fail.h"

namespace tvjit::cuda {
namespace {

using ir::Code;
using ir::Value;

/// Leaves axis numbers for tiles and lanes.
constexpr int kHighestRank = 56;
/// What a thread may hold of loads that it has yet to use.
constexpr int64_t kRegistersForLoads = 16;
/// The most accesses of a drain that is unrolled: the vectors of the largest tile, with a third of the lanes
/// idle.
constexpr int64_t kLongestDrain = 18 * kThreads;

/// The packs to try, in order. Vectors for the stores save a pass through shared memory, as do vectors for
/// the loads; and whole words save instructions.
std::vector<Dims> packs_to_try(const Box& box, const Effort& effort) {
  const std::vector<Stream> streams = main_streams(box);
  const int64_t limit = std::max<int64_t>(most_points(box, effort) / kThreads, 1);
  const auto widened = [&](Dims pack, bool is_store, int bytes) {
    for (const Stream& stream : streams)
      if (stream.is_store == is_store) pack = aligned_pack(pack, stream, box.extents, bytes, limit);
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

/// Runs a sweep as a loop, for what seldom happens or would be long to unroll.
void emit_rolled(ir::Builder& builder, const ir::Emitter& outer, Value shared, const Sweep& sweep) {
  const int64_t count = product_over(sweep.counts);
  const Coordinates coordinates = unflatten(builder.arena().axis(0, count), sweep.counts);
  builder.loop(builder.builtin(ir::Builtin::Thread), builder.index(count), builder.index(sweep.threads),
               [&](Value slot) {
                 ir::Emitter locate(builder), emit = outer;
                 locate.bind_axis(0, ir::named("slot", slot));
                 for (int axis = 0; axis < sweep.counts.size(); ++axis)
                   if (sweep.counts[axis] > 1) emit.bind_axis(axis, locate(coordinates[axis]));
                 PointEmitter(builder, std::move(emit), shared).run(sweep.stores);
               });
}

Stores joined(llvm::ArrayRef<Stores> steps) {
  Stores stores;
  for (const Stores& step : steps) llvm::append_range(stores, step);
  return stores;
}

/// The few threads that come near a misaligned end of a buffer copy in a loop, which spares the others its
/// tests.
void emit_fill(ir::Builder& builder, const ir::Emitter& emit, Value shared, const Sweep& fill) {
  emit_sweep(builder, emit, shared, fill, [&](PointEmitter& points, const Steps& steps) {
    const Stores stores = joined(steps.unrolled());
    const auto clip = [](PointEmitter& inner, const Stores& step) {
      inner.start_copies(step, /*clips=*/true);
    };
    builder.when(
        points.may_straddle(stores), [&] { steps.roll(builder, points, clip); },
        [&] { points.start_copies(stores, /*clips=*/false); });
  });
}

/// Starts the loads that need no stage, of as many steps as there are registers for.
void load_early(const Nest& nest, PointEmitter& points, llvm::ArrayRef<Stores> steps) {
  const auto is_staged = [&](Expr load) { return is_shared(nest, load->number); };
  llvm::SmallSetVector<Expr, 32> early;
  int64_t bytes = 0;
  for (const Stores& step : steps) {
    const size_t before = early.size();
    for (const Expr load : nodes_under(roots_of(step), Kind::Load))
      if (llvm::none_of(nodes_under(load, Kind::Load), is_staged) && early.insert(load))
        bytes += size_of(load->type);
    if (bytes > kRegistersForLoads * kWordBytes)
      return points.load_all(early.getArrayRef().take_front(before));
  }
  points.load_all(early.getArrayRef());
}

/// Takes as many steps at a time as there are registers for their loads.
void run_in_batches(const Nest& nest, PointEmitter& points, llvm::ArrayRef<Stores> steps) {
  int64_t registers = 0;
  for (const Request& request : requests_of(nest, steps[0]))
    if (!request.is_store) registers += ceil_div(request.width, kWordBytes);
  const size_t batch = std::max<int64_t>(kRegistersForLoads / std::max<int64_t>(registers, 1), 1);
  for (size_t first = 0; first < steps.size(); first += batch)
    points.run(joined(steps.drop_front(first).take_front(batch)));
}

void emit_drain(ir::Builder& builder, const ir::Emitter& emit, Value shared, const Sweep& drain) {
  if (drain.condition || product_over(drain.steps()) * drain.threads > kLongestDrain)
    return emit_rolled(builder, emit, shared, drain);
  emit_sweep(builder, emit, shared, drain, [](PointEmitter& points, const Steps& all) {
    const std::vector<Stores> unrolled = all.unrolled();
    for (llvm::ArrayRef steps(unrolled); !steps.empty();) {
      const auto alike =
          steps.take_front(kRegistersForLoads * kWordBytes / kVectorBytes)
              .take_while([&](const Stores& step) { return step[0].condition == steps[0][0].condition; });
      points.copy(joined(alike));
      steps = steps.drop_front(alike.size());
    }
  });
}

void emit_tile(ir::Builder& builder, const TilePlan& plan, Value block, Value shared) {
  const int rank = plan.sizes.size();
  ir::Emitter locate(builder), emit(builder);
  locate.bind_axis(0, block);
  const Coordinates tiles = unflatten(builder.arena().axis(0, INT32_MAX), plan.tiles);
  for (int axis = 0; axis < rank; ++axis) {
    if (constant_of(plan.tiles[axis]) == 1) continue;
    emit.bind_axis(rank + axis,
                   ir::named(format(plan.sizes[axis] > 1 ? "tile{0}" : "i{0}", axis), locate(tiles[axis])));
  }
  for (const Sweep& fill : plan.fills) emit_fill(builder, emit, shared, fill);
  const auto await_fills = [&] {
    builder.effect(kFinishCopies);
    builder.effect("__syncthreads");
  };
  // Where no thread sits out the sweep, its own loads can be in flight together with the fills.
  const bool loads_directly =
      llvm::any_of(nodes_under(roots_of(plan.compute.stores), Kind::Load),
                   [&](Expr load) { return !is_shared(builder.nest(), load->number); });
  const bool overlaps =
      !plan.fills.empty() && loads_directly && product_over(plan.compute.lanes) == plan.compute.threads;
  if (!plan.fills.empty() && !overlaps) await_fills();
  emit_sweep(builder, emit, shared, plan.compute, [&](PointEmitter& points, const Steps& all) {
    const std::vector<Stores> steps = all.unrolled();
    if (overlaps) {
      load_early(builder.nest(), points, steps);
      await_fills();
    }
    run_in_batches(builder.nest(), points, steps);
  });
  if (!plan.drains.empty()) builder.effect("__syncthreads");
  for (const Sweep& drain : plan.drains)
    builder.when(drain.condition ? emit(drain.condition) : builder.constant({}, 1),
                 [&] { emit_drain(builder, emit, shared, drain); });
}

std::string describe(const TilePlan& plan) {
  const char* staged = plan.drains.empty() ? "loads" : plan.fills.empty() ? "stores" : "loads and stores";
  const std::string overlap =
      plan.overlap.halo == 0 ? ""
                             : format("\nTiles overlap by {0} along i{1}, so that they store whole sectors.",
                                      plan.overlap.halo, plan.overlap.axis);
  return format(
      "Each block takes a tile of {0}, with {1} staged in {2} bytes of shared memory.\nIts {3} threads move "
      "{4} points at a time.{5}",
      plan.sizes, staged, plan.shared_bytes, Dims(plan.compute.lanes.range(0, plan.sizes.size())), plan.pack,
      overlap);
}

}  // namespace

std::optional<BoxSchedule> schedule_tiles(const Nest& nest, const Box& box, const Effort& effort) {
  // A stage loads its indices again, after other points have stored.
  const bool reads_own_stores =
      llvm::any_of(nodes_under(nodes_under(roots_of(box.stores), Kind::Lookup), Kind::Load),
                   [&](Expr load) { return nest.buffers[load->number].is_written; });
  const bool only_sets =
      llvm::all_of(box.stores, [](const Store& store) { return store.kind == StoreKind::Set; });
  if (box.rank() > kHighestRank || reads_own_stores || !only_sets) return std::nullopt;
  std::optional<TilePlan> best;
  for (const Dims& pack : packs_to_try(box, effort)) {
    std::optional<TilePlan> plan = plan_tile(nest, box, pack, effort);
    if (plan && (!best || plan->cost < best->cost)) best = std::move(plan);
    // With stores straight from registers and no conflicts, there is nothing left to gain.
    if (best && best->is_smooth && best->drains.empty()) break;
  }
  if (!best) return std::nullopt;
  return BoxSchedule{"tiles",
                     describe(*best),
                     volume_of(*nest.arena, Box{best->tiles}),
                     best->shared_bytes,
                     [plan = *best](ir::Builder& builder, Value block, Value shared) {
                       emit_tile(builder, plan, block, shared);
                     },
                     best->staged_bytes,
                     best->work};
}

}  // namespace tvjit::cuda
