// The schedules that the host takes, and which boxes are worth the most care.
#include <numeric>

#include <llvm/ADT/Sequence.h>

#include "compiler/host/choose/tiling.h"

namespace tvjit::host {
namespace {

Size size_class(const Nest& nest, const HostTarget& target) {
  const int64_t bytes = estimated_bytes(nest);
  if (bytes < kLargeBytes) return Size::Small;
  const double kept = std::min(static_cast<double>(target.l3_bytes) * kKeptShare, kMostKeptBytes);
  return static_cast<double>(bytes) < kept ? Size::Medium : Size::Large;
}

BoxSchedule schedule_of(const Tiling& tiling) {
  BoxSchedule schedule{tiling.method};
  if (!tiling.regions.empty())
    schedule = schedule.with("vector", Dims{tiling.regions[0].vector_bytes})
                   .with("tile", schedule.method == "pieces" ? Dims{} : tiling.regions[0].tile);
  schedule = schedule.with("chunk", tiling.chunk);
  const auto axes = [](llvm::ArrayRef<int> order) {
    return Dims(std::vector<int64_t>(order.begin(), order.end()));
  };
  if (tiling.rank() > 1 && tiling.folds.empty())
    schedule = schedule.with("order", axes(tiling.order)).with("inner", axes(tiling.inner_order));
  schedule = schedule.with("stores", kWritingNames[static_cast<int>(tiling.writing)]);
  if (tiling.writing == Writing::Staged) schedule = schedule.with_flag("overlap", tiling.halo > 0);
  if (schedule.method == "rows") schedule = schedule.with_flag("keep", tiling.kept_bytes > 0);
  return schedule.with_flag("prefetch", !tiling.prefetches.empty());
}

}  // namespace

KernelPlan plan_kernel(const Nest& nest, const HostTarget& target, const Schedule& wish) {
  Dims points;
  for (const Box& box : nest.boxes) points.push_back(product_over(estimates_of(box.extents)));
  const int64_t total = std::accumulate(points.begin(), points.end(), int64_t{0});
  const Size size = size_class(nest, target);
  auto by_size = llvm::to_vector(llvm::seq(points.size()));
  llvm::stable_sort(by_size, [&](int a, int b) { return points[a] > points[b]; });

  KernelPlan kernel;
  kernel.schedule.boxes.resize(nest.boxes.size());
  for (int k = 0; k < points.size(); ++k) {
    const size_t place = llvm::find(by_size, k) - by_size.begin();
    const bool matters = points[k] >= total / kLeastShare;
    BoxSchedule wished = wish.box(place);
    if (wished.method == "auto" && (!matters || place >= kMostTiledBoxes)) wished.method = "points";
    kernel.tilings.push_back((nest.boxes[k].folds.empty() ? choose_tiling : choose_folds)(
        nest, target, nest.boxes[k], matters ? size : Size::Small, wished));
    kernel.schedule.boxes[place] = schedule_of(kernel.tilings.back());
    if (place == 0) kernel.largest = k;
  }
  if (nest.takes_turns && !nest.is_wide) {
    // The major box with the largest chunks, unless those are too few for the threads.
    const auto chunks = [&](int k) {
      return points[k] < total / kMajorShare ? INT64_MAX
                                             : product_over(estimates_of(kernel.tilings[k].chunk_counts()));
    };
    const int coarsest = static_cast<int>(*std::ranges::min_element(by_size, {}, chunks));
    if (chunks(coarsest) >= kItemsForAThread * target.threads) kernel.pacemaker = coarsest;
  }
  return kernel;
}

llvm::ArrayRef<Rule> rules_of(const HostTarget& /*target*/) {
  static constexpr Rule kRules[] = {
      {"whole", "this method needs a tile of more than one point"},
      {"pieces", "this method needs a box with an interior that is simpler than its borders"},
      {"straightened", "this method needs a division that changes along the last axis"},
      {"points", "this method takes any box with no folds"},
      {"rows", "this method is the one for a box with folds and no columns"},
      {"columns", "this method is the one for a box with folds and columns"},
      {"vector=", "all methods but `points` take 16, 32 or 64 bytes, up to what the processor has"},
      {"tile=",
       "`whole` and `straightened` take a power of two or the whole extent for each axis, with at most 1024 "
       "points, and 1 where points must run in order; `rows` takes 1 or a vector of rows, by 1 to 16 vectors "
       "of points; `columns` takes 1 row, by up to 32 points, by up to 4 vectors of columns"},
      {"chunk=",
       "it has a multiple of the tile or the whole extent for each axis, and 0 where points must run in "
       "order"},
      {"order=", "it lists each of several axes once, and a scatter has no choice"},
      {"inner=", "it lists each of several axes once, and a scatter has no choice"},
      {"stores=",
       "it is `cached`, or else each point writes the next element and reads no output: `streamed` needs "
       "tiles of aligned cache lines, and `staged` chunks of up to 64 KiB in runs of 256 bytes or more"},
      {"overlap=", "it is `yes` or `no` for staged stores, and needs chunks that cut short, misaligned rows"},
      {"keep=",
       "it is `yes` or `no` for `rows`, and needs a short, fixed row and a value that two phases share"},
      {"prefetch=", "it is `yes` or `no`, and needs memory that outgrows L1 and is not written in place"}};
  return kRules;
}

std::vector<BoxSchedule> alternatives_to(const KernelPlan& kernel) {
  if (kernel.tilings.empty()) return {};
  const Tiling& tiling = kernel.tilings[kernel.largest];
  const BoxSchedule& best = kernel.schedule.boxes[0];
  std::vector<BoxSchedule> wishes{{"whole"},
                                  {"pieces"},
                                  {"straightened"},
                                  {"points"},
                                  best.with_flag("prefetch", tiling.prefetches.empty()),
                                  best.with_flag("overlap", tiling.halo == 0)};
  if (tiling.kept_bytes > 0) wishes.push_back(best.with_flag("keep", false));
  for (const char* writing : kWritingNames) wishes.push_back(BoxSchedule{}.with("stores", writing));
  for (const char* name : {"order", "inner"}) {
    Dims axes = best.numbers(name, tiling.rank()).value_or(Dims{});
    std::ranges::reverse(axes);
    wishes.push_back(best.with(name, axes));
  }
  for (const Dims& chunk : neighbours_of(tiling.chunk)) wishes.push_back(best.with("chunk", chunk));
  if (tiling.regions.empty()) return wishes;
  for (const Dims& tile : neighbours_of(tiling.regions[0].tile)) wishes.push_back(best.with("tile", tile));
  for (const Dims& bytes : neighbours_of({tiling.regions[0].vector_bytes}))
    wishes.push_back(BoxSchedule{}.with("vector", bytes));
  return wishes;
}

}  // namespace tvjit::host
