// The code of a box with folds and no columns.
#include "compiler/cuda/emit/stores.h"
#include "compiler/cuda/emit/team.h"
#include "compiler/index/value.h"
#include "compiler/schedule/guard.h"
#include "compiler/support/fail.h"

namespace tvjit::cuda {
namespace {

using ir::Code;
using ir::Value;

/// A point lies at `((span * steps + step) * lanes + lane) * pack + place` in its row, where a *span* is what
/// one warp takes in one round. So each level of the pair tree is within a thread, a warp or a block.
class RowEmitter {
 public:
  RowEmitter(const PartSite& site, const RowPlan& plan)
      : site_(site),
        b_(site.builder),
        plan_(plan),
        team_(site, plan.team, 1, plan.tile ? plan.tile->shared_bytes : 0),
        lanes_(team_.lanes()),
        warps_(team_.warps()),
        round_(plan.team * plan.steps * plan.pack),
        rounds_(ceil_div(plan.box.extents[1], round_)),
        thread_(b_.builtin(ir::Builtin::Thread)) {
    const int64_t rows = site.threads / plan.team;
    if (known_divisor(plan.box.extents[0]) % rows != 0) overruns_.push_back({0, rows, plan.box.extents[0]});
    member_ = b_.binary(Code::And, thread_, plan.team - 1);
    lane_ = ir::named("lane", b_.binary(Code::And, thread_, lanes_ - 1));
    warp_ = b_.binary(Code::ShiftRight, member_, llvm::Log2_64(lanes_));
    row_ = ir::named("row", b_.binary(Code::Add, b_.binary(Code::Multiply, site.block, plan.tile ? 0 : rows),
                                      b_.binary(Code::ShiftRight, thread_, llvm::Log2_64(plan.team))));
  }

  void emit() {
    ir::Emitter of_block = plan_.tile ? start_fills(site_, *plan_.tile) : ir::Emitter(b_);
    PointValues points(b_, of_block, site_.shared);
    points.emitter().bind_axis(0, row_);
    points.emitter().bind_axis(kLaneAxis, lane_);
    points.emitter().bind_axis(kMemberAxis, member_);
    if (!plan_.loops) points.emitter().bind_axis(1, warp_);
    const std::vector<Phase> phases = phases_of(plan_.box);
    if (plan_.tile) {
      points.load_all(unstaged_loads(b_.nest(), stores_of_round(phases[0].stores)));
      await_fills(site_, *plan_.tile);
    }
    for (const Phase& phase : phases) run_phase(points, phase);

    Stores once = guarded(stores_of_row(plan_.box), overruns_);
    for (Store& store : once)
      store.condition = both(store.condition, non_negative(-b_.arena().axis(kMemberAxis, plan_.team)));
    store_points(points, once);
    if (plan_.tile) emit_drains(site_, *plan_.tile, of_block);
  }

 private:
  using Values = llvm::SmallVector<Value>;
  /// The axis 1 counts spans, and a tile has the axes up to these.
  static constexpr int kLaneAxis = 6, kMemberAxis = 7;

  /// The stores of each point that a thread takes in a round, in order.
  [[nodiscard]] Stores stores_of_round(llvm::ArrayRef<Store> stores) const {
    Arena& arena = b_.arena();
    const Expr length = plan_.box.extents[1];
    auto overruns = overruns_;
    if (known_divisor(length) % round_ != 0) overruns.push_back({1, round_, length});
    const Stores within = guarded(stores, overruns);
    const Expr span = arena.axis(1, rounds_->range.high * warps_), lane = arena.axis(kLaneAxis, lanes_);
    Stores all;
    for (int64_t point = 0; point < plan_.steps * plan_.pack; ++point) {
      Substitution at_point;
      at_point.set_axis(
          1, ((span * plan_.steps + point / plan_.pack) * lanes_ + lane) * plan_.pack + point % plan_.pack);
      llvm::append_range(all, substitute(within, at_point));
    }
    return all;
  }

  void run_phase(PointValues& points, const Phase& phase) {
    const Stores stores = stores_of_round(phase.stores);
    llvm::SmallVector<ir::Combiner> combiners;
    for (const int number : phase.folds)
      combiners.push_back({b_, plan_.box.folds[number].op, plan_.box.folds[number].value->type});
    const auto run_round = [&](PointValues& own) {
      Values totals;
      if (combiners.empty()) store_points(own, stores);
      own.load_all(roots_of(stores));
      for (const auto [place, combiner] : llvm::enumerate(combiners))
        totals.push_back(fold_span(own, combiner, stores, place, combiners.size()));
      return totals;
    };

    Values totals;
    if (plan_.loops) {
      const auto invariants = row_invariants(stores);
      points.load_all(invariants);
      for (const Expr invariant : invariants) points.emitter()(invariant);
      totals = fold_rounds(combiners, [&](Value round) {
        PointValues own = points;
        own.emitter().bind_axis(
            1, ir::named("span", b_.binary(Code::Add, b_.binary(Code::Multiply, round, warps_), warp_)));
        return run_round(own);
      });
    } else {
      totals = run_round(points);
      for (auto [total, combiner] : llvm::zip(totals, combiners)) team_.fold_warps(combiner, total);
    }
    for (const auto [number, total] : llvm::zip(phase.folds, totals))
      points.emitter().bind(folded(b_.arena(), plan_.box.folds[number].value->type, number),
                            ir::named(format("f{0}", number), total));
  }

  /// Of one of `count` folds, whose values take turns in `stores`. Every lane gets the result.
  Value fold_span(PointValues& points, const ir::Combiner& combine, llvm::ArrayRef<Store> stores,
                  size_t place, size_t count) {
    Values steps;
    for (int64_t step = 0; step < plan_.steps; ++step) {
      Values pack;
      for (int64_t point = step * plan_.pack; pack.size() < plan_.pack; ++point) {
        const Store& term = stores[point * count + place];
        const Value value = points.emitter()(term.value);
        pack.push_back(b_.select(points.emitter()(term.condition), value, combine.identity()));
      }
      const Value own = pair_tree(pack, combine);
      steps.push_back(combine.needs_order() ? team_.fold_lanes(combine, own) : own);
    }
    const Value total = pair_tree(steps, combine);
    return combine.needs_order() ? total : team_.fold_lanes(combine, total);
  }

  /// Runs `body` for each number below `count`, at most 32. Each lane keeps the results of its own number.
  Values keep_in_lanes(llvm::ArrayRef<ir::Combiner> combiners, Value count,
                       llvm::function_ref<Values(Value)> body) {
    Values kept;
    for (const ir::Combiner& combine : combiners) kept.push_back(b_.variable(combine.identity()));
    b_.loop(b_.index(0), count, b_.index(1), [&](Value number) {
      const Values totals = body(number);
      for (const auto [variable, total] : llvm::zip(kept, totals))
        b_.write(variable, b_.select(b_.binary(Code::Equal, number, lane_), total, b_.read(variable)));
    });
    for (Value& variable : kept) variable = b_.read(variable);
    return kept;
  }

  Values fold_rounds(llvm::ArrayRef<ir::Combiner> combiners, llvm::function_ref<Values(Value)> run_round) {
    const auto fold_group = [&](Value group) {
      const Value first = b_.binary(Code::Multiply, group, kWarp);
      const Value count =
          b_.binary(Code::Minimum, b_.binary(Code::Subtract, b_.number(rounds_), first), kWarp);
      Values totals = keep_in_lanes(
          combiners, count, [&](Value round) { return run_round(b_.binary(Code::Add, first, round)); });
      for (auto [total, combine] : llvm::zip(totals, combiners)) {
        team_.fold_warps(combine, total);
        total = team_.fold_lanes(combine, total);
      }
      return totals;
    };
    if (rounds_->range.high <= kWarp) return fold_group(b_.index(0));
    Values totals = keep_in_lanes(combiners, b_.number(ceil_div(rounds_, kWarp)), fold_group);
    for (auto [total, combine] : llvm::zip(totals, combiners)) total = team_.fold_lanes(combine, total);
    return totals;
  }

  const PartSite& site_;
  ir::Builder& b_;
  const RowPlan& plan_;
  Team team_;
  int64_t lanes_, warps_;  ///< Of a team.
  int64_t round_;          ///< Its points.
  Expr rounds_;
  llvm::SmallVector<Overrun, 2> overruns_;  ///< Of the rows.
  Value thread_, member_, lane_, warp_, row_;
};

}  // namespace

void emit_part(const PartSite& site, const RowPlan& plan) { RowEmitter(site, plan).emit(); }

}  // namespace tvjit::cuda
