#include <functional>

#include "compiler/cuda/emit/parts.h"
#include "compiler/support/fail.h"

namespace tvjit::cuda {
namespace {

using ir::Code;
using ir::Value;

struct Caption {
  std::string name, description;
};

Caption caption_of(const DirectPlan& plan) {
  return {plan.method, format("Each thread moves {0} x {1} points straight from memory to memory.",
                              plan.steps, plan.pack)};
}

Caption caption_of(const TilePlan& plan) {
  const char* staged = plan.drains.empty() ? "loads" : plan.fills.empty() ? "stores" : "loads and stores";
  std::string text = format(
      "Each block takes a tile of {0}, with {1} staged in {2} bytes of shared memory.\nIts {3} threads move "
      "{4} points at a time.",
      plan.sizes, staged, plan.shared_bytes, Dims(plan.compute.lanes.range(0, plan.sizes.size())), plan.pack);
  if (plan.overlap.halo > 0)
    text += format("\nTiles overlap by {0} along i{1}, so that they store whole sectors.", plan.overlap.halo,
                   plan.overlap.axis);
  return {"tiles", text};
}

Caption caption_of(const RowPlan& plan) {
  return {"rows",
          format("A team of {0} threads folds each row. Each takes {1} x {2} points, {3}.", plan.team,
                 plan.steps, plan.pack, plan.loops ? "round after round" : "and keeps them in registers")};
}

Caption caption_of(const ColumnPlan& plan) {
  return {"columns", format("A team of {0} threads folds each {1} columns. Each takes {2} points at a time.",
                            plan.team, plan.pack, plan.steps)};
}

Caption caption_of(const LoneBytesPlan& /*plan*/) {
  return {"ends", "One block sums what is added to a byte that has no partner to swap with."};
}

/// Gives each part a range of the blocks.
void emit_parts(ir::Builder& builder, const KernelPlan& kernel) {
  int64_t shared_bytes = 0;
  for (const Part& part : kernel.parts) shared_bytes = std::max(shared_bytes, part.shared_bytes);
  const Value shared = ir::named("staged", builder.array(DType::U32, shared_bytes / size_of(DType::U32)));
  const Value block = builder.builtin(ir::Builtin::Block);
  const std::function<void(llvm::ArrayRef<Part>, Expr)> emit_range = [&](auto range, Expr first) {
    if (range.size() == 1) {
      const PartSite site{builder, builder.binary(Code::Subtract, block, builder.number(first)), shared,
                          kernel.threads};
      return std::visit([&](const auto& plan) { emit_part(site, plan); }, range[0].plan);
    }
    // Most blocks are those of the last part, so one test finds them.
    const auto lower =
        range.take_front(range.size() == kernel.parts.size() ? range.size() - 1 : range.size() / 2);
    Expr middle = first;
    for (const Part& part : lower) middle = middle + part.blocks;
    builder.when(
        builder.binary(Code::Less, block, builder.number(middle)), [&] { emit_range(lower, first); },
        [&] { emit_range(range.drop_front(lower.size()), middle); });
  };
  if (!kernel.parts.empty()) emit_range(kernel.parts, builder.arena().index(0));
}

}  // namespace

ir::Kernel emit_kernel(const Nest& nest, const KernelPlan& kernel, const CudaTarget& /*target*/) {
  ir::Builder builder(nest, Execution::Gpu);
  if (nest.obeys_verdict) {
    const Value verdict = builder.load({DType::U32}, builder.buffer(nest.verdict), builder.index(0), {4, 4});
    builder.when(builder.binary(Code::Equal, ir::named("verdict", verdict), int64_t{0}),
                 [&] { emit_parts(builder, kernel); });
  } else {
    emit_parts(builder, kernel);
  }

  Expr blocks = nest.arena->index(0);
  Caption all{"nothing"};
  for (const Part& part : kernel.parts) {
    blocks = blocks + part.blocks;
    const Caption caption = std::visit([](const auto& plan) { return caption_of(plan); }, part.plan);
    all.name = caption.name;
    if (all.description.find(caption.description) == std::string::npos)
      all.description.insert(0, caption.description + "\n");
  }
  if (kernel.parts.size() > 1)
    all.description.insert(
        0, format("Each of {0} parts has blocks of its own. From the largest down:\n", kernel.parts.size()));
  return builder.finish(all.name, all.description, blocks, nest.arena->index(kernel.threads));
}

}  // namespace tvjit::cuda
