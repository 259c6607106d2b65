#include "compiler/host/choose/tiling.h"

#include <bit>

#include <llvm/ADT/Sequence.h>

#include "compiler/host/choose/chunk_size.h"
#include "compiler/host/choose/regions.h"
#include "compiler/host/table.h"

namespace tvjit::host {
namespace {

/// Points that differ along an axis with a stride cannot collide, unless the nest says so.
AxisSet colliding_axes(const Nest& nest, llvm::ArrayRef<Walk> walks) {
  AxisSet axes = 0;
  for (const Walk& walk : walks)
    for (int axis = 0; walk.is_store() && axis < walk.strides.size(); ++axis)
      if (nest.strides_overlap || !walk.strides[axis] || walk.constant_stride(axis) == 0)
        axes |= axis_bit(axis);
  return axes;
}

/// Whether each tile of `region` stores whole, aligned cache lines and nothing else.
bool stores_whole_lines(const Nest& nest, const Region& region) {
  const auto rank = static_cast<int>(region.tile.size());
  return llvm::all_of(accesses_of(region.stores, rank), [&](const Access& access) {
    if (!access.is_store()) return true;
    Substitution run_start;
    int64_t run = 1;
    for (int axis = rank - 1; axis >= 0 && access.constant_stride(axis) == run; --axis) {
      run_start.set_axis(axis, region.origin(axis));
      run *= region.tile[axis];
    }
    return run * size_of(access.type) % kLineBytes == 0 &&
           alignment_of(nest.buffers[access.buffer], run_start(access.offset), access.type) >= kLineBytes;
  });
}

class Chooser {
 public:
  Chooser(const Nest& nest, const HostTarget& target, const Box& box, Size size, const BoxSchedule& wish)
      : nest_(nest),
        target_(target),
        box_(box),
        size_(size),
        wish_(wish),
        zeros_(box.rank(), nest.arena->index(0)) {
    tiling_.extents = box.extents;
    tiling_.stores = without_adds(box.stores);
    walks_ = walks_of(tiling_.stores, zeros_, box.extents);
    if (nest.is_ordered) ordered_ = colliding_axes(nest, walks_);
    tiling_.may_repeat =
        !nest.is_ordered && tiling_.stores == box.stores &&
        llvm::none_of(nest.buffers, [](const Buffer& b) { return b.is_read && b.is_written; });
    tiling_.work = operations_of(tiling_.stores) / 2 + 1;
    for (const Walk& walk : walks_) tiling_.work += size_of(walk.type);
  }

  Tiling choose() && {
    const int64_t wished = wish_.number("vector").value_or(0);
    if (llvm::is_contained({16, 32, 64}, wished) && wished <= target_.vector_bytes) {
      choose_regions(static_cast<int>(wished));
    } else if (wish_.method == "points") {
      tiling_.cost = kForbidden;  // The last resort.
    } else {
      choose_regions(target_.vector_bytes);
      // A vector as wide as a line is split by every misaligned access. Where there is little else to do,
      // half the width is faster.
      if (size_ == Size::Large && target_.vector_bytes == kLineBytes && only_moves_words() &&
          !streams_directly())
        choose_regions(kLineBytes / 2);
    }
    choose_least();
    const Dims typical = estimates_of(box_.extents);
    find_scans(typical);
    forget_cached_walks(typical);
    choose_writing();
    choose_orders(typical);
    follow_wish("order", tiling_.order);
    follow_wish("inner", tiling_.inner_order);
    // Finding an address may load an index, which in a write in place another thread may have replaced.
    if (wish_.flag("prefetch").value_or(size_ != Size::Small) && (tiling_.may_repeat || nest_.is_scatter))
      choose_prefetches();
    return std::move(tiling_);
  }

 private:
  [[nodiscard]] int64_t cached_bytes() const {
    return size_ == Size::Small ? target_.l1_bytes / kL1Parts : target_.l2_bytes / kCachedParts;
  }

  [[nodiscard]] double footprint(const Walk& walk, const Dims& extents) const {
    const Buffer& buffer = nest_.buffers[walk.buffer];
    return std::min(walk.runs(extents).fetched(), static_cast<double>(estimate(buffer.end - buffer.begin)));
  }

  /// A chunk that is no larger than the box.
  [[nodiscard]] Dims within_box(const Dims& chunk) const {
    Dims typical = estimates_of(box_.extents);
    for (auto [extent, size] : llvm::zip(typical, chunk))
      if (size != Tiling::kWhole) extent = std::min(extent, size);
    return typical;
  }

  [[nodiscard]] bool is_ordered(int axis) const { return (ordered_ & axis_bit(axis)) != 0; }

  [[nodiscard]] bool only_moves_words() const {
    return operations_of(tiling_.stores) <= 2 &&
           llvm::all_of(walks_, [](const Walk& walk) { return size_of(walk.type) >= 4; });
  }

  [[nodiscard]] bool streams_directly() const {
    return tiling_.regions.size() == 1 && tiling_.regions[0].stores == tiling_.stores &&
           stores_whole_lines(nest_, tiling_.regions[0]);
  }

  void choose_regions(int vector_bytes) {
    const bool streams =
        wish_.word("stores").empty() ? size_ == Size::Large : wish_.word("stores") != "cached";
    Regions chosen = regions_of(
        nest_, box_,
        {vector_bytes, unpickable_bytes(target_), streams, ordered_, wish_.numbers("tile", box_.rank())},
        wish_);
    tiling_.method = chosen.method;
    tiling_.regions = std::move(chosen.regions);
    tiling_.cost = chosen.instructions * kBytesPerInstruction;
  }

  void choose_least() {
    for (int axis = 0; axis < box_.rank(); ++axis) {
      int64_t size = 1;
      for (const Region& region : tiling_.regions) size = std::max(size, region.tile[axis]);
      size = static_cast<int64_t>(std::bit_ceil<uint64_t>(size));
      tiling_.least.push_back(std::min(size, constant_of(box_.extents[axis]).value_or(size)));
    }
  }

  void find_scans(const Dims& typical) {
    for (Walk& walk : walks_) {
      walk.scan = scan_of(walk, typical, target_.l2_bytes / kCachedParts);
      if (walk.scan && !walk.table_fits(within_box(tiling_.least))) walk.scan.reset();
    }
  }

  /// What stays in the cache has no say in how memory is walked. Fetching single elements early costs about
  /// as much as waiting for them in L3.
  void forget_cached_walks(const Dims& typical) {
    std::erase_if(walks_, [&](const Walk& walk) {
      if (walk.picks_elements(typical) && !walk.scan)
        return size_ == Size::Small ||
               footprint(walk, typical) < static_cast<double>(target_.l3_bytes) / kCachedParts;
      return !walk.is_store() && footprint(walk, typical) < static_cast<double>(cached_bytes());
    });
  }

  [[nodiscard]] int64_t most_points() const {
    int64_t bytes = 0;
    for (const Store& store : tiling_.stores) bytes += size_of(store.value->type);
    return kMostStoredBytes / bytes;
  }

  [[nodiscard]] bool is_legal(const Dims& chunk) const {
    return llvm::all_of(llvm::seq(box_.rank()), [&](int axis) {
      const int64_t size = chunk[axis], extent = constant_of(box_.extents[axis]).value_or(INT64_MAX);
      if (is_ordered(axis) || size == Tiling::kWhole) return is_ordered(axis) && size == Tiling::kWhole;
      return size == extent || (size < extent && size % tiling_.least[axis] == 0);
    });
  }

  void choose_chunk(bool wants_stage) {
    const int64_t store_run_cost = tiling_.writing == Writing::Streamed ? kStreamedRunCost : kRaggedRunCost;
    // The search sees one point of each axis that runs in order, since a chunk must span those.
    Coordinates extents = box_.extents;
    for (int axis = 0; axis < box_.rank(); ++axis)
      if (is_ordered(axis)) extents[axis] = nest_.arena->index(1);
    const auto within = [&](int64_t bytes) {
      return host::choose_chunk(extents, tiling_.least, walks_, {most_points(), bytes, store_run_cost});
    };
    const Chunk in_l1 = within(target_.l1_bytes / kL1Parts), in_l2 = within(target_.l2_bytes / kL2Parts);
    // Leaving L1 has its price, but so have short runs of stores that no halo can finish.
    const bool cuts_rows = box_.rank() > 0 && in_l1.sizes.back() < estimate(extents.back());
    exceeds_l1_ = in_l2.cost * (cuts_rows ? kCostOfL2WithCutRows : kCostOfL2) < in_l1.cost ||
                  (wants_stage && !is_worth_staging(in_l1.sizes) && is_worth_staging(in_l2.sizes));
    tiling_.chunk = exceeds_l1_ ? in_l2.sizes : in_l1.sizes;
    for (int axis = 0; axis < box_.rank(); ++axis)
      if (is_ordered(axis)) tiling_.chunk[axis] = Tiling::kWhole;
    if (const auto wished = wish_.numbers("chunk", box_.rank()); wished && is_legal(*wished))
      tiling_.chunk = *wished;
    tiling_.cost += cost_of_chunks(estimates_of(box_.extents), within_box(tiling_.chunk), walks_,
                                   {.store_run_cost = store_run_cost});
  }

  /// Whether every point stores, each right after its neighbour.
  [[nodiscard]] bool stores_densely() const {
    return box_.rank() > 0 &&
           llvm::all_of(box_.stores, [](const Store& store) { return store.kind == StoreKind::Set; }) &&
           llvm::all_of(walks_, [&](const Walk& walk) {
             return !walk.is_store() ||
                    (is_true(walk.condition) && walk.constant_stride(box_.rank() - 1) == 1 &&
                     !llvm::is_contained(walk.strides, std::nullopt));
           });
  }

  [[nodiscard]] bool stores_in_runs(const Dims& chunk, double least_bytes) const {
    return llvm::all_of(walks_, [&](const Walk& walk) {
      return !walk.is_store() || walk.runs(within_box(chunk)).bytes >= least_bytes;
    });
  }

  [[nodiscard]] bool is_worth_staging(const Dims& chunk) const {
    return product_over(chunk) <= most_points() && stores_in_runs(chunk, kLeastStagedRun);
  }

  void choose_writing() {
    // Streamed stores slow down a gather that waits on memory for each element.
    const bool waits = llvm::any_of(walks_, [&](const Walk& walk) {
      return !walk.scan && walk.picks_elements(estimates_of(box_.extents));
    });
    const llvm::StringRef wished = wish_.word("stores");
    const bool streams = (wished.empty() ? size_ == Size::Large && !waits : wished != "cached") &&
                         tiling_.may_repeat && stores_densely();
    if (streams && wished != "staged" && streams_directly()) tiling_.writing = Writing::Streamed;
    const bool wants_stage = streams && tiling_.writing == Writing::Cached;
    choose_chunk(wants_stage);
    if (!wants_stage || !is_worth_staging(tiling_.chunk)) return;
    tiling_.writing = Writing::Staged;
    choose_halo();
  }

  /// Writing a line in two parts costs more than computing it twice, and short rows have many such lines.
  void choose_halo() {
    const int last = box_.rank() - 1;
    if (wish_.flag("overlap") == false || tiling_.chunk[last] >= estimate(box_.extents[last])) return;
    for (const Store& store : tiling_.stores) {
      // The buffer may start at any multiple of its alignment.
      const int size = size_of(store.value->type);
      const Expr start = nest_.arena->axis(box_.rank(), kLineBytes) *
                         std::max(nest_.buffers[store.buffer].alignment / size, 1);
      const Group group =
          with_offset({&kMemory, true, store.buffer, size, {}, 1, {store}}, store.offset + start);
      const Overlap overlap =
          overlap_for(group, footprint_of(group, within_box(tiling_.chunk)), tiling_.least);
      if (overlap.axis == last) tiling_.halo = std::max(tiling_.halo, overlap.halo);
    }
  }

  /// The points of an ordered nest have no choice.
  void follow_wish(const char* name, llvm::SmallVectorImpl<int>& order) const {
    const std::optional<Dims> wished = wish_.numbers(name, box_.rank());
    if (wished && !nest_.is_ordered && std::ranges::is_permutation(*wished, order))
      order.assign(wished->begin(), wished->end());
  }

  /// Chunks follow the largest source, unless threads would then write to neighbouring lines in the cache.
  void choose_orders(const Dims& typical) {
    tiling_.order = tiling_.inner_order = llvm::to_vector<8>(llvm::seq(box_.rank()));
    const Walk* largest = nullptr;
    for (const Walk& walk : walks_)
      if (!walk.is_store() && (!largest || footprint(walk, typical) > footprint(*largest, typical)))
        largest = &walk;
    if (!largest || nest_.is_ordered) return;
    const llvm::SmallVector<int, 8> by_source(llvm::reverse(largest->order));
    if (size_ == Size::Large || stores_in_runs(tiling_.chunk, kLeastOwnRun)) tiling_.order = by_source;
    // A line that one tile loads in part would not last in L1 until a row of tiles is done.
    if (exceeds_l1_) tiling_.inner_order = by_source;
    // A table stays in the cache while the chunks that pick from it follow each other.
    const auto scanned =
        llvm::find_if(walks_, [&](const Walk& walk) { return walk.scans(within_box(tiling_.chunk)); });
    if (scanned == walks_.end()) return;
    llvm::erase(tiling_.order, scanned->scan->axis);
    tiling_.order.push_back(scanned->scan->axis);
  }

  void choose_prefetches() {
    const Dims chunk = within_box(tiling_.chunk);
    double loaded = 1;
    for (const Walk& walk : walks_) loaded += walk.is_store() ? 0 : walk.runs(chunk).fetched();
    const auto least_lead = std::clamp<int64_t>(std::llround(kBytesAhead / loaded), 1, kMostChunksAhead / 4);
    std::vector<std::pair<const Walk*, int64_t>> leads;
    for (const Walk& walk : llvm::reverse(walks_)) {
      if (walk.is_store() && tiling_.writing != Writing::Cached) continue;
      // An index must have arrived by the time that it tells what to fetch.
      int64_t lead = least_lead;
      for (const auto& [user, theirs] : leads)
        if (llvm::is_contained(nodes_under(user->offset, Kind::Load), walk.load))
          lead = std::clamp(theirs + least_lead, lead, kMostChunksAhead);
      Prefetch prefetch{walk.buffer, nest_.arena->index(lead)};
      if (walk.scans(chunk) && walk.scan->axis == tiling_.order.back())
        prefetch = {walk.buffer, tiling_.chunk_counts().back() + lead, walk.scan->axis};
      else
        leads.emplace_back(&walk, lead);
      if (std::ranges::count(tiling_.prefetches, walk.buffer, &Prefetch::buffer) == 0)
        tiling_.prefetches.push_back(prefetch);
    }
  }

  const Nest& nest_;
  const HostTarget& target_;
  const Box& box_;
  Size size_;
  const BoxSchedule& wish_;
  Coordinates zeros_;
  std::vector<Walk> walks_;
  AxisSet ordered_ = 0;
  bool exceeds_l1_ = false;
  Tiling tiling_;
};

}  // namespace

Tiling choose_tiling(const Nest& nest, const HostTarget& target, const Box& box, Size size,
                     const BoxSchedule& wish) {
  return Chooser(nest, target, box, size, wish).choose();
}

}  // namespace tvjit::host
