// The code of a box with folds and columns.
#include <bit>
#include <numeric>

#include "compiler/host/emit/chunk.h"
#include "compiler/host/emit/stores.h"
#include "compiler/index/value.h"
#include "compiler/kernel/fold.h"

namespace tvjit::host {
namespace {

using ir::Code;
using ir::Value;
using Values = llvm::SmallVector<Value>;

/// Runs one chunk: some columns of one row. A lane keeps to one column, so folding takes no shuffles.
///
/// It goes across the chunk with a few points at a time, which reads memory in long runs. What is folded so
/// far is on a stack in scratch, with a level for each set bit of the number of points.
class ColumnEmitter {
 public:
  ColumnEmitter(ir::Builder& builder, Memories& memories, const Tiling& tiling, int64_t width)
      : b_(builder),
        memories_(memories),
        tiling_(tiling),
        length_(tiling.extents[1]),
        width_(width),
        lanes_(static_cast<int>(llvm::PowerOf2Ceil(width))),
        slots_(ceil_div(tiling.chunk[2], width)) {
    for (const Fold& fold : tiling.folds) {
      const ir::Combiner& combine = combiners_.emplace_back(ir::Combiner{b_, fold.op, fold.value->type});
      const int levels = combine.needs_order() ? levels_of(length_) : 0;
      tables_.push_back(memories_.reserve((1 + levels) * slots_ * lanes_ * size_of(combine.type)));
    }
  }

  void emit(Value row, Value first_column) {
    row_ = row;
    first_ = first_column;
    last_ = b_.binary(Code::Minimum, b_.binary(Code::Add, first_, tiling_.chunk[2]),
                      b_.number(tiling_.extents[2]));
    for (const Phase& phase : tiling_.phases) run_phase(phase);
    const Stores once = stores_of_row({tiling_.extents, tiling_.stores});
    for_each_tile(
        [&] { store_tile(tile_of(once, b_.index(0), 1, /*prefetches=*/false), /*streams=*/false); });
  }

 private:
  void for_each_tile(llvm::function_ref<void()> body) {
    const Expr columns = tiling_.extents[2];
    const auto run = [&](Value slot) {
      slot_ = slot;
      column_ = b_.binary(Code::Add, first_, b_.binary(Code::Multiply, slot, width_));
      // The last tile moves back over its neighbour.
      if (known_divisor(columns) % width_ != 0)
        column_ = b_.binary(Code::Minimum, column_, b_.number(columns - width_));
      body();
    };
    if (slots_ == 1) return run(b_.index(0));
    const Value count = b_.binary(Code::Add, b_.binary(Code::Subtract, last_, first_), width_ - 1);
    b_.loop(b_.index(0), b_.binary(Code::Divide, count, width_), b_.index(1), run);
  }

  /// `stores` at each of `count` points from `start`, in turn.
  TileValues tile_of(llvm::ArrayRef<Store> stores, Value start, int64_t count, bool prefetches) {
    Arena& arena = b_.arena();
    Region& region = region_ = tiling_.regions[0];
    region.lower.assign(3, arena.index(0));
    region.upper = {tiling_.extents[0], length_ - (count - 1), tiling_.extents[2]};
    region.tile = {1, 1, width_};
    region.grain = {1, 1, std::gcd<int64_t>(lanes_, known_divisor(tiling_.extents[2]))};
    region.lanes = lanes_;
    for (int64_t point = 0; point < count; ++point)
      region.stores.append(substitute(stores, Substitution().set_axis(1, region.origin(1) + point)));
    origin_ = {row_, start, column_};
    TileSite site{.origin = origin_};
    for (const Prefetch& prefetch :
         llvm::ArrayRef(tiling_.prefetches).take_front(prefetches ? SIZE_MAX : 0)) {
      Position ahead = origin_;
      Value& place = ahead[tiling_.lead_axis];
      place = b_.binary(Code::Minimum, b_.binary(Code::Add, place, b_.number(prefetch.lead)),
                        b_.number(region.upper[tiling_.lead_axis] - 1));
      site.aheads.push_back({prefetch, ahead});
    }
    TileValues tile(b_, ir::Emitter(b_), memories_, region, site);
    for (const Expr result : nodes_under(roots_of(stores), Kind::Folded))
      emitter_of(tile).bind(result, load(static_cast<int>(result->number), result_level()));
    return tile;
  }

  static ir::Emitter& emitter_of(TileValues& tile) { return std::get<1>(*tile.vectors().begin()); }

  void run_phase(const Phase& phase) {
    for (const int fold : phase.folds)
      if (!is_stacked(fold))
        for_each_tile([&] { store(fold, result_level(), combiners_[fold].identity(lanes_)); });
    const int64_t points = tiling_.regions[0].tile[1];
    const Expr whole = quotient(length_, points) * points;
    const auto run_points = [&](Expr first, Expr last, int64_t count) {
      if (constant_of(last - first) == 0) return;
      for_each_step(b_, b_.number(first), b_.number(last), count, [&](Value start) {
        for_each_tile([&] {
          TileValues tile = tile_of(phase.stores, start, count, &phase == tiling_.phases.data());
          if (phase.folds.empty()) return store_tile(std::move(tile), tiling_.writing == Writing::Streamed);
          fold_tile(phase, emitter_of(tile), start, count);
        });
      });
    };
    run_points(b_.arena().index(0), whole, points);
    run_points(whole, length_, 1);
    for (const int fold : phase.folds)
      if (is_stacked(fold)) for_each_tile([&] { fold_levels(fold); });
  }

  void fold_tile(const Phase& phase, ir::Emitter& emitter, Value start, int64_t count) {
    llvm::SmallVector<std::pair<int, Value>> ordered;
    for (const auto [place, fold] : llvm::enumerate(phase.folds)) {
      const ir::Combiner& combine = combiners_[fold];
      Values terms;
      for (size_t k = place; k < region_.stores.size(); k += phase.folds.size())
        terms.push_back(b_.splat(emitter(region_.stores[k].value), lanes_));
      const Value total = pair_tree(terms, combine);
      if (is_stacked(fold))
        ordered.emplace_back(fold, b_.variable(total));
      else
        store(fold, result_level(), combine(load(fold, result_level()), total));
    }
    if (ordered.empty()) return;
    // As in adding `count` to `start` in binary, each carry joins two subtrees.
    const Value level = b_.variable(b_.index(std::countr_zero<uint64_t>(count)));
    b_.repeat([&] {
      const Value here = b_.read(level);
      b_.break_when(b_.negation(has_bit(start, here)));
      for (const auto& [fold, total] : ordered) join(fold, here, total);
      b_.write(level, b_.binary(Code::Add, here, 1));
    });
    for (const auto& [fold, total] : ordered) store(fold, b_.read(level), b_.read(total));
  }

  void fold_levels(int fold) {
    const Value total = b_.variable(combiners_[fold].identity(lanes_));
    b_.loop(b_.index(0), b_.index(levels_of(length_)), b_.index(1), [&](Value level) {
      b_.when(has_bit(b_.number(length_), level), [&] { join(fold, level, total); });
    });
    store(fold, result_level(), b_.read(total));
  }

  /// Otherwise each tile's total goes straight into the result, in whatever order.
  [[nodiscard]] bool is_stacked(int fold) const {
    return combiners_[fold].needs_order() && constant_of(length_) != tiling_.regions[0].tile[1];
  }

  Value has_bit(Value number, Value place) {
    return b_.binary(Code::NotEqual, b_.binary(Code::And, b_.binary(Code::ShiftRight, number, place), 1),
                     int64_t{0});
  }

  /// Puts the subtree at `level` before what the variable `total` holds.
  void join(int fold, Value level, Value total) {
    const Value earlier = load(fold, level);
    b_.write(total, combiners_[fold](earlier, b_.read(total)));
  }

  /// A fold's result lies below its stack.
  Value result_level() { return b_.index(-1); }

  Value place_of(int fold, Value level) {
    const int64_t bytes = int64_t{lanes_} * size_of(combiners_[fold].type);
    const Value entry = b_.binary(Code::Add, b_.binary(Code::Multiply, level, slots_), slot_);
    return b_.binary(Code::Add, b_.binary(Code::Multiply, entry, bytes), tables_[fold] + slots_ * bytes);
  }
  Value load(int fold, Value level) {
    return b_.load({ir::carrier_of(combiners_[fold].type), lanes_}, b_.scratch(), place_of(fold, level), {});
  }
  void store(int fold, Value level, Value vector) {
    b_.store(b_.scratch(), place_of(fold, level), vector, {});
  }

  ir::Builder& b_;
  Memories& memories_;
  const Tiling& tiling_;
  Expr length_;
  int64_t width_;  ///< The columns of a tile.
  int lanes_;
  int64_t slots_;  ///< The tiles across a chunk.
  std::vector<ir::Combiner> combiners_;
  llvm::SmallVector<int64_t> tables_;  ///< Where each fold's result and stack lie in scratch.
  Value row_ = nullptr, first_ = nullptr, last_ = nullptr;
  // Of the tile at hand.
  Value slot_ = nullptr, column_ = nullptr;
  Region region_;
  Position origin_;
};

}  // namespace

void emit_columns(ir::Builder& builder, Memories& memories, const Tiling& tiling,
                  const HostTarget& /*target*/, Value first, Value last) {
  const Expr columns = tiling.extents[2];
  const int64_t width = tiling.regions[0].tile[2];
  const auto run = [&](const Tiling& chosen, int64_t tile_width) {
    const Coordinates at = unflatten(
        builder.arena().axis(0, builder.nest().is_wide ? INT64_MAX / 2 : INT32_MAX), tiling.chunk_counts());
    builder.loop(first, last, builder.index(1), [&](Value item) {
      ir::Emitter emitter(builder);
      emitter.bind_axis(0, item);
      const Value row = emitter(at[0]);
      ColumnEmitter(builder, memories, chosen, tile_width).emit(row, emitter(at[2] * tiling.chunk[2]));
    });
    memories.release_all();
  };
  if (columns->range.low >= width) return run(tiling, width);
  // The columns have changed from call to call, and may be too few for a tile.
  Tiling narrow = tiling;
  narrow.regions[0].tile[1] = 1;
  narrow.prefetches.clear();
  builder.when(
      builder.binary(Code::Less, builder.number(columns), width), [&] { run(narrow, 1); },
      [&] { run(tiling, width); });
}

}  // namespace tvjit::host
