// Chooses a method for each box, and the threads of the kernel.
#include <bit>

#include "compiler/cuda/choose/methods.h"
#include "compiler/cuda/choose/trim.h"
#include "compiler/schedule/guard.h"

namespace tvjit::cuda {
namespace {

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
  for (const Group& group : groups_of(box.stores, kMemory))
    if (!group.is_store) loaded += bytes_of(group, box);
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

/// A box in parts: its borders, if it is trimmed, and then its core.
struct BoxPlan {
  std::vector<Part> parts;
  llvm::StringRef trim;
};

/// Nothing if there is no `core`.
std::optional<BoxPlan> with_borders(const Nest& nest, const Trimmed& box, llvm::StringRef trim,
                                    std::optional<Part> core, int threads) {
  if (!core) return std::nullopt;
  BoxPlan plan{.trim = trim};
  for (const Box& border : box.borders)
    plan.parts.push_back(plan_elements(nest, border, {.threads = threads}));
  plan.parts.push_back(std::move(*core));
  return plan;
}

std::optional<Part> vectors_or_tiles(const Nest& nest, const Box& box, const Effort& effort) {
  std::optional<Part> vectors = plan_vectors(nest, box, effort);
  return vectors ? vectors : plan_tiles(nest, box, effort);
}

/// By the method that is wished for. Nothing if that is not legal.
std::optional<BoxPlan> plan_as_wished(const Nest& nest, const Box& box, const Effort& effort) {
  const BoxSchedule& wish = effort.wish;
  const llvm::StringRef trim = wish.word("trim");
  const auto trimmed = trim == "ends"    ? trim_to_vectors(box)
                       : trim == "piece" ? trim_to_piece(box)
                                         : std::nullopt;
  const Box& core = trimmed ? trimmed->core : box;
  return with_borders(nest, trimmed.value_or(Trimmed{}), trimmed ? trim : "",
                      wish.method == "vectors" ? plan_vectors(nest, core, effort)
                      : wish.method == "tiles" ? plan_tiles(nest, core, effort)
                                               : plan_elements(nest, core, effort),
                      effort.threads);
}

/// By the first of the methods, from the fastest to the most general, that suits the box. Nothing stands for
/// single elements.
std::optional<BoxPlan> plan_box(const Nest& nest, const Box& box, const Effort& effort) {
  if (!box.folds.empty()) return BoxPlan{{(box.rank() == 2 ? plan_rows : plan_columns)(nest, box, effort)}};
  const bool is_atomic = llvm::any_of(box.stores, [](const Store& store) {
    return store.kind == StoreKind::Add || store.kind == StoreKind::Claim;
  });
  if (is_atomic) return std::nullopt;
  if (effort.wish.method != "auto") return plan_as_wished(nest, box, effort);
  if (stored_bytes(nest, box) < kFewBytes) return std::nullopt;
  if (auto vectors = plan_vectors(nest, box, effort)) return BoxPlan{{std::move(*vectors)}};
  if (effort.shared_bytes == 0) return std::nullopt;
  if (const auto trimmed = trim_to_vectors(box)) {
    // A tile does better to join up the rows of a box than to trim each.
    auto core = (box.rank() == 1 ? vectors_or_tiles : plan_vectors)(nest, trimmed->core, effort);
    if (auto plan = with_borders(nest, *trimmed, "ends", std::move(core), effort.threads)) return plan;
  }
  if (const auto trimmed = trim_to_piece(box))
    if (auto plan = with_borders(nest, *trimmed, "piece", vectors_or_tiles(nest, trimmed->core, effort),
                                 effort.threads))
      return plan;
  return with_borders(nest, {}, "", plan_tiles(nest, box, effort), effort.threads);
}

BoxSchedule schedule_of(const BoxPlan& box) {
  if (const auto* plan = std::get_if<RowPlan>(&box.parts.back().plan))
    return BoxSchedule{"rows"}
        .with("pack", Dims{plan->pack})
        .with("team", Dims{plan->team})
        .with_flag("staged", plan->tile.has_value());
  if (const auto* plan = std::get_if<ColumnPlan>(&box.parts.back().plan))
    return BoxSchedule{"columns"}
        .with("pack", Dims{plan->pack})
        .with("steps", Dims{plan->steps})
        .with("team", Dims{plan->team});
  if (const auto* plan = std::get_if<TilePlan>(&box.parts.back().plan))
    return BoxSchedule{"tiles"}
        .with("trim", box.trim)
        .with("pack", plan->pack)
        .with("tile", plan->sizes)
        .with_flag("overlap", plan->overlap.halo > 0);
  const auto& plan = std::get<DirectPlan>(box.parts.back().plan);
  const BoxSchedule schedule = BoxSchedule{plan.method}.with("trim", box.trim);
  return schedule.with("pack", schedule.method == "vectors" ? plan.pack : Dims{})
      .with("steps", Dims{plan.steps});
}

/// From `sm_80` on, copies into shared memory are in flight however few threads start them. So half the
/// threads can take the same tile, which halves the work of finding it, and may let more blocks share a
/// multiprocessor. The price is more code.
bool wants_fewer_threads(const Box& box, const TilePlan& plan, Expr blocks, const CudaTarget& target) {
  const int64_t resident = resident_blocks(target);
  const int64_t room = std::min(target.shared_bytes_per_multiprocessor / plan.shared_bytes,
                                estimate(blocks) / target.multiprocessors);
  const bool is_starved = plan.staged_bytes * resident < kLeastInFlight && room > resident + 1;
  return target.arch >= 80 && (is_starved || plan.work > kMostWork || has_changing_strides(box));
}

/// Adds the `boxes`, of which the largest comes last. Says whether they would do better with half the
/// threads.
bool add_boxes(KernelPlan& kernel, const Nest& nest, llvm::ArrayRef<Box> boxes, const CudaTarget& target,
               const Schedule& wish) {
  int64_t total = 0;
  for (const Box& box : boxes) total += stored_bytes(nest, box);
  int64_t so_far = 0, needing_all = kernel.parts.empty() ? 0 : total, wanting_fewer = 0;
  kernel.schedule.boxes.resize(boxes.size());
  size_t place = boxes.size();
  for (const Box& box : boxes) {
    so_far += stored_bytes(nest, box);
    // Single elements cost the more for each byte, the narrower they are.
    const int narrowness = std::max(kWordBytes / size_of(box.stores[0].value->type), 1);
    const bool is_minor = so_far < total / (kMinorShare * narrowness);
    Effort effort = is_minor ? Effort{so_far < total / kTinyShare ? 0 : kLeastBlockBytes}
                             : effort_for(nest, box, total, target);
    effort.threads = kernel.threads;
    effort.wish = wish.box(--place);
    std::optional<BoxPlan> plan = plan_box(nest, box, effort);
    if (!plan) plan = {{plan_elements(nest, box, effort)}};
    kernel.schedule.boxes[place] =
        schedule_of(*plan).with("threads", place == 0 ? Dims{kernel.threads} : Dims{});
    llvm::append_range(kernel.parts, plan->parts);

    const auto* tiles = std::get_if<TilePlan>(&kernel.parts.back().plan);
    if (tiles && tiles->staged_bytes > 0) {
      if (wants_fewer_threads(box, *tiles, kernel.parts.back().blocks, target))
        wanting_fewer += stored_bytes(nest, box);
    } else if (!nodes_under(roots_of(box), Kind::Load).empty()) {
      needing_all += stored_bytes(nest, box);
    }
  }
  const bool fills_chip = total >= kMostBlockBytes * resident_blocks(target) * target.multiprocessors / 2;
  return fills_chip && needing_all < total / kOutvotedShare && wanting_fewer > total / kDecidingShare;
}

}  // namespace

KernelPlan plan_kernel(const Nest& nest, const CudaTarget& target, const Schedule& wish) {
  std::set<int> with_lone_bytes;
  std::vector<Box> boxes;
  for (const Box& given : nest.boxes) {
    Box& box = boxes.emplace_back(with_row_indices(without_lone_bytes(nest, given, with_lone_bytes)));
    if (box.rank() == 0) box.extents.push_back(nest.arena->index(1));
  }
  // The small ones come first, since they are the slowest for their size.
  llvm::stable_sort(
      boxes, [&](const Box& a, const Box& b) { return stored_bytes(nest, a) < stored_bytes(nest, b); });

  const std::optional<int64_t> wished = wish.box(0).number("threads");
  for (int threads = wished == kThreads / 2 ? kThreads / 2 : kThreads;; threads /= 2) {
    KernelPlan kernel{.threads = threads};
    for (const int buffer : with_lone_bytes)
      kernel.parts.push_back({LoneBytesPlan{buffer}, nest.arena->index(2), kVectorBytes});
    if (add_boxes(kernel, nest, boxes, target, wish) && !wished && threads == kThreads) continue;
    kernel.takes_turns = nest.takes_turns && kernel.parts.size() > 1;
    return kernel;
  }
}

}  // namespace tvjit::cuda
