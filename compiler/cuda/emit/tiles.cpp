// The code that passes tiles through shared memory.
#include <llvm/ADT/SetVector.h>

#include "compiler/cuda/emit/parts.h"
#include "compiler/cuda/emit/stores.h"
#include "compiler/cuda/emit/sweep.h"
#include "compiler/cuda/intrinsics.h"
#include "compiler/support/fail.h"

namespace tvjit::cuda {
namespace {

using ir::Code;
using ir::Value;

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
                 PointValues points(builder, std::move(emit), shared);
                 store_points(points, sweep.stores);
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
  emit_sweep(builder, emit, shared, fill, [&](PointValues& points, const Steps& steps) {
    const Stores stores = joined(steps.unrolled());
    const auto clip = [](PointValues& inner, const Stores& step) {
      start_copies(inner, step, /*clips=*/true);
    };
    builder.when(
        may_straddle(points, stores), [&] { steps.roll(builder, points, clip); },
        [&] { start_copies(points, stores, /*clips=*/false); });
  });
}

/// Starts the loads that need no stage, of as many steps as there are registers for.
void load_early(const Nest& nest, PointValues& points, llvm::ArrayRef<Stores> steps) {
  llvm::SmallSetVector<Expr, 32> early;
  int64_t bytes = 0;
  for (const Stores& step : steps) {
    const size_t before = early.size();
    for (const Expr load : unstaged_loads(nest, step))
      if (early.insert(load)) bytes += size_of(load->type);
    if (bytes > kRegistersForLoads * kWordBytes)
      return points.load_all(early.getArrayRef().take_front(before));
  }
  points.load_all(early.getArrayRef());
}

/// Takes as many steps at a time as there are registers for their loads.
void run_in_batches(const Nest& nest, PointValues& points, llvm::ArrayRef<Stores> steps) {
  int64_t registers = 0;
  for (const Request& request : requests_of(nest, steps[0]))
    if (!request.is_store) registers += ceil_div(request.width, kWordBytes);
  const size_t batch = std::max<int64_t>(kRegistersForLoads / std::max<int64_t>(registers, 1), 1);
  for (size_t first = 0; first < steps.size(); first += batch)
    store_points(points, joined(steps.drop_front(first).take_front(batch)));
}

void emit_drain(ir::Builder& builder, const ir::Emitter& emit, Value shared, const Sweep& drain) {
  if (drain.condition || product_over(drain.steps()) * drain.threads > kLongestDrain)
    return emit_rolled(builder, emit, shared, drain);
  emit_sweep(builder, emit, shared, drain, [](PointValues& points, const Steps& all) {
    const std::vector<Stores> unrolled = all.unrolled();
    for (llvm::ArrayRef steps(unrolled); !steps.empty();) {
      const auto alike =
          steps.take_front(kRegistersForLoads * kWordBytes / kVectorBytes)
              .take_while([&](const Stores& step) { return step[0].condition == steps[0][0].condition; });
      copy_points(points, joined(alike));
      steps = steps.drop_front(alike.size());
    }
  });
}

}  // namespace

ir::Emitter start_fills(const PartSite& site, const TilePlan& plan) {
  ir::Builder& builder = site.builder;
  const int rank = plan.sizes.size();
  ir::Emitter locate(builder), emit(builder);
  locate.bind_axis(0, site.block);
  const Coordinates tiles = unflatten(builder.arena().axis(0, INT32_MAX), plan.tiles);
  for (int axis = 0; axis < rank; ++axis) {
    if (constant_of(plan.tiles[axis]) == 1) continue;
    emit.bind_axis(rank + axis,
                   ir::named(format(plan.sizes[axis] > 1 ? "tile{0}" : "i{0}", axis), locate(tiles[axis])));
  }
  for (const Sweep& fill : plan.fills) emit_fill(builder, emit, site.shared, fill);
  return emit;
}

void await_fills(const PartSite& site, const TilePlan& plan) {
  if (plan.fills.empty()) return;
  site.builder.effect(kFinishCopies);
  site.builder.effect("__syncthreads");
}

void emit_drains(const PartSite& site, const TilePlan& plan, ir::Emitter& emit) {
  ir::Builder& builder = site.builder;
  if (!plan.drains.empty()) builder.effect("__syncthreads");
  for (const Sweep& drain : plan.drains)
    builder.when(drain.condition ? emit(drain.condition) : builder.constant({}, 1),
                 [&] { emit_drain(builder, emit, site.shared, drain); });
}

void emit_part(const PartSite& site, const TilePlan& plan) {
  ir::Builder& builder = site.builder;
  ir::Emitter emit = start_fills(site, plan);
  // Where no thread sits out the sweep, its own loads can be in flight together with the fills.
  const bool loads_directly =
      llvm::any_of(nodes_under(roots_of(plan.compute.stores), Kind::Load),
                   [&](Expr load) { return !is_shared(builder.nest(), load->number); });
  const bool overlaps =
      !plan.fills.empty() && loads_directly && product_over(plan.compute.lanes) == plan.compute.threads;
  if (!overlaps) await_fills(site, plan);
  emit_sweep(builder, emit, site.shared, plan.compute, [&](PointValues& points, const Steps& all) {
    const std::vector<Stores> steps = all.unrolled();
    if (overlaps) {
      load_early(builder.nest(), points, steps);
      await_fills(site, plan);
    }
    run_in_batches(builder.nest(), points, steps);
  });
  emit_drains(site, plan, emit);
}

}  // namespace tvjit::cuda
