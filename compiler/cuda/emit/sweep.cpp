#include "compiler/cuda/emit/sweep.h"

#include "compiler/schedule/guard.h"
#include "compiler/support/fail.h"

namespace tvjit::cuda {

using ir::Code;
using ir::Value;

Steps::Steps(ir::Builder& builder, ir::Emitter& emit, const Sweep& sweep)
    : sweep_(sweep),
      counts_(sweep.steps()),
      lanes_(counts_.size(), builder.arena().index(0)),
      free_axis_(counts_.size()) {
  Arena& arena = builder.arena();
  const Coordinates digits = unflatten(arena.axis(free_axis_, product_over(sweep.lanes)), sweep.lanes);
  emit.bind_axis(free_axis_++, builder.builtin(ir::Builtin::Thread));

  llvm::SmallVector<Overrun> overruns;
  for (int axis = 0; axis < counts_.size(); ++axis) {
    if (const int64_t excess = counts_[axis] * sweep.lanes[axis] - sweep.counts[axis]; excess > 0)
      overruns.push_back({axis, excess, arena.index(sweep.counts[axis])});
    if (sweep.lanes[axis] == 1) continue;
    lanes_[axis] = arena.axis(free_axis_, sweep.lanes[axis]);
    const std::string name = axis + 1 < counts_.size() ? format("lane{0}", axis) : "slot";
    const Value lane = emit(digits[axis]);
    emit.bind_axis(free_axis_++, lane->code == Code::Builtin ? lane : ir::named(name, lane));
  }
  stores_ = guarded(sweep.stores, overruns);
}

Stores Steps::at(Expr step) const {
  const Coordinates coordinates = unflatten(step, counts_);
  Substitution at_step;
  for (int axis = 0; axis < counts_.size(); ++axis)
    if (sweep_.counts[axis] > 1)
      at_step.set_axis(axis, lanes_[axis] + coordinates[axis] * sweep_.lanes[axis]);
  return substitute(stores_, at_step);
}

std::vector<Stores> Steps::unrolled() const {
  std::vector<Stores> steps;
  steps.reserve(count());
  for (int64_t step = 0; step < count(); ++step) steps.push_back(at(lanes_[0]->arena->index(step)));
  return steps;
}

void Steps::roll(ir::Builder& builder, const PointValues& points,
                 llvm::function_ref<void(PointValues&, const Stores&)> body) const {
  builder.loop(builder.index(0), builder.index(count()), builder.index(1), [&](Value step) {
    PointValues inner = points;
    inner.emitter().bind_axis(free_axis_, ir::named("step", step));
    body(inner, at(builder.arena().axis(free_axis_, count())));
  });
}

void emit_sweep(ir::Builder& builder, ir::Emitter emit, Value shared, const Sweep& sweep,
                llvm::function_ref<void(PointValues&, const Steps&)> body) {
  const int64_t active = product_over(sweep.lanes);
  const Value is_active = active == sweep.threads
                              ? builder.constant({}, 1)
                              : builder.binary(Code::Less, builder.builtin(ir::Builtin::Thread), active);
  builder.when(is_active, [&] {
    const Steps steps(builder, emit, sweep);
    PointValues points(builder, std::move(emit), shared);
    body(points, steps);
  });
}

}  // namespace tvjit::cuda
