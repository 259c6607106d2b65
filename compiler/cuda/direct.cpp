// The schedules with no shared memory: the packs of a box, in row-major order, are dealt out to the threads.
#include "compiler/cuda/box_schedule.h"
#include "compiler/cuda/footprint.h"
#include "compiler/cuda/guard.h"
#include "compiler/cuda/pack.h"
#include "compiler/cuda/points.h"
#include "compiler/cuda/probe.h"
#include "compiler/support/fail.h"

namespace tvjit::cuda {
namespace {

using ir::Code;
using ir::Value;

constexpr int kMostSteps = 8;
constexpr int kMostPoints = 64;
/// Of all steps together, to bound the time to compile.
constexpr size_t kMostNodes = 512;
/// How far a pack stretches along an outer axis.
constexpr int64_t kMostSharing = 8;
/// Twice what keeps an H100 busy when all its threads are resident.
constexpr int64_t kBytesInFlight = 32;

/// What vectors must reach, as parts of the sectors that a block asks for.
constexpr double kLeastDistinct = 0.91;
constexpr double kLeastUsed = 0.7;
constexpr double kMostNarrow = 0.1;

struct Walk {
  Dims pack;
  Coordinates counts;  ///< Of packs, on each axis.
  Stores stores;       ///< Of one pack.
};

Walk walk_of(const Box& box, const Dims& pack) {
  Walk walk{pack};
  llvm::SmallVector<Overrun> overruns;
  Coordinates reach;
  for (int axis = 0; axis < box.rank(); ++axis) {
    const Expr extent = box.extents[axis];
    walk.counts.push_back(ceil_div(extent, pack[axis]));
    // The threads that the last block has to spare carry on along the first axis.
    const int64_t spare = axis == 0 ? kThreads * kMostSteps : 0;
    reach.push_back(walk.counts.back() + spare);
    if (spare > 0 || known_divisor(extent) % pack[axis] != 0)
      overruns.push_back({axis, (spare + 1) * pack[axis], extent});
  }
  walk.stores = stores_of_pack(guarded(box.stores, overruns), pack, reach);
  return walk;
}

/// Whether neighbouring points load from anywhere in a large range, which no schedule can help.
bool is_scattered(const Stream& stream, int lanes) {
  Dims row = Dims::filled(lanes + 1, 1);
  row[lanes] = kThreads;
  return !stream.is_store && llvm::any_of(stream.terms, [&](Term far) {
    if (!far.atom->contains(Kind::Lookup) || !far.atom->depends_on(lanes)) return false;
    const auto is_near = [&](Term term) {
      return term.atom->kind == Kind::Axis && !far.atom->depends_on(static_cast<int>(term.atom->number)) &&
             std::abs(term.coefficient) < kSectorBytes / stream.size;
    };
    return (span_of(far.atom, row).first * far.coefficient).width() * stream.size > kLongestRowBytes &&
           llvm::none_of(stream.terms, is_near);
  });
}

/// Whether the first block uses wide accesses and whole sectors, and asks for each sector about once.
bool is_efficient(const Nest& nest, const Box& box, const Walk& walk) {
  llvm::SmallVector<int, 2> scattered;
  for (const Stream& stream : streams_of(box.stores))
    if (is_scattered(stream, lane_axis(walk.pack, box.extents))) scattered.push_back(stream.buffer);
  Dims counts;
  for (const Expr count : walk.counts) counts.push_back(estimate(count));
  std::vector<Dims> points;
  for (int64_t thread = 0; thread < std::min<int64_t>(kThreads, product_over(counts)); ++thread)
    points.push_back(coordinates_of(thread, counts));

  int64_t requested = 0, narrow_sectors = 0, bytes = 0;
  llvm::SmallVector<int64_t> touched;
  for (const Request& request : requests_of(nest, walk.stores)) {
    if (llvm::is_contained(scattered, request.buffer)) continue;
    Probe probe(request);
    for (size_t first = 0; first < points.size(); first += kWarp) {
      llvm::SmallVector<int64_t, kWarp> sectors;
      for (const Dims& point : llvm::ArrayRef(points).drop_front(first).take_front(kWarp))
        sectors.push_back(probe.address(point) / kSectorBytes);
      bytes += std::ssize(sectors) * request.width;
      sectors.truncate(count_distinct(sectors));
      requested += std::ssize(sectors);
      if (request.width < kVectorBytes) narrow_sectors += std::ssize(sectors);
      for (const int64_t sector : sectors)
        touched.push_back(llvm::hash_combine(request.is_store, request.buffer, sector));
    }
  }
  const auto share = [&](int64_t sectors) {
    return static_cast<double>(sectors) / static_cast<double>(requested);
  };
  return requested > 0 && share(count_distinct(touched)) >= kLeastDistinct &&
         share(bytes / kSectorBytes) >= kLeastUsed && share(narrow_sectors) <= kMostNarrow;
}

/// Stretches the pack along one outer axis, so that its points share work: best of all loads that do not
/// depend on that axis, and else the divisions that find their coordinates.
Dims stretched(Dims pack, const Box& box, const Effort& effort) {
  const std::vector<Stream> streams = streams_of(box.stores);
  const int64_t stored = product_over(pack) * streams[0].size * std::ssize(box.stores);
  const int64_t room = std::min(
      {kMostSharing, kMostPoints / product_over(pack), ceil_div(effort.block_bytes / kThreads, stored)});
  const int lanes = lane_axis(pack, box.extents);
  int best = -1;
  int64_t most = -1, inner = 1;
  for (int axis = lanes - 1; axis >= 0 && room > 1; --axis) {
    inner *= ceil_div(estimate(box.extents[axis + 1]), pack[axis + 1]);
    int64_t bytes = 0;
    for (const Stream& stream : streams)
      if (!stream.offset->depends_on(axis) && stream.offset->depends_on(lanes))
        bytes += product_over(pack, stream.offset->axes) * stream.size * stream.count();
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
int steps_of(const Nest& nest, const Walk& walk, const Effort& effort) {
  int64_t loaded = 0, stored = 0;
  bool gathers = false;
  for (const Request& request : requests_of(nest, walk.stores)) {
    (request.is_store ? stored : loaded) += request.width;
    gathers |= request.offset->contains(Kind::Lookup);
  }
  // Of several loads for one store, a condition may let only one through.
  if (!gathers && stored > 0) loaded = std::min(loaded, stored);
  const int64_t in_flight = kBytesInFlight * (gathers ? 2 : 1) * kThreads / effort.threads;
  const int64_t wanted =
      std::min({ceil_div(in_flight, loaded > 0 ? loaded : kVectorBytes),
                ceil_div(effort.block_bytes / effort.threads, std::max<int64_t>((stored + loaded) / 2, 4)),
                int64_t{kMaxAxes / walk.pack.size()},
                static_cast<int64_t>(kMostNodes / nodes_under(roots_of(walk.stores)).size())});
  return static_cast<int>(std::bit_floor<uint64_t>(std::clamp<int64_t>(wanted, 1, kMostSteps)));
}

void emit_walk(ir::Builder& builder, const Walk& walk, int steps, int64_t threads, Value block) {
  Arena& arena = builder.arena();
  const int rank = walk.pack.size();
  const Expr position = arena.axis(0, Range{0, builder.nest().is_wide ? INT64_MAX / 2 : INT32_MAX});
  const Coordinates coordinates = unflatten(position, walk.counts);
  const auto axes = nodes_under(roots_of(walk.stores), Kind::Axis);
  const Value start = builder.binary(Code::Multiply, block, threads * steps);
  const Value first =
      ir::named("position", builder.binary(Code::Add, start, builder.builtin(ir::Builtin::Thread)));

  // Each step has axes of its own, so that one emitter sees the loads of all.
  ir::Emitter emit(builder);
  Stores stores;
  for (int step = 0; step < steps; ++step) {
    ir::Emitter locate(builder);
    locate.bind_axis(0, builder.binary(Code::Add, first, threads * step));
    Substitution renumber;
    for (const Expr axis : axes) {
      const int number = static_cast<int>(axis->number);
      const char* stem = walk.pack[number] > 1 ? "pack" : "i";
      emit.bind_axis(step * rank + number,
                     ir::named(format("{0}{1}", stem, number), locate(coordinates[number])));
      renumber.set_axis(number, arena.axis(step * rank + number, axis->range));
    }
    llvm::append_range(stores, substitute(walk.stores, renumber));
  }
  PointEmitter(builder, std::move(emit)).run(stores);
}

BoxSchedule schedule_walk(const Nest& nest, const char* name, const Walk& walk, const Effort& effort) {
  const int steps = steps_of(nest, walk, effort);
  const int64_t threads = effort.threads;
  const Expr packs = volume_of(*nest.arena, Box{walk.counts});
  return {name,
          format("Each thread moves {0} x {1} points straight from memory to memory.", steps, walk.pack),
          ceil_div(packs, threads * steps), 0,
          [walk, steps, threads](ir::Builder& builder, Value block, Value /*shared*/) {
            emit_walk(builder, walk, steps, threads, block);
          }};
}

}  // namespace

std::optional<BoxSchedule> schedule_vectors(const Nest& nest, const Box& box, const Effort& effort) {
  Dims pack = Dims::filled(box.rank(), 1);
  for (const Stream& stream : main_streams(box))
    if (stream.is_store || box.stores[0].kind == StoreKind::Discard)
      pack = aligned_pack(pack, stream, box.extents, kVectorBytes, kMostPoints);
  for (const Dims& candidate : {stretched(pack, box, effort), pack})
    if (const Walk walk = walk_of(box, candidate); is_efficient(nest, box, walk))
      return schedule_walk(nest, "vectors", walk, effort);
  return std::nullopt;
}

BoxSchedule schedule_elements(const Nest& nest, const Box& box, const Effort& effort) {
  return schedule_walk(nest, "elements", walk_of(box, Dims::filled(box.rank(), 1)), effort);
}

}  // namespace tvjit::cuda
