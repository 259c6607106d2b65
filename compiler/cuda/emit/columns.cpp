// The code of a box with folds and columns.
#include "compiler/cuda/emit/stores.h"
#include "compiler/cuda/emit/team.h"
#include "compiler/index/value.h"
#include "compiler/schedule/guard.h"
#include "compiler/support/fail.h"

namespace tvjit::cuda {
namespace {

using ir::Code;
using ir::Value;
using Values = llvm::SmallVector<Value>;

/// A member of a team takes a power of two of rounds, so its points are a subtree. It counts the rounds in
/// binary, and has registers for each set bit of the count.
class ColumnEmitter {
 public:
  ColumnEmitter(const PartSite& site, const ColumnPlan& plan)
      : b_(site.builder),
        arena_(b_.arena()),
        plan_(plan),
        length_(plan.box.extents[1]),
        rounds_(ceil_div(length_, plan.steps)),
        teams_(site.threads / plan.team),
        team_(site, plan.team, teams_),
        points_(b_, ir::Emitter(b_)) {
    const Value thread = b_.builtin(ir::Builtin::Thread);
    member_ = ir::named("member", b_.binary(Code::ShiftRight, thread, llvm::Log2_64(teams_)));
    const Expr packs = quotient(plan.box.extents[2], plan.pack), all = plan.box.extents[0] * packs;
    Value team = b_.binary(Code::Add, b_.binary(Code::Multiply, site.block, teams_),
                           b_.binary(Code::And, thread, teams_ - 1));
    ir::Emitter& emit = points_.emitter();
    emit.bind_axis(kTeamAxis, team);
    emit.bind_axis(kMemberAxis, member_);
    // A team past the last repeats that, and stores nothing.
    const bool is_even = known_divisor(all) % teams_ == 0;
    const Expr number = Overrun{kTeamAxis, is_even ? 0 : teams_, all}.coordinate();
    is_live_ = is_even ? arena_.truth(true) : less(number, all);
    const Expr live = is_even ? number : minimum(number, all - 1);
    emit.bind_axis(0, ir::named("row", emit(quotient(live, packs))));
    emit.bind_axis(2, ir::named("pack", emit(remainder(live, packs))));
    if (plan.most_rounds() == 1) emit.bind_axis(1, member_);
  }

  void emit() {
    for (const Phase& phase : phases_of(plan_.box)) run_phase(phase);
    const Expr is_first = non_negative(-arena_.axis(kMemberAxis, plan_.team));
    store_points(points_, across_pack(stores_of_row(plan_.box), both(is_live_, is_first)));
  }

 private:
  /// The axis 1 counts rounds, and the axis 2 packs.
  static constexpr int kTeamAxis = 3, kMemberAxis = 4;

  [[nodiscard]] Expr result(int fold, int64_t column) const {
    return folded(arena_, plan_.box.folds[fold].value->type, static_cast<int>(fold * plan_.pack + column));
  }

  /// `stores` for each column of a pack in turn, where `condition` holds.
  [[nodiscard]] Stores across_pack(llvm::ArrayRef<Store> stores, Expr condition) const {
    const Expr first = arena_.axis(2, plan_.box.extents[2]->range.high / plan_.pack) * plan_.pack;
    Stores all;
    for (int64_t column = 0; column < plan_.pack; ++column) {
      Substitution in_column;
      in_column.set_axis(2, first + column);
      for (const auto [number, fold] : llvm::enumerate(plan_.box.folds))
        in_column.replace(folded(arena_, fold.value->type, static_cast<int>(number)),
                          result(static_cast<int>(number), column));
      all.append(substitute(stores, in_column));
    }
    for (Store& store : all) store.condition = both(store.condition, condition);
    return all;
  }

  /// The same for each point of a round in turn.
  [[nodiscard]] Stores stores_of_round(const Phase& phase) const {
    // With one round, members past the end take it too.
    const int64_t grain = plan_.steps * (plan_.most_rounds() == 1 ? plan_.team : 1);
    const bool overruns = known_divisor(length_) % grain != 0;
    const Stores pack =
        across_pack(overruns ? guarded(phase.stores, Overrun{1, grain, length_}) : phase.stores,
                    phase.folds.empty() ? is_live_ : arena_.truth(true));
    const Expr round = arena_.axis(1, plan_.most_rounds() == 1 ? plan_.team : rounds_->range.high);
    Stores all;
    for (int64_t step = 0; step < plan_.steps; ++step)
      all.append(substitute(pack, Substitution().set_axis(1, round * plan_.steps + step)));
    return all;
  }

  void run_phase(const Phase& phase) {
    const Stores stores = stores_of_round(phase);
    combiners_.clear();
    for (int64_t column = 0; column < plan_.pack; ++column)
      for (const int fold : phase.folds)
        combiners_.push_back({b_, plan_.box.folds[fold].op, plan_.box.folds[fold].value->type});
    const Values totals = plan_.most_rounds() == 1 ? run_round(points_, stores) : run_rounds(stores);

    for (const auto [place, fold] : llvm::enumerate(phase.folds)) {
      Values pack;
      for (size_t k = place; k < totals.size(); k += phase.folds.size())
        pack.push_back(team_.fold_lanes(combiners_[k], totals[k]));
      team_.fold_warps(combiners_[place], pack);
      for (const auto [column, total] : llvm::enumerate(pack))
        points_.emitter().bind(result(fold, static_cast<int64_t>(column)),
                               ir::named(format("f{0}", fold), total));
    }
  }

  /// Gives a total for each of the `combiners_`.
  Values run_round(PointValues& points, llvm::ArrayRef<Store> stores) {
    if (combiners_.empty()) store_points(points, stores);
    points.load_all(roots_of(stores));
    Values totals;
    for (const auto [place, combine] : llvm::enumerate(combiners_)) {
      Values terms;
      for (size_t k = place; k < stores.size(); k += combiners_.size()) {
        const Value value = points.emitter()(stores[k].value);
        terms.push_back(b_.select(points.emitter()(stores[k].condition), value, combine.identity()));
      }
      totals.push_back(pair_tree(terms, combine));
    }
    return totals;
  }

  /// The least power of two of rounds for each member that covers the length.
  Value share() {
    if (constant_of(length_)) return b_.index(plan_.most_rounds());
    const Value share = b_.variable(b_.index(1)), needed = b_.number(ceil_div(rounds_, plan_.team));
    b_.repeat([&] {
      const Value so_far = b_.read(share);
      b_.break_when(b_.binary(Code::LessEqual, needed, so_far));
      b_.write(share, b_.binary(Code::Add, so_far, so_far));
    });
    return b_.read(share);
  }

  Values run_rounds(llvm::ArrayRef<Store> stores) {
    const auto invariants = row_invariants(stores);
    points_.load_all(invariants);
    for (const Expr invariant : invariants) points_.emitter()(invariant);
    const bool is_ordered = llvm::any_of(combiners_, std::mem_fn(&ir::Combiner::needs_order));
    std::vector<Values> stack(is_ordered ? std::bit_width<uint64_t>(plan_.most_rounds()) : 1);
    for (Values& level : stack)
      for (const ir::Combiner& combine : combiners_) level.push_back(b_.variable(combine.identity()));

    const Value own = share(), first = b_.binary(Code::Multiply, member_, own);
    const Value last = b_.binary(Code::Minimum, b_.binary(Code::Add, first, own), b_.number(rounds_));
    b_.loop(first, last, b_.index(1), [&](Value round) {
      PointValues points = points_;
      points.emitter().bind_axis(1, ir::named("round", round));
      push(stack, b_.binary(Code::Subtract, round, first), run_round(points, stores));
    });
    Values totals;
    for (const auto [k, combine] : llvm::enumerate(combiners_)) {
      totals.push_back(b_.read(stack[0][k]));
      for (const Values& level : llvm::drop_begin(stack)) totals[k] = combine(b_.read(level[k]), totals[k]);
    }
    return totals;
  }

  /// Joins `totals` to the lowest level, and carries them on if `count` says that it was taken. A level that
  /// is free holds the identity.
  void push(llvm::ArrayRef<Values> stack, Value count, Values totals) {
    for (auto [combine, variable, total] : llvm::zip(combiners_, stack[0], totals))
      total = combine(b_.read(variable), total);
    const auto keep = [&] {
      for (const auto [variable, total] : llvm::zip(stack[0], totals)) b_.write(variable, total);
    };
    if (stack.size() == 1) return keep();
    b_.when(b_.binary(Code::Equal, b_.binary(Code::And, count, 1), int64_t{0}), keep, [&] {
      for (const auto [combine, variable] : llvm::zip(combiners_, stack[0]))
        b_.write(variable, combine.identity());
      push(stack.drop_front(), b_.binary(Code::ShiftRight, count, 1), totals);
    });
  }

  ir::Builder& b_;
  Arena& arena_;
  const ColumnPlan& plan_;
  Expr length_, rounds_;
  int64_t teams_;  ///< Of a block.
  Team team_;
  PointValues points_;
  Value member_;
  Expr is_live_;
  llvm::SmallVector<ir::Combiner>
      combiners_;  ///< Of the phase at hand: its folds, for each column of a pack.
};

}  // namespace

void emit_part(const PartSite& site, const ColumnPlan& plan) { ColumnEmitter(site, plan).emit(); }

}  // namespace tvjit::cuda
