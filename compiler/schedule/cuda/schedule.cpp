#include "compiler/schedule/schedule.h"

#include <bit>

#include "compiler/schedule/cuda/box_schedule.h"
#include "compiler/schedule/cuda/requests.h"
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
/// A box with less than this part of a kernel's bytes, or with fewer bytes, is not worth much code.
constexpr int64_t kLeastShare = 24;
constexpr int64_t kFewBytes = 1024;

int64_t stored_bytes(const Nest& nest, const Box& box) {
  Wide bytes = 0;
  for (const Store& store : box.stores)
    bytes += Wide{estimate(volume_of(*nest.arena, box))} * size_of(store.value->type);
  return static_cast<int64_t>(std::min<Wide>(bytes, INT64_MAX / 4096));
}

Effort effort_for(int64_t bytes, const CudaTarget& target) {
  const int64_t resident = std::max(target.threads_per_multiprocessor / kThreads, 1);
  const auto share =
      static_cast<int64_t>(std::bit_floor<uint64_t>(bytes / (target.multiprocessors * resident)));
  // Tiles may keep a quarter of the threads out, since each of the others has several vectors in flight.
  return {std::clamp(share, kLeastBlockBytes, kMostBlockBytes),
          std::min(kMostSharedBytes, target.shared_bytes_per_multiprocessor / resident * 4 / 3)};
}

/// The box with its last axis cut down to whole vectors, and the rest of it.
std::optional<std::pair<Box, Box>> peeled(const Box& box) {
  const int last = box.rank() - 1;
  const Expr extent = box.extents[last];
  // An empty part is fine on the first axis only, which nothing divides by.
  if (known_divisor(extent) % kVectorBytes == 0 || estimate(extent) < kThreads ||
      (last > 0 && !constant_of(extent)))
    return std::nullopt;
  Box body{box.extents, box.stores}, tail = body;
  body.extents[last] = quotient(extent, kVectorBytes) * kVectorBytes;
  tail.extents[last] = remainder(extent, kVectorBytes);
  Substitution shift;
  shift.set_axis(last, extent->arena->axis(last, kVectorBytes) + body.extents[last]);
  tail.stores = substitute(box.stores, shift);
  return std::pair(body, tail);
}

void schedule_box(const Nest& nest, Box box, int64_t total, Effort effort,
                  std::vector<BoxSchedule>& schedules) {
  if (box.rank() == 0) box.extents.push_back(nest.arena->index(1));
  const int64_t bytes = stored_bytes(nest, box);
  const bool is_minor = bytes * kLeastShare < total || bytes < kFewBytes;
  if (is_minor) effort.block_bytes = 0;
  const bool only_sets =
      llvm::all_of(box.stores, [](const Store& store) { return store.kind == StoreKind::Set; });
  if (only_sets && bytes >= kFewBytes) {
    if (auto vectors = schedule_vectors(nest, box, effort)) return schedules.push_back(std::move(*vectors));
  }
  if (only_sets && !is_minor) {
    if (const auto parts = peeled(box)) {
      auto body = schedule_vectors(nest, parts->first, effort);
      if (!body && box.rank() == 1) body = schedule_tiles(nest, parts->first, effort);
      if (body) {
        schedules.push_back(cuda::schedule_elements(nest, parts->second, {}));
        return schedules.push_back(std::move(*body));
      }
    }
    if (auto tiles = schedule_tiles(nest, box, effort)) return schedules.push_back(std::move(*tiles));
  }
  schedules.push_back(schedule_elements(nest, box, effort));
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
    const auto lower = range.take_front(range.size() / 2);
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
  // The small boxes are the slowest for their size, so they start first.
  std::vector<Box> boxes = nest.boxes;
  llvm::stable_sort(
      boxes, [&](const Box& a, const Box& b) { return stored_bytes(nest, a) < stored_bytes(nest, b); });
  int64_t total = 0;
  for (const Box& box : boxes) total += stored_bytes(nest, box);
  std::vector<BoxSchedule> schedules;
  for (const Box& box : boxes) schedule_box(nest, box, total, effort_for(total, target), schedules);

  ir::Builder builder(nest);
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
    description += schedule.description + "\n";
  }
  return builder.finish(name, description, blocks, nest.arena->index(kThreads));
}

}  // namespace tvjit
