// The methods with no shared memory.
#include "compiler/cuda/choose/methods.h"
#include "compiler/cuda/choose/pack.h"
#include "compiler/cuda/choose/probe.h"
#include "compiler/cuda/choose/spread.h"
#include "compiler/schedule/guard.h"

namespace tvjit::cuda {
namespace {

DirectPlan plan_of(const char* method, const Box& box, const Dims& pack) {
  DirectPlan plan{method, pack};
  llvm::SmallVector<Overrun> overruns;
  Coordinates reach;
  for (int axis = 0; axis < box.rank(); ++axis) {
    const Expr extent = box.extents[axis];
    plan.counts.push_back(ceil_div(extent, pack[axis]));
    // The threads that the last block has to spare carry on along the first axis.
    const int64_t spare = axis == 0 ? kThreads * kMostSteps : 0;
    reach.push_back(plan.counts.back() + spare);
    if (spare > 0 || known_divisor(extent) % pack[axis] != 0)
      overruns.push_back({axis, (spare + 1) * pack[axis], extent});
  }
  plan.stores = stores_of_pack(guarded(box.stores, overruns), pack, reach);
  return plan;
}

/// Whether neighbouring points load from anywhere in a large range, which no schedule can help.
bool is_scattered(const Group& group, int lanes) {
  Dims row = Dims::filled(lanes + 1, 1);
  row[lanes] = kThreads;
  return !group.is_store && llvm::any_of(group.terms, [&](Term far) {
    if (!far.atom->contains(Kind::Lookup) || !far.atom->depends_on(lanes)) return false;
    const auto is_near = [&](Term term) {
      return term.atom->kind == Kind::Axis && !far.atom->depends_on(static_cast<int>(term.atom->number)) &&
             std::abs(term.coefficient) < kSectorBytes / group.size;
    };
    return (span_of(far.atom, row).first * far.coefficient).width() * group.size > kMemory.longest_row &&
           llvm::none_of(group.terms, is_near);
  });
}

/// What the first block asks for.
struct Sectors {
  int64_t requested = 0, distinct = 0;
  int64_t narrow = 0;  ///< Those that accesses of less than a vector ask for.
  int64_t used_bytes = 0;
};

Sectors sectors_of(const Nest& nest, const DirectPlan& plan, llvm::ArrayRef<int> ignored_buffers = {}) {
  Dims counts;
  for (const Expr count : plan.counts) counts.push_back(estimate(count));
  std::vector<Dims> points;
  for (int64_t thread = 0; thread < std::min<int64_t>(kThreads, product_over(counts)); ++thread)
    points.push_back(coordinates_of(thread, counts));

  Sectors all;
  llvm::SmallVector<int64_t> touched;
  for (const Request& request : requests_of(nest, plan.stores)) {
    if (llvm::is_contained(ignored_buffers, request.buffer)) continue;
    Probe probe(request);
    for (size_t first = 0; first < points.size(); first += kWarp) {
      llvm::SmallVector<int64_t, kWarp> sectors;
      for (const Dims& point : llvm::ArrayRef(points).drop_front(first).take_front(kWarp))
        sectors.push_back(probe.address(point) / kSectorBytes);
      all.used_bytes += std::ssize(sectors) * request.width;
      sectors.truncate(count_distinct(sectors));
      all.requested += std::ssize(sectors);
      if (request.width < kVectorBytes) all.narrow += std::ssize(sectors);
      for (const int64_t sector : sectors)
        touched.push_back(llvm::hash_combine(request.is_store, request.buffer, sector));
    }
  }
  all.distinct = count_distinct(touched);
  return all;
}

/// Whether the first block uses wide accesses and whole sectors, and asks for each sector about once.
bool is_efficient(const Nest& nest, const Box& box, const DirectPlan& plan) {
  llvm::SmallVector<int, 2> scattered;
  for (const Group& group : groups_of(box.stores, kMemory))
    if (is_scattered(group, lane_axis(plan.pack, box.extents))) scattered.push_back(group.buffer);
  const Sectors all = sectors_of(nest, plan, scattered);
  const auto share = [&](int64_t sectors) {
    return static_cast<double>(sectors) / static_cast<double>(all.requested);
  };
  return all.requested > 0 && share(all.distinct) >= kLeastDistinct &&
         share(all.used_bytes / kSectorBytes) >= kLeastUsed && share(all.narrow) <= kMostNarrow;
}

/// Stretches the pack along one outer axis, so that its points share work: best of all loads that do not
/// depend on that axis, and else the divisions that find their coordinates.
Dims stretched(Dims pack, const Box& box, const Effort& effort) {
  const std::vector<Group> groups = groups_of(box.stores, kMemory);
  const int64_t stored = product_over(pack) * groups[0].size * std::ssize(box.stores);
  const int64_t room = std::min(
      {kMostSharing, kMostPackPoints / product_over(pack), ceil_div(effort.block_bytes / kThreads, stored)});
  const int lanes = lane_axis(pack, box.extents);
  int best = -1;
  int64_t most = -1, inner = 1;
  for (int axis = lanes - 1; axis >= 0 && room > 1; --axis) {
    inner *= ceil_div(estimate(box.extents[axis + 1]), pack[axis + 1]);
    int64_t bytes = 0;
    for (const Group& group : groups)
      if (!group.offset->depends_on(axis) && group.offset->depends_on(lanes))
        bytes += product_over(pack, group.offset->axes) * group.size * group.count();
    const int64_t extent = estimate(box.extents[axis]);
    const bool fills_packs =
        extent % room == 0 || extent >= 4 * room || constant_of(box.extents[axis]).value_or(room) < room;
    const bool is_worth_it = 4 * bytes >= stored || (lanes >= 2 && inner >= kWarp);
    if (pack[axis] == 1 && fills_packs && is_worth_it && bytes >= most)
      std::tie(best, most) = std::pair(axis, bytes);
  }
  if (best >= 0) pack[best] = std::min(constant_of(box.extents[best]).value_or(room), room);
  return pack;
}

/// How many packs a thread takes, to have enough bytes in flight.
int64_t steps_of(const Nest& nest, const DirectPlan& plan, const Effort& effort) {
  // Each step has axes of its own.
  const int64_t most = std::min<int64_t>(kMostSteps, kMaxAxes / plan.pack.size());
  if (const auto steps = effort.wish.number("steps")) return std::clamp<int64_t>(*steps, 1, most);
  int64_t loaded = 0, stored = 0;
  bool gathers = false;
  for (const Request& request : requests_of(nest, plan.stores)) {
    (request.is_store ? stored : loaded) += request.width;
    gathers |= request.offset->contains(Kind::Lookup);
  }
  // Of several loads for one store, a condition may let only one through.
  if (!gathers && stored > 0) loaded = std::min(loaded, stored);
  const int64_t in_flight = kBytesInFlight * (gathers ? 2 : 1) * kThreads / effort.threads;
  const int64_t wanted =
      std::min({ceil_div(in_flight, loaded > 0 ? loaded : kVectorBytes),
                ceil_div(effort.block_bytes / effort.threads, std::max<int64_t>((stored + loaded) / 2, 4)),
                kMostNodes / std::ssize(nodes_under(roots_of(plan.stores)))});
  return static_cast<int64_t>(std::bit_floor<uint64_t>(std::clamp<int64_t>(wanted, 1, most)));
}

Part with_steps(const Nest& nest, DirectPlan plan, const Effort& effort) {
  plan.steps = steps_of(nest, plan, effort);
  const Expr blocks = ceil_div(volume_of(*nest.arena, Box{plan.counts}), effort.threads * plan.steps);
  return {std::move(plan), blocks};
}

}  // namespace

std::optional<Part> plan_vectors(const Nest& nest, const Box& box, const Effort& effort) {
  Dims pack = Dims::filled(box.rank(), 1);
  for (const Group& group : main_groups(box))
    if (group.is_store || box.stores[0].kind == StoreKind::Discard)
      pack = aligned_pack(pack, group, box.extents, kVectorBytes, kMostPackPoints);
  if (effort.wish.method == "vectors")
    return with_steps(nest, plan_of("vectors", box, wished_pack(box, effort.wish).value_or(pack)), effort);
  for (const Dims& candidate : {stretched(pack, box, effort), pack})
    if (DirectPlan plan = plan_of("vectors", box, candidate); is_efficient(nest, box, plan))
      return with_steps(nest, std::move(plan), effort);
  return std::nullopt;
}

Part plan_elements(const Nest& nest, const Box& box, const Effort& effort) {
  return with_steps(nest, plan_of("elements", box, Dims::filled(box.rank(), 1)), effort);
}

double cost_of(const Nest& nest, const DirectPlan& plan) {
  const double work = spreads_of(nest, {plan.stores, Dims::filled(plan.pack.size(), 1)}, 1, 1)[0].work;
  const double sectors = static_cast<double>(sectors_of(nest, plan).requested) / kThreads;
  return (work / kWarp * kCyclesPerInstruction + sectors * kCyclesPerSector) /
         static_cast<double>(product_over(plan.pack));
}

}  // namespace tvjit::cuda
