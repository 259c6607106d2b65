// The choices for a box with folds.
#include <llvm/ADT/SetVector.h>

#include "compiler/host/choose/tile_size.h"
#include "compiler/host/choose/tiling.h"
#include "compiler/host/table.h"
#include "compiler/index/value.h"
#include "compiler/kernel/fold.h"

namespace tvjit::host {
namespace {

/// Whether all that `stores` write along the box's last axis is whole, aligned cache lines.
bool stores_whole_lines(const Nest& nest, const Box& box, llvm::ArrayRef<Store> stores) {
  const int last = box.rank() - 1;
  return llvm::all_of(accesses_of(stores, box.rank()), [&](const Access& access) {
    const Expr start = Substitution().set_axis(last, nest.arena->index(0))(access.offset);
    return !access.is_store() ||
           (access.constant_stride(last) == 1 &&
            known_divisor(box.extents[last] * size_of(access.type)) % kLineBytes == 0 &&
            alignment_of(nest.buffers[access.buffer], start, access.type) >= kLineBytes);
  });
}

/// Arithmetic on narrow floats widens its operands and rounds its result.
int64_t cost_of_repeating(Expr value) {
  const auto is_narrow = [](Expr node) {
    return node->kind == Kind::Apply && is_float(node->type) && size_of(node->type) < 4 &&
           node->depends_on(1);
  };
  return operations_of(value, axis_bit(1)) + kRoundingCost * llvm::count_if(nodes_under(value), is_narrow);
}

/// The values of `phase` that `later` uses, and that cost more to work out again than to load.
llvm::SmallSetVector<Expr, 4> worth_keeping(const Phase& phase, const Phase& later) {
  const auto known = nodes_under(roots_of(phase.stores));
  llvm::SmallSetVector<Expr, 16> open;
  llvm::SmallSetVector<Expr, 4> kept;
  for (const Store& store : later.stores) open.insert(store.value);
  for (size_t k = 0; k < open.size(); ++k) {
    const Expr node = open[k];
    if (node->kind < Kind::Constant || !node->depends_on(1)) continue;
    if (!llvm::is_contained(known, node))
      open.insert(node->operands.begin(), node->operands.end());
    else if (cost_of_repeating(node) >= kWorthKeeping)
      kept.insert(node);
  }
  return kept;
}

void keep_values(const Nest& nest, Tiling& tiling) {
  const int64_t length = tiling.extents[1]->number;
  const int64_t batch = tiling.regions[0].tile[0];
  const auto scratch = static_cast<int>(nest.buffers.size());
  const Expr always = nest.arena->truth(true);
  llvm::SmallSetVector<Expr, 4> places;  // The loads of all that has been kept.
  for (auto [number, phase] : llvm::enumerate(tiling.phases)) {
    const auto laters = llvm::drop_begin(tiling.phases, number + 1);
    llvm::SmallSetVector<Expr, 4> values;
    for (const Phase& later : laters) values.set_union(worth_keeping(phase, later));
    for (const Expr value : values) {
      const auto instead = [&](const Phase& later, Expr other) {
        return substitute(later.stores, Substitution().replace(value, other));
      };
      // A value may take the place of one that no later phase then loads.
      const auto* free = llvm::find_if(places, [&](Expr place) {
        return place->type == value->type && llvm::none_of(laters, [&](const Phase& later) {
                 return llvm::is_contained(
                     nodes_under(roots_of(instead(later, constant_value(*nest.arena, value->type, 0)))),
                     place);
               });
      });
      const int size = size_of(value->type);
      const int64_t pitch = ceil_div(length * size, kLineBytes) * kLineBytes;
      Expr place = free == places.end() ? Expr() : *free;
      if (!place) {
        if (tiling.kept_bytes + batch * pitch > kMostKeptOfRow) continue;
        const Expr offset = nest.arena->axis(Tiling::kMemberAxis, batch) * (pitch / size) +
                            nest.arena->axis(1, length) + tiling.kept_bytes / size;
        tiling.kept_bytes += batch * pitch;
        places.insert(place = load(scratch, value->type, offset, always));
      }
      phase.stores.push_back({StoreKind::Set, scratch, place[0], value, always});
      for (Phase& later : laters) later.stores = instead(later, place);
    }
  }
}

class Chooser {
 public:
  Chooser(const Nest& nest, const HostTarget& target, const Box& box, Size size, const BoxSchedule& wish)
      : nest_(nest),
        target_(target),
        box_(box),
        size_(size),
        wish_(wish),
        length_(std::max<int64_t>(estimate(box.extents[1]), 1)),
        tiling_{.extents = box.extents, .stores = box.stores, .folds = box.folds, .phases = phases_of(box)},
        region_(tiling_.regions.emplace_back()) {
    for (int axis = 0; axis < box.rank(); ++axis) tiling_.order.push_back(axis);
    for (const Phase& phase : tiling_.phases) {
      operations_ = std::max(operations_, operations_of(phase.stores));
      tiling_.work += operations_of(phase.stores) / 2;
      for (const Store& store : phase.stores) widest_ = std::max(widest_, size_of(store.value->type));
    }
    for (const Expr load : nodes_under(roots_of(box), Kind::Load)) {
      if (!load->depends_on(box.rank() - 1)) continue;
      widest_ = std::max(widest_, size_of(load->type));
      const bool moves_on = load->depends_on(box.rank() - 2) || load->depends_on(0);
      const int64_t bytes = moves_on ? bytes_for_each_point(load) : 0;
      if (bytes > 0 && streams_.insert(static_cast<int>(load->number))) bytes_ += bytes;
    }
    bytes_ = std::max<int64_t>(bytes_, 1);
    tiling_.work += bytes_;

    const int64_t wished = wish.number("vector").value_or(0);
    region_.vector_bytes = llvm::is_contained({16, 32, 64}, wished) && wished <= target.vector_bytes
                               ? static_cast<int>(wished)
                               : target.vector_bytes;
    region_.unpickable_bytes = unpickable_bytes(target);
    const Phase& last = tiling_.phases.back();
    const bool streams =
        wish.word("stores").empty() ? size == Size::Large : wish.word("stores") == "streamed";
    if (streams && last.folds.empty() && stores_whole_lines(nest, box, last.stores))
      tiling_.writing = Writing::Streamed;
  }

  Tiling choose() && {
    box_.rank() == 2 ? choose_rows() : choose_columns();
    tiling_.cost = 1 / static_cast<double>(product_over(region_.tile));
    return std::move(tiling_);
  }

 private:
  [[nodiscard]] Expr index(int64_t value) const { return nest_.arena->index(value); }

  /// None if the points come back to a small buffer again and again.
  [[nodiscard]] int64_t bytes_for_each_point(Expr load) const {
    const Buffer& buffer = nest_.buffers[load->number];
    if (estimate(buffer.end - buffer.begin) < estimate(volume_of(*nest_.arena, box_)) / kManyReads) return 0;
    const std::optional<Expr> step = stride_along(load[0], box_.rank() - 1);
    return size_of(load->type) *
           std::clamp<int64_t>(step ? std::abs(estimate(*step)) : 1, 1, kLongestShuffledStep);
  }

  void choose_rows() {
    tiling_.method = "rows";
    int widest_fold = 1;
    for (const Fold& fold : box_.folds) widest_fold = std::max(widest_fold, size_of(fold.value->type));
    const int64_t lanes = tiling_.fold_lanes = region_.vector_bytes / widest_fold;
    int64_t tile = lanes * (operations_ > kCostlyRow ? kRowVectors / 2 : kRowVectors);
    bool is_batched =
        length_ * bytes_ <= kLongestBatchedRow && estimate(box_.extents[0]) >= kLeastBatches * lanes;
    if (const auto sizes = wish_.numbers("tile", 2)) {
      is_batched = (*sizes)[0] > 1;
      tile = doubled(std::max<int64_t>(sizes->back(), 1) - 1);
    }
    const int64_t batch = is_batched ? lanes : 1;
    region_.tile = {batch, std::clamp(tile, lanes, kMostRegisters * lanes)};
    region_.lanes = static_cast<int>(
        std::clamp(kRegistersOfAValue * region_.vector_bytes / widest_, lanes, region_.tile[1]));

    // A length that changes may be far from its estimate.
    const int64_t rows = constant_of(box_.extents[1]) ? kRowChunkBytes / (length_ * bytes_) : 1;
    tiling_.chunk = {std::max<int64_t>(wish_.numbers("chunk", 2).value_or(Dims{rows})[0] / batch, 1) * batch,
                     Tiling::kWhole};
    // A later row is fetched while later phases work in the cache. With no index to load, a prefetch may run
    // past the end of its row.
    const bool gathers = llvm::any_of(roots_of(box_), [](Expr root) { return root->contains(Kind::Lookup); });
    if (tiling_.phases.size() == 1 && !gathers &&
        (length_ * bytes_ > kFoldBytesAhead || !constant_of(box_.extents[1])))
      prefetch(true, 1, index(ceil_div(kFoldBytesAhead / bytes_, region_.tile[1]) * region_.tile[1]));
    else
      prefetch(tiling_.phases.size() > 1 || length_ * bytes_ < kRowChunkBytes, 0,
               maximum(quotient(index(kFoldBytesAhead / bytes_), box_.extents[1]), index(batch)));
    if (constant_of(box_.extents[1]) && wish_.flag("keep").value_or(true)) keep_values(nest_, tiling_);
  }

  void choose_columns() {
    tiling_.method = "columns";
    const int64_t columns = estimate(box_.extents[2]);
    const int64_t widest_tile = kRegistersOfAValue * region_.vector_bytes / widest_;
    const std::optional<Dims> tile = wish_.numbers("tile", 3);
    int64_t width = std::clamp<int64_t>(tile ? tile->back() : widest_tile, 1, std::min(widest_tile, columns));
    if (constant_of(box_.extents[2]) != width) width = static_cast<int64_t>(std::bit_floor<uint64_t>(width));
    const int64_t registers = ceil_div(width * widest_, int64_t{region_.vector_bytes});
    const int64_t most_points = (operations_ > kCostlyRow ? kColumnVectors / 4 : kColumnVectors) / registers;
    int64_t points =
        std::clamp<int64_t>(tile ? (*tile)[1] : std::min(most_points, length_), 1, kColumnVectors);
    // A tile that takes the whole length needs no stack.
    if (constant_of(box_.extents[1]) != points)
      points = static_cast<int64_t>(
          std::bit_floor<uint64_t>(tile ? points : std::min(most_points, kColumnPoints)));
    region_.tile = {1, points, width};

    int64_t stacks = 0;
    for (const Fold& fold : box_.folds)
      stacks += int64_t{size_of(fold.value->type)} *
                (1 + (ir::needs_order(fold.op, fold.value->type) ? levels_of(box_.extents[1]) : 0));
    int64_t chunk = kColumnRunBytes / widest_;
    // Later phases read the chunk again, and every thread wants one.
    if (tiling_.phases.size() > 1)
      chunk = std::min(chunk, target_.l2_bytes / kCachedParts / (length_ * bytes_));
    chunk = std::min(chunk, estimate(box_.extents[0]) * columns / (kItemsForAThread * target_.threads));
    chunk = evened(std::max(chunk / width, int64_t{1}) * width, width, columns);
    if (const auto wished = wish_.numbers("chunk", 3)) chunk = wished->back();
    chunk = std::max<int64_t>(std::min(chunk, kMostStackBytes / stacks) / width, 1) * width;
    tiling_.chunk = {1, Tiling::kWhole, chunk};

    const int64_t lead = std::max(kFoldBytesAhead / (chunk * bytes_), region_.tile[1]);
    if (2 * lead < length_)
      prefetch(true, 1, index(lead));
    else
      prefetch(chunk >= columns, 0, index(ceil_div(lead, length_)));
  }

  void prefetch(bool is_worth_it, int axis, Expr lead) {
    if (!wish_.flag("prefetch").value_or(is_worth_it && size_ != Size::Small)) return;
    if (const Phase& last = tiling_.phases.back(); tiling_.writing == Writing::Cached && last.folds.empty())
      for (const Store& store : last.stores) streams_.insert(store.buffer);
    tiling_.lead_axis = axis;
    for (const int buffer : streams_) tiling_.prefetches.push_back({buffer, lead});
  }

  const Nest& nest_;
  const HostTarget& target_;
  const Box& box_;
  Size size_;
  const BoxSchedule& wish_;
  int64_t length_;
  Tiling tiling_;
  Region& region_;
  int widest_ = 1;
  int64_t operations_ = 0;                ///< Of the costliest phase.
  llvm::SmallSetVector<int, 4> streams_;  ///< The buffers through which the loads move on.
  int64_t bytes_ = 0;                     ///< What those fetch for each point.
};

}  // namespace

Tiling choose_folds(const Nest& nest, const HostTarget& target, const Box& box, Size size,
                    const BoxSchedule& wish) {
  return Chooser(nest, target, box, size, wish).choose();
}

}  // namespace tvjit::host
