// Branches, barriers, and the instructions in which lanes exchange values.
#include <algorithm>

#include "machine/block.h"
#include "ptx/lanewise.h"
#include "violation.h"

namespace gpu_sim {
namespace {

void do_nothing(const Step& /*step*/, Warp& /*warp*/) {}

void write_to_all(const Step& step, const Warp& warp, uint32_t value) {
  Lanes<uint32_t> values;
  values.fill(value);
  warp.write(step.out[0], values);
}

enum ShuffleMode : uint8_t { kUp, kDown, kButterfly, kIndex };

void shuffle(const Step& step, Warp& warp) {
  constexpr uint32_t kUndefined = 0x7fdead00;
  Lanes<uint32_t> values;
  Lanes<uint32_t> in_range;
  for (int lane = 0; lane < kLanes; ++lane) {
    const int operand = static_cast<int>(warp.at<uint32_t>(step.in[1])[lane] & 31);
    const int limits = static_cast<int>(warp.at<uint32_t>(step.in[2])[lane]);
    const int segment = limits >> 8 & 31;
    const int bound = (lane & segment) | (limits & 31 & ~segment);
    const std::array sources{lane - operand, lane + operand, lane ^ operand,
                             (lane & segment) | (operand & ~segment)};
    in_range[lane] = step.immediate == kUp ? sources[kUp] >= bound : sources[step.immediate] <= bound;
    const int source = in_range[lane] ? sources[step.immediate] : lane;
    values[lane] = warp.active >> source & 1 ? warp.at<uint32_t>(step.in[0])[source] : kUndefined;
  }
  warp.write(step.out[0], values);
  warp.write(step.out[1], in_range);
}

void vote(const Step& step, Warp& warp) {
  const Mask ayes = warp.where(step.in[0]);
  Lanes<uint32_t> results;
  for (int lane = 0; lane < kLanes; ++lane) {
    const Mask members = warp.at<uint32_t>(step.in.back())[lane] & warp.active;
    const Mask ballot = ayes & members;
    const std::array<uint32_t, 4> outcomes{ballot == members, ballot != 0, !ballot || ballot == members,
                                           ballot};
    results[lane] = outcomes[step.immediate];
  }
  warp.write(step.out[0], results);
}

/// Counts the threads at the barrier in which the predicate holds, and those in which it does not.
void reduce_block(const Step& step, Warp& warp) {
  const Block& block = *warp.block;
  write_to_all(step, warp,
               std::array<uint32_t, 3>{block.ayes, block.noes == 0, block.ayes != 0}[step.immediate]);
}

/// The last operand names the lanes that take part.
Step& emit_collective(Statement& s, Handler run, llvm::ArrayRef<Slot> inputs, int results) {
  if (!s.take("sync")) s.unsupported();
  const Slot members = s.input(s.operands.size() - 1, kU32);
  Step& step = s.emit(run, inputs, results);
  step.flow = Flow::Collective;
  step.in.back() = members;
  return step;
}

int take_mode(Statement& s, std::initializer_list<llvm::StringRef> modes) {
  const int mode = s.take_one_of(modes);
  if (mode < 0) s.unsupported();
  return mode;
}

void decode_shuffle(Statement& s) {
  Step& step = emit_collective(s, shuffle, {s.input(1), s.input(2), s.input(3)}, 2);
  step.immediate = take_mode(s, {"up", "down", "bfly", "idx"});
  const auto results = step.out;
  const auto destinations = s.operand(0).elements();
  for (size_t i = 0; i < destinations.size(); ++i) s.assign(destinations[i], results[i], kU32);
}

void decode_barrier(Statement& s) {
  if (s.take("warp")) {
    const Handler run = [](const Step&, Warp& warp) { warp.block->shared.synchronize_warp(warp.index); };
    emit_collective(s, run, {}, 0).flow = Flow::WarpBarrier;
    return;
  }
  s.ignore({"cta", "aligned"});
  const bool reduces = take_mode(s, {"sync", "red"}) == 1;
  // A further operand would be a count of threads, for a barrier over part of the block.
  if (s.operands.size() != (reduces ? 3 : 1)) s.unsupported();
  Step& step = reduces ? s.emit(reduce_block, {s.input(2, kPredicate)}) : s.emit(do_nothing, {}, 0);
  step.flow = Flow::Barrier;
  if (!reduces) return;
  step.immediate = take_mode(s, {"popc", "and", "or"});
  s.result(step.out[0]);
}

void decode_branch(Statement& s) {
  s.ignore({"uni"});
  const bool indexed = s.take("idx");
  const Operand& label = s.operand(indexed ? 1 : 0);
  if (label.kind != Operand::Label) s.unsupported();
  Step& step = s.emit(nullptr, {indexed ? s.input(0, kU32) : 0}, 0);
  step.flow = indexed ? Flow::Table : Flow::Branch;
  step.target = label.bits;
}

}  // namespace

bool decode_control(Statement& s) {
  const llvm::StringRef name = s.name;
  if (name == "bra" || name == "brx") {
    decode_branch(s);
  } else if (name == "ret" || name == "exit") {
    s.ignore({"uni"});
    s.emit(nullptr, {}, 0).flow = Flow::Exit;
  } else if (name == "bar" || name == "barrier") {
    decode_barrier(s);
  } else if (name == "shfl") {
    decode_shuffle(s);
  } else if (name == "vote") {
    Step& step = emit_collective(s, vote, {s.input(1, kPredicate)}, 1);
    step.immediate = take_mode(s, {"all", "any", "uni", "ballot"});
    s.result(step.out[0]);
  } else if (name == "activemask") {
    s.result(s.apply([](const Step& step, Warp& warp) { write_to_all(step, warp, warp.active); }, {}));
  } else if (name == "trap") {
    s.emit([](const Step&, Warp&) { violate(CUDA_ERROR_LAUNCH_FAILED, "the kernel trapped"); }, {}, 0);
  } else if (name == "membar" || name == "fence" || name == "prefetch" || name == "nanosleep") {
    // One warp runs at a time, and there are no caches.
    s.modifiers.clear();
    s.emit(do_nothing, {}, 0);
  } else {
    return false;
  }
  return true;
}

}  // namespace gpu_sim
