// The code of a box with folds.
#include <numeric>

#include <llvm/ADT/Sequence.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/SmallVectorExtras.h>

#include "compiler/host/emit/chunk.h"
#include "compiler/host/emit/stores.h"
#include "compiler/index/value.h"
#include "compiler/kernel/fold.h"
#include "compiler/schedule/guard.h"

namespace tvjit::host {
namespace {

using ir::Code;
using ir::Value;
using Values = llvm::SmallVector<Value>;

/// Folds vectors whose lanes are neighbouring subtrees of one size.
struct VectorFold {
  ir::Combiner combine;
  int lanes;

  [[nodiscard]] Value identity() const { return combine.identity(lanes); }

  /// Each even lane of the two together, combined with the next.
  [[nodiscard]] Value pairs(Value a, Value b, int count) const {
    const auto every_other = [&](int first) {
      llvm::SmallVector<int, 64> picks;
      for (int lane = 0; lane < count; ++lane) picks.push_back(2 * lane + first);
      return combine.builder.shuffle(a, b, picks);
    };
    const Value evens = every_other(0);
    return combine(evens, every_other(1));
  }

  /// A vector for the points of both, whose lanes each stand for twice as many.
  Value operator()(Value a, Value b) const {
    if (b == identity() && (a == b || !combine.needs_order())) return a;
    return combine.needs_order() ? pairs(a, b, lanes) : combine(a, b);
  }

  [[nodiscard]] Value total(Value vector) const {
    for (int count = lanes / 2; count > 0; count /= 2) vector = pairs(vector, vector, count);
    return vector;
  }

  /// The total of each of as many vectors as there are lanes, in its lane.
  [[nodiscard]] Value totals(const Values& vectors) const {
    return pair_tree(vectors, [&](Value a, Value b) { return pairs(a, b, lanes); });
  }
};

class RowEmitter {
 public:
  RowEmitter(ir::Builder& builder, Memories& memories, const Tiling& tiling)
      : b_(builder),
        memories_(memories),
        tiling_(tiling),
        box_{tiling.extents, tiling.stores, {}, tiling.folds},
        length_(tiling.extents[1]),
        tile_(tiling.regions[0].tile[1]),
        lanes_(tiling.fold_lanes),
        batch_(tiling.regions[0].tile[0]),
        across_(builder),
        emitter_(builder) {}

  /// Runs the batch of rows from `first`. Past the last row, it runs that again.
  void emit(Value first) {
    first_ = first;
    const Value members = b_.constants(b_.index_type(), llvm::to_vector(llvm::seq(batch_)));
    across_.bind_axis(0, row_of(members));
    for (const Phase& phase : tiling_.phases)
      if (phase.folds.empty())
        for_each_row(phase.stores, [&](Value /*member*/) { store_row(phase); });
      else
        fold_rows(phase);
    for (const Store& store : stores_of_row(box_)) store_results(store);
  }

 private:
  /// Enough for the longest row in tiles of two points.
  static constexpr int kLevels = llvm::CTLog2<kLongestFold>();

  /// The `size` points from `start`, which is a multiple of `grain`.
  struct Stretch {
    Value start;
    int64_t size, grain;
    Expr lower, upper;
  };

  Value row_of(Value member) {
    const Value row = b_.binary(Code::Add, first_, member);
    return known_divisor(tiling_.extents[0]) % batch_ == 0
               ? row
               : b_.binary(Code::Minimum, row, b_.number(tiling_.extents[0] - 1));
  }

  void store_results(const Store& store) {
    const std::optional<Expr> step = stride_along(store.offset, 0);
    if (!step || constant_of(*step) != 1 || known_divisor(tiling_.extents[0]) % batch_ != 0)
      return store_points(b_, across_, memories_, store);
    const Value results = b_.splat(across_(store.value), static_cast<int>(batch_));
    ir::Emitter at_first(b_);
    at_first.bind_axis(0, first_);
    b_.store(memories_[store.buffer], at_first(store.offset), results, elements_of(store.value->type));
  }

  /// Readies `emitter_` for `stores` in each row in turn. What follows from folds is worked out for all at
  /// once.
  void for_each_row(llvm::ArrayRef<Store> stores, llvm::function_ref<void(Value)> body) {
    llvm::SmallSetVector<Expr, 4> results;
    const auto note = [&](Expr value) {
      if (value->contains(Kind::Folded) && !value->depends_on(1)) results.insert(value);
    };
    for (const Store& store : stores) note(store.value);
    for (const Expr node : nodes_under(roots_of(stores)))
      if (node->depends_on(1)) llvm::for_each(node->operands, note);

    llvm::SmallVector<int64_t> places;
    for (const Expr result : results) {
      const Value lanes = b_.splat(across_(result), static_cast<int>(batch_));
      if (batch_ > 1)
        b_.store(b_.scratch(), b_.index(places.emplace_back(memories_.reserve(lanes->type.bytes()))), lanes,
                 {});
    }
    for_each_step(b_, b_.index(0), b_.index(batch_), 1, [&](Value member) {
      emitter_ = ir::Emitter(b_);
      emitter_.bind_axis(0, row_ = row_of(member));
      emitter_.bind_axis(Tiling::kMemberAxis, member);
      for (const auto [k, result] : llvm::enumerate(results)) {
        const DType type = ir::carrier_of(result->type);
        emitter_.bind(result, batch_ == 1 ? across_(result)
                                          : b_.load({type}, b_.scratch(),
                                                    b_.binary(Code::Add, member, places[k] / size_of(type)),
                                                    elements_of(type)));
      }
      for (const Expr invariant : row_invariants(stores))
        if (!invariant->contains(Kind::Folded)) emitter_(invariant);
      body(member);
    });
  }

  [[nodiscard]] Stretch whole_tile(Value start, int64_t grain) const {
    return {start, tile_, grain, b_.arena().index(0), length_};
  }

  /// What whole tiles leave of a constant length.
  [[nodiscard]] Stretch last_points() const {
    const int64_t size = length_->number % tile_;
    return {b_.index(length_->number - size), size, 1, length_ - size, length_};
  }

  [[nodiscard]] const Phase* last_to_touch(int buffer) const {
    for (const Phase& phase : llvm::reverse(tiling_.phases))
      if (std::ranges::count(accesses_of(phase.stores, 2), buffer, &Access::buffer) > 0) return &phase;
    return nullptr;
  }

  void with_values(const Phase& phase, const Stores& stores, const Stretch& stretch,
                   llvm::function_ref<void(TileValues)> use) {
    Region region = tiling_.regions[0];
    region.lower = {b_.arena().index(0), stretch.lower};
    region.upper = {tiling_.extents[0], stretch.upper};
    region.stores = stores;
    region.tile = {1, stretch.size};
    region.grain = {1, stretch.grain};
    const Position origin{row_, stretch.start};
    TileSite site{.origin = origin};
    // An index can be loaded only for a point that exists.
    if (stretch.upper == length_ || tiling_.lead_axis == 1) {
      for (const Prefetch& prefetch : tiling_.prefetches) {
        if (&phase != last_to_touch(prefetch.buffer)) continue;
        Position later = origin;
        later[tiling_.lead_axis] = b_.binary(Code::Add, later[tiling_.lead_axis], b_.number(prefetch.lead));
        later[0] = b_.binary(Code::Minimum, later[0], b_.number(tiling_.extents[0] - 1));
        site.aheads.push_back({prefetch, later});
      }
    }
    use(TileValues(b_, emitter_, memories_, region, site));
  }

  void store_row(const Phase& phase) {
    const auto store = [&](const Stretch& stretch) {
      with_values(phase, phase.stores, stretch, [&](TileValues tile) {
        store_tile(std::move(tile), tiling_.writing == Writing::Streamed);
      });
    };
    if (constant_of(length_)) {
      const Stretch last = last_points();
      if (length_->number >= tile_)
        for_each_step(b_, b_.index(0), last.start, tile_,
                      [&](Value start) { store(whole_tile(start, tile_)); });
      if (last.size > 0) store(last);
      return;
    }
    // The last vector moves back over its neighbour.
    const Value length = b_.number(length_), latest = b_.binary(Code::Subtract, length, lanes_);
    b_.when(
        b_.binary(Code::Less, latest, int64_t{0}),
        [&] {
          for_each_point(b_, emitter_, {{row_, b_.index(0)}, {b_.binary(Code::Add, row_, 1), length}},
                         [&](ir::Emitter& point) { store_points(b_, point, memories_, phase.stores); });
        },
        [&] {
          for_each_step(b_, b_.index(0), length, lanes_, [&](Value start) {
            store({b_.binary(Code::Minimum, start, latest), lanes_,
                   std::gcd<int64_t>(lanes_, known_divisor(length_)), b_.arena().index(0), length_});
          });
        });
  }

  /// For each fold, one vector for `count` vectors' worth of points, of which the stretch has the first.
  Values fold_tile(const Phase& phase, const Stores& stores, const Stretch& stretch, size_t count) {
    Values totals;
    with_values(phase, stores, stretch, [&](TileValues tile) {
      for (const auto [fold, store] : llvm::zip(folds_, stores)) {
        Values vectors;
        for (auto [vector, emitter] : tile.vectors()) {
          const Value value = b_.splat(emitter(store.value), vector.lanes),
                      identity = fold.combine.identity(vector.lanes);
          const Value terms = b_.select(emitter(store.condition), value, identity);
          for (int first = 0; first < vector.count; first += lanes_) {
            llvm::SmallVector<int, 64> picks;
            for (int lane = first; lane < first + lanes_; ++lane)
              picks.push_back(lane < vector.count ? lane : vector.lanes);
            vectors.push_back(b_.shuffle(terms, identity, picks));
          }
        }
        vectors.resize(count, fold.identity());
        totals.push_back(pair_tree(vectors, fold));
      }
      store_tile(std::move(tile), /*streams=*/false);
    });
    return totals;
  }

  /// The points that whole tiles leave, as `fold_tile` gives them.
  Values fold_last_points(const Phase& phase, size_t count) {
    if (known_divisor(length_) % tile_ == 0)
      return llvm::map_to_vector(folds_, [](const VectorFold& fold) { return fold.identity(); });
    if (constant_of(length_)) return fold_tile(phase, phase.stores, last_points(), count);
    // Masked points take as long as any, so a few have a shorter tile.
    Values totals =
        llvm::map_to_vector(folds_, [&](const VectorFold& fold) { return b_.variable(fold.identity()); });
    const auto fold_masked = [&](int64_t size) {
      const Stretch masked{b_.number(quotient(length_, tile_) * tile_), size, tile_, b_.arena().index(0),
                           length_ + tile_};
      const Values vectors =
          fold_tile(phase, guarded(phase.stores, Overrun{1, tile_, length_}), masked, count);
      for (const auto [total, vector] : llvm::zip(totals, vectors)) b_.write(total, vector);
    };
    const int64_t few = std::max<int64_t>(tile_ / 4, lanes_);
    b_.when(
        b_.binary(Code::LessEqual, b_.number(remainder(length_, tile_)), few), [&] { fold_masked(few); },
        [&] { fold_masked(tile_); });
    for (Value& total : totals) total = b_.read(total);
    return totals;
  }

  /// For each fold, one vector for all the points of the row.
  Values fold_row(const Phase& phase) {
    const int64_t length = constant_of(length_).value_or(INT64_MAX);
    if (length > 2 * tile_)
      return llvm::any_of(folds_, [](const VectorFold& fold) { return fold.combine.needs_order(); })
                 ? fold_tiles(phase)
                 : accumulate_tiles(phase);
    return fold_tile(phase, phase.stores, {b_.index(0), length, 1, b_.arena().index(0), length_},
                     llvm::PowerOf2Ceil(ceil_div(length, lanes_)));
  }

  void fold_rows(const Phase& phase) {
    folds_.clear();
    for (const int number : phase.folds)
      folds_.push_back({{b_, box_.folds[number].op, box_.folds[number].value->type}, lanes_});
    const int64_t table = memories_.reserve(batch_ * std::ssize(folds_) * kLineBytes);
    Values vectors;
    for_each_row(phase.stores, [&](Value member) {
      vectors = fold_row(phase);
      for (size_t k = 0; k < vectors.size() && batch_ > 1; ++k)
        b_.store(b_.scratch(), place_in(table, member, k), vectors[k], {});
    });
    for (const auto [k, number, fold] : llvm::enumerate(phase.folds, folds_)) {
      Values rows;
      for (int64_t member = 0; member < batch_ && batch_ > 1; ++member)
        rows.push_back(b_.load(vectors[k]->type, b_.scratch(), place_in(table, b_.index(member), k), {}));
      across_.bind(folded(b_.arena(), fold.combine.type, number),
                   batch_ == 1 ? fold.total(vectors[k]) : fold.totals(rows));
    }
  }

  /// The byte offset in a table of scratch whose entries have a vector for each fold.
  Value place_in(int64_t table, Value entry, size_t fold) {
    return b_.binary(Code::Add, b_.binary(Code::Multiply, entry, std::ssize(folds_) * kLineBytes),
                     table + static_cast<int64_t>(fold) * kLineBytes);
  }

  Values accumulate_tiles(const Phase& phase) {
    Values totals = fold_last_points(phase, tile_ / lanes_);
    for (Value& total : totals) total = b_.variable(total);
    b_.loop(b_.index(0), b_.number(quotient(length_, tile_) * tile_), b_.index(tile_), [&](Value start) {
      const Values vectors = fold_tile(phase, phase.stores, whole_tile(start, tile_), tile_ / lanes_);
      for (const auto [fold, total, vector] : llvm::zip(folds_, totals, vectors))
        b_.write(total, fold(b_.read(total), vector));
    });
    for (Value& total : totals) total = b_.read(total);
    return totals;
  }

  /// Counts tiles in binary. Each set bit of the count has a vector on a stack, for that many tiles.
  Values fold_tiles(const Phase& phase) {
    const int64_t stack = memories_.reserve(kLevels * std::ssize(folds_) * kLineBytes);
    // Takes `vectors` up the levels, past the bits of `count`. Gives the level at which `stops` holds of
    // those left.
    const auto carry = [&](Values& vectors, Value count, llvm::function_ref<Value(Value)> stops,
                           bool has_gaps) {
      const Value level = b_.variable(b_.index(0));
      for (Value& vector : vectors) vector = b_.variable(vector);
      b_.repeat([&] {
        const Value here = b_.read(level), bits = b_.binary(Code::ShiftRight, count, here);
        b_.break_when(stops(bits));
        const Value is_set = has_gaps ? b_.binary(Code::NotEqual, b_.binary(Code::And, bits, 1), int64_t{0})
                                      : b_.constant({}, 1);
        for (const auto [k, fold, variable] : llvm::enumerate(folds_, vectors)) {
          const Value own = b_.read(variable);
          b_.when(
              is_set,
              [&] {
                b_.write(variable, fold(b_.load(own->type, b_.scratch(), place_in(stack, here, k), {}), own));
              },
              [&] { b_.write(variable, fold(own, fold.identity())); });
        }
        b_.write(level, b_.binary(Code::Add, here, 1));
      });
      for (Value& vector : vectors) vector = b_.read(vector);
      return b_.read(level);
    };

    const Value tiles = b_.number(quotient(length_, tile_));
    b_.loop(b_.index(0), tiles, b_.index(1), [&](Value number) {
      Values vectors = fold_tile(phase, phase.stores,
                                 whole_tile(b_.binary(Code::Multiply, number, tile_), tile_), tile_ / lanes_);
      const auto is_even = [&](Value bits) {
        return b_.binary(Code::Equal, b_.binary(Code::And, bits, 1), int64_t{0});
      };
      const Value level = carry(vectors, number, is_even, /*has_gaps=*/false);
      for (const auto [k, vector] : llvm::enumerate(vectors))
        b_.store(b_.scratch(), place_in(stack, level, k), vector, {});
    });
    Values vectors = fold_last_points(phase, tile_ / lanes_);
    carry(
        vectors, tiles, [&](Value bits) { return b_.binary(Code::Equal, bits, int64_t{0}); },
        /*has_gaps=*/true);
    return vectors;
  }

  ir::Builder& b_;
  Memories& memories_;
  const Tiling& tiling_;
  Box box_;
  Expr length_;
  int64_t tile_;
  int lanes_;
  int64_t batch_;
  ir::Emitter across_;   ///< For values that have a lane for each row of the batch.
  ir::Emitter emitter_;  ///< For the row at hand.
  Value first_ = nullptr, row_ = nullptr;
  std::vector<VectorFold> folds_;  ///< Of the phase at hand.
};

}  // namespace

void emit_rows(ir::Builder& builder, Memories& memories, const Tiling& tiling, const HostTarget& /*target*/,
               Value first, Value last) {
  memories.reserve(tiling.kept_bytes);
  const Value end = builder.binary(Code::Minimum, builder.binary(Code::Multiply, last, tiling.chunk[0]),
                                   builder.number(tiling.extents[0]));
  builder.loop(builder.binary(Code::Multiply, first, tiling.chunk[0]), end,
               builder.index(tiling.regions[0].tile[0]),
               [&](Value row) { RowEmitter(builder, memories, tiling).emit(row); });
  memories.release_all();
}

}  // namespace tvjit::host
