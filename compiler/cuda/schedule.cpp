#include "compiler/schedule/schedule.h"

#include <bit>

#include "compiler/cuda/box_schedule.h"
#include "compiler/cuda/guard.h"
#include "compiler/cuda/lone_bytes.h"
#include "compiler/cuda/requests.h"
#include "compiler/cuda/stream.h"
#include "compiler/cuda/trim.h"
#include "compiler/support/fail.h"

namespace tvjit {
namespace {

using cuda::BoxSchedule;
using cuda::Effort;
using cuda::kThreads;
using cuda::kVectorBytes;
using ir::Code;
using ir::Value;

/// One vector for each thread still keeps a full multiprocessor busy.
constexpr int64_t kLeastBlockBytes = int64_t{kThreads} * kVectorBytes;
constexpr int64_t kMostBlockBytes = 4 * kLeastBlockBytes;
/// Leaves room for padding in the 48 KiB that a block may declare.
constexpr int64_t kMostSharedBytes = 38 << 10;
/// The boxes that together have less than this part of a kernel's bytes get no tile, and those with less than
/// the next no unrolling either: their code would take longer to compile than it saves.
constexpr int64_t kMinorShare = 50;
constexpr int64_t kTinyShare = 100;
constexpr int64_t kFewBytes = 1024;
/// A broadcast loads less than this part of what it stores.
constexpr double kBroadcastShare = 3;
/// The loads that keep a multiprocessor of an H100 busy.
constexpr int64_t kLeastInFlight = 32 << 10;
/// The estimate of instructions for each byte at which they start to compete with memory.
constexpr double kMostWork = 2.3;
/// A kernel gets fewer threads if boxes with the first part of its bytes want that, and those with less than
/// the second need all.
constexpr int64_t kDecidingShare = 3;
constexpr int64_t kOutvotedShare = 8;

int64_t stored_bytes(const Nest& nest, const Box& box) {
  Wide bytes = 0;
  for (const Store& store : box.stores)
    bytes += Wide{estimate(volume_of(*nest.arena, box))} * size_of(store.value->type);
  return static_cast<int64_t>(std::min<Wide>(bytes, INT64_MAX / 4096));
}

bool has_changing_strides(const Box& box) {
  return llvm::any_of(roots_of(box.stores), [](Expr root) { return root->contains(Kind::Product); });
}

/// Whether a thread has more than usual to gain from more points: it must divide and multiply by parameters
/// to find them, or it loads little for what it stores.
bool wants_more_points(const Nest& nest, const Box& box) {
  double loaded = 0;
  for (const cuda::Stream& stream : cuda::streams_of(box.stores))
    if (!stream.is_store) loaded += cuda::bytes_of(stream, box);
  return kBroadcastShare * loaded < static_cast<double>(stored_bytes(nest, box)) || has_changing_strides(box);
}

int64_t resident_blocks(const CudaTarget& target) {
  return std::max(target.threads_per_multiprocessor / kThreads, 1);
}

/// `total` is what the whole kernel stores.
Effort effort_for(const Nest& nest, const Box& box, int64_t total, const CudaTarget& target) {
  const int64_t resident = resident_blocks(target);
  // Four fifths of the blocks that could be resident still keep memory busy.
  const auto share =
      static_cast<int64_t>(std::bit_floor<uint64_t>(total / 4 * 5 / (target.multiprocessors * resident)));
  const bool doubles = stored_bytes(nest, box) > total / 4 && wants_more_points(nest, box);
  // Tiles may keep a quarter of the threads out, since each of the others has several vectors in flight.
  return {std::clamp(share, kLeastBlockBytes, kMostBlockBytes * (doubles ? 2 : 1)),
          std::min(kMostSharedBytes, target.shared_bytes_per_multiprocessor / resident * 4 / 3)};
}

/// Vectors or tiles, if either suits the box.
std::optional<BoxSchedule> tuned(const Nest& nest, const Box& box, const Effort& effort) {
  std::optional<BoxSchedule> schedule = schedule_vectors(nest, box, effort);
  return schedule ? schedule : schedule_tiles(nest, box, effort);
}

/// The schedules for the borders of a box, and then that of its core.
std::vector<BoxSchedule> with_borders(const Nest& nest, const cuda::Trimmed& parts, BoxSchedule core,
                                      int threads) {
  std::vector<BoxSchedule> schedules;
  schedules.reserve(parts.borders.size() + 1);
  for (const Box& border : parts.borders)
    schedules.push_back(cuda::schedule_elements(nest, border, {.threads = threads}));
  schedules.push_back(std::move(core));
  return schedules;
}

/// The first of the ways to run a box, from the fastest to the most general, that suits it.
std::vector<BoxSchedule> schedule_box(const Nest& nest, const Box& box, const Effort& effort) {
  const bool is_atomic = llvm::any_of(box.stores, [](const Store& store) {
    return store.kind == StoreKind::Add || store.kind == StoreKind::Claim;
  });
  if (is_atomic || stored_bytes(nest, box) < kFewBytes) return {schedule_elements(nest, box, effort)};
  if (auto vectors = schedule_vectors(nest, box, effort)) return {std::move(*vectors)};
  if (effort.shared_bytes == 0) return {schedule_elements(nest, box, effort)};
  if (const auto parts = cuda::trim_to_vectors(box)) {
    // A tile does better to join up the rows of a box than to trim each.
    auto core =
        box.rank() == 1 ? tuned(nest, parts->core, effort) : schedule_vectors(nest, parts->core, effort);
    if (core) return with_borders(nest, *parts, std::move(*core), effort.threads);
  }
  if (const auto parts = cuda::trim_to_piece(box))
    if (auto core = tuned(nest, parts->core, effort))
      return with_borders(nest, *parts, std::move(*core), effort.threads);
  if (auto tiles = schedule_tiles(nest, box, effort)) return {std::move(*tiles)};
  return {schedule_elements(nest, box, effort)};
}

/// The small ones come first, since they are the slowest for their size.
std::vector<Box> boxes_of(const Nest& nest) {
  std::vector<Box> boxes;
  for (const Box& given : nest.boxes) {
    Box& box = boxes.emplace_back(cuda::with_row_indices(cuda::without_lone_bytes(nest, given)));
    if (box.rank() == 0) box.extents.push_back(nest.arena->index(1));
  }
  llvm::stable_sort(
      boxes, [&](const Box& a, const Box& b) { return stored_bytes(nest, a) < stored_bytes(nest, b); });
  return boxes;
}

/// From `sm_80` on, copies into shared memory are in flight however few threads start them. So half the
/// threads can take the same tile, which halves the work of finding it, and may let more blocks share a
/// multiprocessor. The price is more code.
bool wants_fewer_threads(const Box& box, const BoxSchedule& schedule, const CudaTarget& target) {
  if (schedule.staged_bytes == 0 || target.arch < 80) return false;
  const int64_t resident = resident_blocks(target);
  const int64_t room = std::min(target.shared_bytes_per_multiprocessor / schedule.shared_bytes,
                                estimate(schedule.blocks) / target.multiprocessors);
  const bool is_starved = schedule.staged_bytes * resident < kLeastInFlight && room > resident + 1;
  return is_starved || schedule.work > kMostWork || has_changing_strides(box);
}

struct Launch {
  std::vector<BoxSchedule> schedules;
  int threads;
};

Launch schedule_boxes(const Nest& nest, llvm::ArrayRef<Box> boxes, const CudaTarget& target, int threads) {
  int64_t total = 0;
  for (const Box& box : boxes) total += stored_bytes(nest, box);

  Launch launch{cuda::schedule_lone_bytes(nest), threads};
  int64_t so_far = 0, needing_all = launch.schedules.empty() ? 0 : total, wanting_fewer = 0;
  for (const Box& box : boxes) {
    so_far += stored_bytes(nest, box);
    // Single elements cost the more for each byte, the narrower they are.
    const int narrowness = std::max(cuda::kWordBytes / size_of(box.stores[0].value->type), 1);
    const bool is_minor = so_far < total / (kMinorShare * narrowness);
    Effort effort = is_minor ? Effort{so_far < total / kTinyShare ? 0 : kLeastBlockBytes}
                             : effort_for(nest, box, total, target);
    effort.threads = threads;
    llvm::append_range(launch.schedules, schedule_box(nest, box, effort));
    if (wants_fewer_threads(box, launch.schedules.back(), target)) wanting_fewer += stored_bytes(nest, box);
    if (launch.schedules.back().staged_bytes == 0 && !nodes_under(roots_of(box.stores), Kind::Load).empty())
      needing_all += stored_bytes(nest, box);
  }
  const bool fills_chip = total >= kMostBlockBytes * resident_blocks(target) * target.multiprocessors / 2;
  if (threads == kThreads && fills_chip && needing_all < total / kOutvotedShare &&
      wanting_fewer > total / kDecidingShare)
    return schedule_boxes(nest, boxes, target, kThreads / 2);
  return launch;
}

/// Gives each schedule a range of blocks.
void emit_schedules(ir::Builder& builder, llvm::ArrayRef<BoxSchedule> schedules) {
  int64_t shared_bytes = 0;
  for (const BoxSchedule& schedule : schedules) shared_bytes = std::max(shared_bytes, schedule.shared_bytes);
  const Value shared = ir::named("staged", builder.array(DType::U32, shared_bytes / size_of(DType::U32)));
  const Value block = builder.builtin(ir::Builtin::Block);
  const std::function<void(llvm::ArrayRef<BoxSchedule>, Expr)> emit_range = [&](auto range, Expr first) {
    if (range.size() == 1)
      return range[0].emit(builder, builder.binary(Code::Subtract, block, builder.number(first)), shared);
    // Most blocks are those of the last schedule, so one test finds them.
    const auto lower =
        range.take_front(range.size() == schedules.size() ? range.size() - 1 : range.size() / 2);
    Expr middle = first;
    for (const BoxSchedule& schedule : lower) middle = middle + schedule.blocks;
    builder.when(
        builder.binary(Code::Less, block, builder.number(middle)), [&] { emit_range(lower, first); },
        [&] { emit_range(range.drop_front(lower.size()), middle); });
  };
  if (!schedules.empty()) emit_range(schedules, builder.arena().index(0));
}

}  // namespace

ir::Kernel schedule(const Nest& nest, const CudaTarget& target) {
  const Launch launch = schedule_boxes(nest, boxes_of(nest), target, kThreads);
  const std::vector<BoxSchedule>& schedules = launch.schedules;
  ir::Builder builder(nest, Execution::Gpu);
  if (nest.obeys_verdict) {
    const Value verdict = builder.load({DType::U32}, builder.buffer(nest.verdict), builder.index(0), {4, 4});
    builder.when(builder.binary(Code::Equal, ir::named("verdict", verdict), int64_t{0}),
                 [&] { emit_schedules(builder, schedules); });
  } else {
    emit_schedules(builder, schedules);
  }

  Expr blocks = nest.arena->index(0);
  std::string name = "nothing", description;
  for (const BoxSchedule& schedule : schedules) {
    blocks = blocks + schedule.blocks;
    name = schedule.name;
    if (description.find(schedule.description) == std::string::npos)
      description.insert(0, schedule.description + "\n");
  }
  if (schedules.size() > 1)
    description.insert(
        0, format("Each of {0} parts has blocks of its own. From the largest down:\n", schedules.size()));
  return builder.finish(name, description, blocks, nest.arena->index(launch.threads));
}

}  // namespace tvjit
