#include "compiler/host/emit/chunk.h"

#include "compiler/host/emit/staged_output.h"
#include "compiler/host/emit/stores.h"

namespace tvjit::host {
namespace {

using ir::Code;
using ir::Value;

class ChunkEmitter {
 public:
  ChunkEmitter(ir::Builder& builder, Memories& memories, const Tiling& tiling, const HostTarget& target)
      : b_(builder),
        tiling_(tiling),

        memories_(memories),
        emitter_(builder),
        stores_(tiling.stores),
        regions_(tiling.regions) {
    if (tiling.writing != Writing::Staged) return;
    for (int k = 0; k < stores_.size(); ++k) {
      const StagedOutput& stage = stages_.emplace_back(builder, memories_, tiling, stores_[k], target);
      stage.redirect(stores_[k]);
      for (Region& region : regions_) stage.redirect(region.stores[k]);
    }
  }

  void emit(Value first, Value last) {
    b_.loop(first, last, b_.index(1), [&](Value item) { run_chunk(item); });
    for (const StagedOutput& stage : stages_) stage.drain();
  }

 private:
  /// The part of the chunk that a region's tiles cover, if they fit in it at all.
  struct Share : Bounds {
    Value is_tiled;
  };

  void run_chunk(Value item) {
    chunk_ = bounds_of(item);
    if (tiling_.halo > 0)
      chunk_.last.back() = b_.binary(Code::Minimum, b_.binary(Code::Add, chunk_.last.back(), tiling_.halo),
                                     number(tiling_.extents.back()));
    for (const Prefetch& prefetch : tiling_.prefetches)
      later_.push_back(bounds_of(b_.binary(Code::Add, item, number(prefetch.lead))).first);
    for (const StagedOutput& stage : stages_) stage.begin(emitter_, chunk_, item);
    std::vector<Share> shares;
    for (const Region& region : regions_) {
      const Share& share = shares.emplace_back(share_of(region));
      Position origin = share.first;
      b_.when(share.is_tiled, [&] { run_tiles(region, share, origin, 0); });
    }
    run_rest(shares);
    for (const StagedOutput& stage : stages_) stage.end(emitter_, chunk_);
  }

  Value number(Expr uniform) { return b_.number(uniform); }
  [[nodiscard]] bool divides(int64_t size, Expr index) const { return known_divisor(index) % size == 0; }

  Bounds bounds_of(Value item) {
    const Coordinates counts = tiling_.chunk_counts();
    const Coordinates positions =
        unflatten(b_.arena().axis(0, b_.nest().is_wide ? INT64_MAX / 2 : INT32_MAX), counts);
    ir::Emitter emitter(b_);
    emitter.bind_axis(0, item);
    Bounds bounds{Position(tiling_.rank()), Position(tiling_.rank())};
    for (auto [axis, position] : llvm::zip(tiling_.order, positions)) {
      const Expr extent = tiling_.extents[axis];
      Value& first = bounds.first[axis] = b_.index(0);
      Value& last = bounds.last[axis] = number(extent);
      if (tiling_.spans(axis)) continue;
      first = b_.binary(Code::Multiply, emitter(position), tiling_.chunk[axis]);
      last = b_.binary(Code::Add, first, tiling_.chunk[axis]);
      if (!divides(tiling_.chunk[axis], extent)) last = b_.binary(Code::Minimum, last, number(extent));
      // A last chunk that is too small for a tile takes some points of the one before.
      if (tiling_.may_repeat && !divides(tiling_.least[axis], extent))
        first = b_.binary(Code::Minimum, first,
                          number(maximum(extent - tiling_.least[axis], b_.arena().index(0))));
    }
    return bounds;
  }

  [[nodiscard]] bool spans_box(const Region& region, int axis) const {
    return constant_of(region.lower[axis]) == 0 && region.upper[axis] == tiling_.extents[axis];
  }

  /// Whether every chunk holds a whole number of tiles along `axis`.
  [[nodiscard]] bool is_even(const Region& region, int axis) const {
    return region.tile[axis] == 1 ||
           (spans_box(region, axis) && divides(region.tile[axis], tiling_.extents[axis]));
  }

  /// Whether tiles cover all of every chunk along `axis`.
  [[nodiscard]] bool covers(const Region& region, int axis) const {
    return spans_box(region, axis) &&
           (is_even(region, axis) ||
            (tiling_.may_repeat && tiling_.extents[axis]->range.low >= region.tile[axis]));
  }

  Share share_of(const Region& region) {
    Share share{chunk_, b_.constant({DType::Bool}, 1)};
    for (int axis = 0; axis < tiling_.rank(); ++axis) {
      if (covers(region, axis)) continue;
      Value& first = share.first[axis];
      Value& last = share.last[axis];
      if (!spans_box(region, axis)) {
        first = b_.binary(Code::Maximum, first, number(region.lower[axis]));
        last = b_.binary(Code::Minimum, last, number(region.upper[axis]));
      }
      Value length = distance(b_, first, last);
      Value fits = b_.binary(Code::LessEqual, b_.index(region.tile[axis]), length);
      share.is_tiled = b_.binary(Code::And, share.is_tiled, fits);
      if (!tiling_.may_repeat)
        last = b_.binary(Code::Subtract, last, b_.binary(Code::Remainder, length, region.tile[axis]));
    }
    return share;
  }

  void run_tiles(const Region& region, const Share& share, Position& origin, int depth) {
    if (depth == tiling_.rank()) return run_tile(region, origin);
    const int axis = tiling_.inner_order[depth];
    const int64_t size = region.tile[axis];
    const auto run_at = [&](Value position) {
      origin[axis] = position;
      run_tiles(region, share, origin, depth + 1);
    };
    if (region.is_whole(axis)) return run_at(number(region.lower[axis]));
    if (tiling_.room(axis) == size) return run_at(share.first[axis]);
    Value latest = b_.binary(Code::Subtract, share.last[axis], size);
    const bool overlaps = tiling_.may_repeat && !is_even(region, axis);
    for_each_step(b_, share.first[axis], share.last[axis], size, [&](Value position) {
      run_at(overlaps ? b_.binary(Code::Minimum, position, latest) : position);
    });
  }

  void run_tile(const Region& region, const Position& origin) {
    TileSite site{.origin = origin};
    // The condition may not hold where the later tile is, and no index may be loaded there without it.
    if (is_true(region.condition) ||
        llvm::none_of(roots_of(region.stores), [](Expr root) { return root->contains(Kind::Lookup); }))
      for (auto [prefetch, later] : llvm::zip(tiling_.prefetches, later_))
        site.aheads.push_back({prefetch, ahead_of(region, origin, later)});
    ir::Emitter at_origin = emitter_;
    at_origin.bind_axis(region.start_axis(), origin.back());
    Bounds tile{origin, origin};
    for (int axis = 0; axis < tiling_.rank(); ++axis) {
      at_origin.bind_axis(axis, origin[axis]);
      tile.last[axis] = b_.binary(Code::Add, origin[axis], region.tile[axis]);
    }
    b_.when(
        at_origin(region.condition),
        [&] {
          store_tile(TileValues(b_, emitter_, memories_, region, site), tiling_.writing == Writing::Streamed);
        },
        [&] { run_points(tile); });

    for (const StagedOutput& stage : stages_) stage.advance(product_over(region.tile));
  }

  void run_points(const Bounds& bounds) {
    for_each_point(b_, emitter_, bounds,
                   [&](ir::Emitter& point) { store_points(b_, point, memories_, stores_); });
  }

  /// The same place in the chunk that starts at `later`, or a little further in a scatter that runs in order.
  /// It stays in the region, since finding its addresses may load indices.
  Position ahead_of(const Region& region, const Position& origin, const Position& later) {
    int ordered_axis = tiling_.rank() - 1;
    while (ordered_axis >= 0 && tiling_.chunk[ordered_axis] != Tiling::kWhole) --ordered_axis;
    Position ahead;
    for (int axis = 0; axis < tiling_.rank(); ++axis) {
      Value place = origin[axis];
      if (ordered_axis >= 0 ? axis == ordered_axis : !tiling_.spans(axis)) {
        Value step = ordered_axis >= 0 ? b_.index(kRowsAhead)
                                       : b_.binary(Code::Subtract, later[axis], chunk_.first[axis]);
        place = b_.binary(Code::Add, place, step);
        place = b_.binary(Code::Minimum, place, number(region.upper[axis] - region.tile[axis]));
        if (!spans_box(region, axis)) place = b_.binary(Code::Maximum, place, number(region.lower[axis]));
      }
      ahead.push_back(place);
    }
    return ahead;
  }

  Value volume_of(const Bounds& bounds) {
    Value volume = b_.index(1);
    for (auto [first, last] : llvm::zip(bounds.first, bounds.last))
      volume = b_.binary(Code::Multiply, volume, distance(b_, first, last));
    return volume;
  }

  /// Runs the points of the chunk that no tile covers.
  void run_rest(llvm::ArrayRef<Share> shares) {
    const auto run_all = [&] { run_points(chunk_); };
    if (shares.empty()) return run_all();
    if (shares[0].first == chunk_.first && shares[0].last == chunk_.last)
      return b_.when(b_.negation(shares[0].is_tiled), run_all);

    Value left = volume_of(chunk_);
    for (const Share& share : shares)
      left = b_.binary(Code::Subtract, left, b_.select(share.is_tiled, volume_of(share), b_.index(0)));
    b_.when(b_.binary(Code::NotEqual, left, int64_t{0}), [&] {
      Bounds rows = chunk_;
      rows.first.pop_back();
      rows.last.pop_back();
      for_each_point(b_, emitter_, rows, [&](ir::Emitter& row) { run_gaps(row, shares); });
    });
  }

  /// Walks one row of the chunk, jumping over the shares.
  void run_gaps(ir::Emitter& row, llvm::ArrayRef<Share> shares) {
    const int last = tiling_.rank() - 1;
    Position starts;
    for (const Share& share : shares) {
      Value crosses = share.is_tiled;
      for (int axis = 0; axis < last; ++axis) {
        if (share.first[axis] == chunk_.first[axis] && share.last[axis] == chunk_.last[axis]) continue;
        Value coordinate = row(b_.arena().axis(axis, INT32_MAX));
        crosses = b_.binary(Code::And, crosses, b_.binary(Code::LessEqual, share.first[axis], coordinate));
        crosses = b_.binary(Code::And, crosses, b_.binary(Code::Less, coordinate, share.last[axis]));
      }
      starts.push_back(b_.select(crosses, share.first[last], b_.index(-1)));
    }
    Value cursor = b_.variable(chunk_.first[last]);
    b_.repeat([&] {
      Value from = b_.read(cursor);
      Value gap_end = chunk_.last[last];
      Value resume = gap_end;
      for (auto [share, start] : llvm::zip(shares, starts)) {
        Value is_ahead = b_.binary(Code::LessEqual, from, start);
        Value is_next = b_.binary(Code::And, is_ahead, b_.binary(Code::Less, start, gap_end));
        gap_end = b_.select(is_next, start, gap_end);
        resume = b_.select(is_next, share.last[last], resume);
      }
      b_.loop(from, gap_end, b_.index(1), [&](Value coordinate) {
        ir::Emitter point = row;
        point.bind_axis(last, coordinate);
        store_points(b_, point, memories_, stores_);
      });
      b_.break_when(b_.binary(Code::Equal, resume, chunk_.last[last]));
      b_.write(cursor, resume);
    });
  }

  ir::Builder& b_;
  const Tiling& tiling_;

  Memories& memories_;
  ir::Emitter emitter_;
  std::vector<StagedOutput> stages_;
  Stores stores_;
  std::vector<Region> regions_;
  Bounds chunk_;
  std::vector<Position> later_;  ///< For each prefetch, the first point of the chunk that it serves.
};

}  // namespace

void emit_chunks(ir::Builder& builder, Memories& memories, const Tiling& tiling, const HostTarget& target,
                 Value first, Value last) {
  ChunkEmitter(builder, memories, tiling, target).emit(first, last);
  memories.release_all();
}

}  // namespace tvjit::host
