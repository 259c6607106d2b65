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
  return {
      "rows",
      format("A team of {0} threads folds each row. Each takes {1} x {2} points, {3}.", plan.team, plan.steps,
             plan.pack, plan.loops ? "round after round" : "and keeps them in registers") +
          (plan.tile ? format("\nA block stages {0} bytes in shared memory.", plan.tile->shared_bytes) : "")};
}

Caption caption_of(const ColumnPlan& plan) {
  return {"columns", format("A team of {0} threads folds each {1} columns. Each takes {2} points at a time.",
                            plan.team, plan.pack, plan.steps)};
}

Caption caption_of(const LoneBytesPlan& /*plan*/) {
  return {"ends", "One block sums what is added to a byte that has no partner to swap with."};
}

/// Gives each part its blocks.
class Dealer {
 public:
  Dealer(ir::Builder& builder, const KernelPlan& kernel) : b_(builder), kernel_(kernel) {
    int64_t shared_bytes = 0;
    for (const Part& part : kernel.parts) shared_bytes = std::max(shared_bytes, part.shared_bytes);
    shared_ = ir::named("staged", builder.array(DType::U32, shared_bytes / size_of(DType::U32)));
    block_ = builder.builtin(ir::Builtin::Block);
  }

  void deal() {
    if (!kernel_.parts.empty()) deal(kernel_.parts, b_.arena().index(0));
  }

 private:
  void run(const Part& part, Value block) {
    const PartSite site{b_, block, shared_, kernel_.threads};
    std::visit([&](const auto& plan) { emit_part(site, plan); }, part.plan);
  }

  /// Each has a range of the blocks, from `first` on.
  void deal(llvm::ArrayRef<Part> parts, Expr first) {
    const size_t last = kernel_.takes_turns ? 2 : 1;
    const bool is_final = parts.end() == llvm::ArrayRef(kernel_.parts).end();
    if (parts.size() == (is_final ? last : 1)) {
      const Value block = b_.binary(Code::Subtract, block_, b_.number(first));
      return parts.size() == 1 ? run(parts[0], block) : mix(&parts[0], &parts[1], block);
    }
    // Most blocks are those of the last part, so one test finds them.
    const auto lower = parts.take_front(is_final ? parts.size() - last : parts.size() / 2);
    Expr middle = first;
    for (const Part& part : lower) middle = middle + part.blocks;
    b_.when(
        b_.binary(Code::Less, block_, b_.number(middle)), [&] { deal(lower, first); },
        [&] { deal(parts.drop_front(lower.size()), middle); });
  }

  /// A turn is one block of the part that has fewer, and then its share of the other's.
  void mix(const Part* few, const Part* many, Value block) {
    if (estimate(few->blocks) > estimate(many->blocks)) std::swap(few, many);
    const Expr period = quotient(many->blocks, few->blocks) + 1, number = b_.arena().axis(0, INT32_MAX);
    ir::Emitter emit(b_);
    emit.bind_axis(0, block);
    const Expr turn = quotient(number, period);
    const Value is_few = emit(both(less(turn, few->blocks), non_negative(-remainder(number, period))));
    const Value own = emit(turn), other = emit(number - minimum(turn + 1, few->blocks));
    b_.when(is_few, [&] { run(*few, own); }, [&] { run(*many, other); });
  }

  ir::Builder& b_;
  const KernelPlan& kernel_;
  Value shared_, block_;
};

}  // namespace

ir::Kernel emit_kernel(const Nest& nest, const KernelPlan& kernel, const CudaTarget& /*target*/) {
  ir::Builder builder(nest, Execution::Gpu);
  if (nest.obeys_verdict) {
    const Value verdict = builder.load({DType::U32}, builder.buffer(nest.verdict), builder.index(0), {4, 4});
    builder.when(builder.binary(Code::Equal, ir::named("verdict", verdict), int64_t{0}),
                 [&] { Dealer(builder, kernel).deal(); });
  } else {
    Dealer(builder, kernel).deal();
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
