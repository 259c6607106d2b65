// The schedules that a GPU takes, and those that are worth a try.
#include "compiler/cuda/choose/methods.h"

namespace tvjit::cuda {

llvm::ArrayRef<Rule> rules_of(const CudaTarget& /*target*/) {
  static constexpr Rule kRules[] = {
      {"vectors", "this method cannot do atomic stores or folds"},
      {"tiles", "this method needs plain stores, and an access that gains from a copy of at most 48 KiB"},
      {"elements", "this method takes any box with no folds"},
      {"rows", "this method is the one for a box with folds and no columns"},
      {"columns", "this method is the one for a box with folds and columns"},
      {"team=",
       "`rows` and `columns` take a power of two up to the threads, and `rows` 64 or more if a row takes "
       "several rounds"},
      {"trim=",
       "it is `ends`, for a long last axis that ends inside a vector, or `piece`, for one that changes"},
      {"pack=",
       "`vectors` and `tiles` take a size for each axis, with at most 64 points in all; `rows` and `columns` "
       "take a power "
       "of two that divides the last axis, up to a vector, and staged `rows` any up to 16"},
      {"steps=", "`vectors` and `elements` take from 1 to 8, and `columns` a power of two up to 16"},
      {"tile=",
       "`tiles` takes a multiple of the pack for each axis, within the box, that stores at most 48 KiB"},
      {"overlap=", "it is `yes` or `no`, and needs one staged store whose short rows are misaligned"},
      {"staged=",
       "it is `yes` or `no` for `rows`, and needs a fixed row that fits on the chip, and an access that "
       "gains from a copy"},
      {"threads=", "the first box takes 128 or 256, for the whole kernel"}};
  return kRules;
}

std::vector<BoxSchedule> alternatives_to(const KernelPlan& kernel) {
  if (kernel.parts.empty()) return {};
  const BoxSchedule& best = kernel.schedule.boxes[0];
  const BoxSchedule method = BoxSchedule{best.method}.with("trim", best.word("trim"));
  std::vector<BoxSchedule> wishes{
      {"vectors"},
      {"tiles"},
      {"elements"},
      best.with("threads", Dims{kernel.threads < kThreads ? kThreads : kThreads / 2})};
  if (const auto* plan = std::get_if<TilePlan>(&kernel.parts.back().plan)) {
    wishes.push_back(best.with_flag("overlap", plan->overlap.halo == 0));
    for (const Dims& pack : plan->packs) wishes.push_back(method.with("pack", pack));
    for (const Dims& tile : neighbours_of(plan->sizes))
      wishes.push_back(method.with("pack", plan->pack).with("tile", tile));
  } else if (best.number("team")) {
    if (const auto is_staged = best.flag("staged")) wishes.push_back(method.with_flag("staged", !*is_staged));
    for (const char* name : {"pack", "team"})
      for (const Dims& size : neighbours_of({*best.number(name)})) wishes.push_back(best.with(name, size));
  } else {
    for (const Dims& steps : neighbours_of({*best.number("steps")}))
      wishes.push_back(best.with("steps", steps));
  }
  return wishes;
}

double cost_of(const Nest& nest, const KernelPlan& kernel) {
  const auto& plan = kernel.parts.back().plan;
  // More points for each thread share more of the exchanges between threads.
  if (const auto* rows = std::get_if<RowPlan>(&plan))
    return 1 / static_cast<double>(rows->pack * rows->steps);
  if (const auto* columns = std::get_if<ColumnPlan>(&plan))
    return static_cast<double>(columns->team) / static_cast<double>(columns->pack);
  return std::holds_alternative<TilePlan>(plan) ? std::get<TilePlan>(plan).cost
                                                : cost_of(nest, std::get<DirectPlan>(plan));
}

}  // namespace tvjit::cuda
