#include "compiler/cuda/emit/parts.h"
#include "compiler/cuda/emit/stores.h"
#include "compiler/support/fail.h"

namespace tvjit::cuda {

using ir::Code;
using ir::Value;

void emit_part(const PartSite& site, const DirectPlan& plan) {
  ir::Builder& builder = site.builder;
  Arena& arena = builder.arena();
  const int rank = plan.pack.size();
  const Expr position = arena.axis(0, Range{0, builder.nest().is_wide ? INT64_MAX / 2 : INT32_MAX});
  const Coordinates coordinates = unflatten(position, plan.counts);
  const auto axes = nodes_under(roots_of(plan.stores), Kind::Axis);
  const Value start = builder.binary(Code::Multiply, site.block, site.threads * plan.steps);
  const Value first =
      ir::named("position", builder.binary(Code::Add, start, builder.builtin(ir::Builtin::Thread)));

  // Each step has axes of its own, so that one emitter sees the loads of all.
  ir::Emitter emit(builder);
  Stores stores;
  for (int step = 0; step < plan.steps; ++step) {
    ir::Emitter locate(builder);
    locate.bind_axis(0, builder.binary(Code::Add, first, int64_t{site.threads} * step));
    Substitution renumber;
    for (const Expr axis : axes) {
      const int number = static_cast<int>(axis->number);
      const char* stem = plan.pack[number] > 1 ? "pack" : "i";
      emit.bind_axis(step * rank + number,
                     ir::named(format("{0}{1}", stem, number), locate(coordinates[number])));
      renumber.set_axis(number, arena.axis(step * rank + number, axis->range));
    }
    llvm::append_range(stores, substitute(plan.stores, renumber));
  }
  PointValues points(builder, std::move(emit));
  store_points(points, stores);
}

}  // namespace tvjit::cuda
