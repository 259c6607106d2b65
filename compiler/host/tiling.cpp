#include "compiler/host/tiling.h"

#include <bit>
#include <cmath>
#include <numeric>

#include <llvm/ADT/Sequence.h>

#include "compiler/host/regions.h"
#include "compiler/host/search.h"
#include "compiler/host/table.h"
#include "compiler/support/fail.h"

namespace tvjit::host {
namespace {

/// Vector code takes milliseconds to compile, so only the boxes that matter have it.
constexpr int kMostTiledBoxes = 8;
/// In shorter runs, too many lines are written in part for staging to pay.
constexpr int64_t kLeastStagedRun = 256;
/// Threads that write shorter runs side by side take lines from each other.
constexpr int64_t kLeastOwnRun = 1024;
constexpr int64_t kLongestRunWithHalo = 1024;
/// Of the outputs of a chunk, which may be staged on the stack.
constexpr int64_t kMostStoredBytes = 64 << 10;
/// A larger L3 is shared by too many cores to count on.
constexpr int64_t kMostKeptBytes = 24 << 20;
/// Prefetches cover the latency of memory, and what they bring stays in L1.
constexpr double kBytesAhead = 12 << 10;
constexpr int64_t kMostChunksAhead = 32;
/// Of starting a run of stores, in bytes that could have been moved instead.
constexpr int64_t kStreamedRunCost = 64;
constexpr int64_t kRaggedRunCost = 256;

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

/// Where the bytes that a box moves can be expected.
enum class Size : uint8_t {
  Small,   ///< In the caches.
  Medium,  ///< Its sources may be in memory, but L3 has room for it all.
  Large,
};

Size size_class(const Nest& nest, const HostTarget& target) {
  const int64_t bytes = estimated_bytes(nest);
  if (bytes < kLargeBytes) return Size::Small;
  return bytes < std::min(target.l3_bytes / 4 * 3, kMostKeptBytes) ? Size::Medium : Size::Large;
}

class Chooser {
 public:
  Chooser(const Nest& nest, const HostTarget& target, const Box& box, Size size)
      : nest_(nest), target_(target), box_(box), size_(size), zeros_(box.rank(), nest.arena->index(0)) {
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

  Tiling choose(bool deserves_vectors) && {
    if (deserves_vectors) {
      choose_regions(target_.vector_bytes);
      // A vector as wide as a line is split by every misaligned access. Where there is little else to do,
      // half the width is faster.
      if (size_ == Size::Large && target_.vector_bytes == kLineBytes && only_moves_words() &&
          !streams_directly())
        choose_regions(kLineBytes / 2);
    }
    choose_least();
    const Dims typical = estimates_of(box_.extents);
    find_sweeps(typical);
    forget_cached_walks(typical);
    choose_writing();
    choose_orders(typical);
    // Finding an address may load an index, which in a write in place another thread may have replaced.
    if (size_ != Size::Small && (tiling_.may_repeat || nest_.is_scatter)) choose_prefetches();
    return std::move(tiling_);
  }

 private:
  [[nodiscard]] int64_t cached_bytes() const {
    return size_ == Size::Small ? target_.l1_bytes / 2 : target_.l2_bytes / 4;
  }

  [[nodiscard]] double footprint(const Walk& walk, const Dims& extents) const {
    const Buffer& buffer = nest_.buffers[walk.buffer];
    return std::min(walk.runs(extents).footprint(), static_cast<double>(estimate(buffer.end - buffer.begin)));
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
    tiling_.regions =
        regions_of(nest_, box_, {size_ == Size::Large, ordered_}, vector_bytes, unpickable_bytes(target_));
  }

  void choose_least() {
    for (int axis = 0; axis < box_.rank(); ++axis) {
      int64_t size = 1;
      for (const Region& region : tiling_.regions) size = std::max(size, region.tile[axis]);
      size = static_cast<int64_t>(std::bit_ceil<uint64_t>(size));
      tiling_.least.push_back(std::min(size, constant_of(box_.extents[axis]).value_or(size)));
    }
  }

  void find_sweeps(const Dims& typical) {
    for (Walk& walk : walks_) {
      walk.sweep = sweep_of(walk, typical, target_.l2_bytes / 4);
      if (walk.sweep && !walk.table_fits(within_box(tiling_.least))) walk.sweep.reset();
    }
  }

  /// What stays in the cache has no say in how memory is walked. Fetching single elements early costs about
  /// as much as waiting for them in L3.
  void forget_cached_walks(const Dims& typical) {
    std::erase_if(walks_, [&](const Walk& walk) {
      if (walk.picks_elements(typical) && !walk.sweep)
        return size_ == Size::Small || footprint(walk, typical) < static_cast<double>(target_.l3_bytes) / 4;
      return !walk.is_store() && footprint(walk, typical) < static_cast<double>(cached_bytes());
    });
  }

  [[nodiscard]] int64_t most_points() const {
    int64_t bytes = 0;
    for (const Store& store : tiling_.stores) bytes += size_of(store.value->type);
    return kMostStoredBytes / bytes;
  }

  void choose_chunk(bool wants_stage) {
    const int64_t store_run_cost = tiling_.writing == Writing::Streamed ? kStreamedRunCost : kRaggedRunCost;
    // The search sees one point of each axis that runs in order, since a chunk must span those.
    Coordinates extents = box_.extents;
    for (int axis = 0; axis < box_.rank(); ++axis)
      if (is_ordered(axis)) extents[axis] = nest_.arena->index(1);
    // Two chunks are in the cache at a time, one being fetched or streamed.
    const Chunk in_l1 = host::choose_chunk(extents, tiling_.least, walks_,
                                           {most_points(), target_.l1_bytes / 2, store_run_cost});
    const Chunk in_l2 = host::choose_chunk(extents, tiling_.least, walks_,
                                           {most_points(), target_.l2_bytes / 8, store_run_cost});
    // Leaving L1 has its price, but so have short runs of stores that no halo can finish.
    const bool cuts_rows = box_.rank() > 0 && in_l1.sizes.back() < estimate(extents.back());
    exceeds_l1_ = in_l2.cost * (cuts_rows ? 1.7 : 1.25) < in_l1.cost ||
                  (wants_stage && !is_worth_staging(in_l1.sizes) && is_worth_staging(in_l2.sizes));
    tiling_.chunk = exceeds_l1_ ? in_l2.sizes : in_l1.sizes;
    for (int axis = 0; axis < box_.rank(); ++axis)
      if (is_ordered(axis)) tiling_.chunk[axis] = Tiling::kWhole;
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
    return product_of(chunk) <= most_points() && stores_in_runs(chunk, kLeastStagedRun);
  }

  void choose_writing() {
    // Streamed stores slow down a gather that waits on memory for each element.
    const bool waits = llvm::any_of(walks_, [&](const Walk& walk) {
      return !walk.sweep && walk.picks_elements(estimates_of(box_.extents));
    });
    const bool streams = size_ == Size::Large && !waits && tiling_.may_repeat && stores_densely();
    if (streams && streams_directly()) tiling_.writing = Writing::Streamed;
    const bool wants_stage = streams && tiling_.writing == Writing::Cached;
    choose_chunk(wants_stage);
    if (!wants_stage || !is_worth_staging(tiling_.chunk)) return;
    tiling_.writing = Writing::Staged;
    choose_halo();
  }

  /// Writing a line in two parts costs more than computing it twice, and short rows have many such lines.
  void choose_halo() {
    const int last = box_.rank() - 1;
    if (tiling_.chunk[last] >= estimate(box_.extents[last])) return;
    for (const Store& store : tiling_.stores) {
      const DType type = store.value->type;
      const Expr row = Substitution().set_axis(last, zeros_[last])(store.offset);
      if (tiling_.chunk[last] * size_of(type) <= kLongestRunWithHalo &&
          alignment_of(nest_.buffers[store.buffer], row, type) < kLineBytes)
        tiling_.halo = std::max({tiling_.halo, tiling_.least[last], int64_t{kLineBytes / size_of(type)}});
    }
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
    const auto swept =
        llvm::find_if(walks_, [&](const Walk& walk) { return walk.sweeps(within_box(tiling_.chunk)); });
    if (swept == walks_.end()) return;
    llvm::erase(tiling_.order, swept->sweep->axis);
    tiling_.order.push_back(swept->sweep->axis);
  }

  void choose_prefetches() {
    const Dims chunk = within_box(tiling_.chunk);
    double loaded = 1;
    for (const Walk& walk : walks_) loaded += walk.is_store() ? 0 : walk.runs(chunk).footprint();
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
      if (walk.sweeps(chunk) && walk.sweep->axis == tiling_.order.back())
        prefetch = {walk.buffer, tiling_.chunk_counts().back() + lead, walk.sweep->axis};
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
  Coordinates zeros_;
  std::vector<Walk> walks_;
  AxisSet ordered_ = 0;
  bool exceeds_l1_ = false;
  Tiling tiling_;
};

}  // namespace

Expr Region::origin(int axis) const {
  if (is_whole(axis)) return lower[axis];
  const int64_t unit = grain[axis];
  const int64_t first = std::max<int64_t>(lower[axis]->range.low, 0);
  const int64_t last = std::max(first, upper[axis]->range.high - tile[axis]);
  return lower[axis]->arena->axis(axis, Range{first / unit, last / unit}) * unit;
}

Expr Region::start() const {
  return upper.back()->arena->axis(start_axis(),
                                   Range{0, std::max<int64_t>(upper.back()->range.high - 1, 1)});
}

Coordinates Tiling::chunk_counts() const {
  Coordinates counts;
  for (const int axis : order)
    counts.push_back(spans(axis) ? extents[axis]->arena->index(1) : ceil_div(extents[axis], chunk[axis]));
  return counts;
}

std::vector<Tiling> choose_tilings(const Nest& nest, const HostTarget& target) {
  Dims points;
  for (const Box& box : nest.boxes) points.push_back(product_of(estimates_of(box.extents)));
  const int64_t total = std::accumulate(points.begin(), points.end(), int64_t{0});
  const Size size = size_class(nest, target);

  llvm::SmallVector<int> by_size = llvm::to_vector(llvm::seq(points.size()));
  llvm::sort(by_size, [&](int a, int b) { return std::pair(-points[a], a) < std::pair(-points[b], b); });
  by_size.truncate(std::min<size_t>(by_size.size(), kMostTiledBoxes));

  std::vector<Tiling> tilings;
  for (int k = 0; k < points.size(); ++k) {
    const bool matters = points[k] >= total / kLeastShare;
    tilings.push_back(Chooser(nest, target, nest.boxes[k], matters ? size : Size::Small)
                          .choose(matters && llvm::is_contained(by_size, k)));
  }
  return tilings;
}

std::string to_string(const Tiling& tiling) {
  constexpr std::array kWritings{"cached", "streamed", "staged and streamed"};
  Dims chunk = tiling.chunk;
  for (int axis = 0; axis < tiling.rank(); ++axis)
    if (chunk[axis] == Tiling::kWhole) chunk[axis] = estimate(tiling.extents[axis]);
  std::string text = format("{0} in chunks of {1}", estimates_of(tiling.extents), chunk);
  for (const Region& region : tiling.regions) text += format(", tiles of {0}", region.tile);
  if (tiling.regions.empty()) text += ", one point at a time";
  return text + format("; stores are {0}{1}", kWritings[static_cast<int>(tiling.writing)],
                       tiling.prefetches.empty() ? "" : ", loads prefetched");
}

}  // namespace tvjit::host
