#include "compiler/schedule/host/stage.h"

#include <llvm/ADT/Sequence.h>

#include "compiler/schedule/host/walk.h"

namespace tvjit::host {
namespace {

using ir::Code;
using ir::Value;

constexpr ir::Type kLine{DType::U8, kLineBytes};

}  // namespace

Stage::Stage(ir::Builder& builder, Memories& memories, const Tiling& tiling, const HostTarget& target)
    : builder_(builder), memories_(memories), tiling_(tiling), target_(target), staged_(tiling.stores) {
  Arena& arena = builder.arena();
  for (Store& store : staged_) {
    // A line at each end lets the flush read whole lines.
    const int64_t line = kLineBytes / size_of(store.value->type);
    Expr pitch = arena.index(1);
    int64_t room = 1;
    store.offset = arena.index(line);
    for (int axis = tiling.rank() - 1; axis >= 0; --axis) {
      const int64_t size = tiling.chunk[axis];
      if (size == 1) continue;
      const Range range{0, std::max<int64_t>(tiling.extents[axis]->range.high - 1, 1)};
      store.offset =
          store.offset + (arena.axis(axis, range) - arena.axis(tiling.rank() + axis, range)) * pitch;
      const bool is_cut = size < estimate(tiling.extents[axis]);
      pitch = pitch * (is_cut ? arena.index(size) : minimum(arena.index(size), tiling.extents[axis]));
      room *= size;
      // Rows that are a large power of two apart would compete for a few sets of the cache.
      if (is_cut && room % (4 * line) == 0 && room < 256 * line) {
        pitch = pitch + line;
        room += line;
      }
    }
    store.buffer = memories.add(builder.array(ir::carrier_of(store.value->type), room + 2 * line));
  }
}

Stores Stage::redirect(Stores stores) const {
  for (auto [store, staged] : llvm::zip_equal(stores, staged_)) {
    store.buffer = staged.buffer;
    store.offset = staged.offset;
  }
  return stores;
}

void Stage::enter(ir::Emitter& emitter, const Bounds& chunk) const {
  for (int axis = 0; axis < tiling_.rank(); ++axis)
    emitter.bind_axis(tiling_.rank() + axis, chunk.first[axis]);
  if (!knob("EDGE", 1)) return;
  // The lines at the ends of a run are written in part, and so must be read first.
  for_each_run(emitter, chunk, [&](const Run& run) {
    const Value end = builder_.binary(Code::Add, run.to_offset, run.bytes);
    const Value ragged =
        builder_.binary(Code::And, builder_.binary(Code::Or, misalignment(run), run.bytes), kLineBytes - 1);
    builder_.when(builder_.binary(Code::NotEqual, ragged, int64_t{0}), [&] {
      prefetch(builder_, run.to, run.to_offset, {});
      prefetch(builder_, run.to, builder_.binary(Code::Subtract, end, 1), {});
    });
  });
}

void Stage::flush(const ir::Emitter& emitter, const Bounds& chunk) const {
  for_each_run(emitter, chunk, [&](const Run& run) { stream(run); });
}

/// Inner axes join in one run as far as both the buffer and the output are dense. With parameters, that is
/// known only now.
void Stage::for_each_run(ir::Emitter emitter, const Bounds& chunk,
                         llvm::function_ref<void(const Run&)> body) const {
  ir::Builder& b = builder_;
  for (int number = 0; number < staged_.size(); ++number) {
    const Store& store = tiling_.stores[number];
    const Store& staged = staged_[number];
    Bounds rows = chunk;
    Value length = b.index(1);
    Value is_dense = b.constant({DType::Bool}, 1);
    for (int axis = tiling_.rank() - 1; axis >= 0; --axis) {
      const Value next = b.binary(Code::Add, chunk.first[axis], 1);
      if (tiling_.chunk[axis] == 1) continue;
      for (const Expr offset : {store.offset, staged.offset})
        is_dense = b.binary(Code::And, is_dense,
                            b.binary(Code::Equal, emitter(*stride_along(offset, axis)), length));
      const Value count = distance(b, chunk.first[axis], chunk.last[axis]);
      length = b.select(is_dense, b.binary(Code::Multiply, length, count), length);
      rows.last[axis] = b.select(is_dense, next, chunk.last[axis]);
    }
    for_each_point(b, emitter, rows, [&](ir::Emitter& row) {
      const int size = size_of(store.value->type);
      const auto in_bytes = [&](Value elements) { return b.binary(Code::Multiply, elements, size); };
      body({memories_[store.buffer], in_bytes(row(store.offset)), memories_[staged.buffer],
            in_bytes(row(staged.offset)), in_bytes(length)});
    });
  }
}

/// How far into a cache line the run starts.
Value Stage::misalignment(const Run& run) const {
  const Value address = builder_.intrinsic("address", {builder_.index_type()}, run.to);
  return builder_.binary(Code::And, builder_.binary(Code::Add, address, run.to_offset), kLineBytes - 1);
}

void Stage::stream(const Run& run) const {
  ir::Builder& b = builder_;
  // Positions count from the start of the run.
  const Value before = b.binary(Code::Subtract, b.index(0), misalignment(run));
  const Value first = b.binary(Code::And, before, kLineBytes - 1);
  const Value rest = b.binary(Code::Maximum, b.binary(Code::Subtract, run.bytes, first), int64_t{0});
  const Value last = b.binary(Code::Add, first, b.binary(Code::And, rest, -kLineBytes));
  b.when(b.binary(Code::Less, before, int64_t{0}), [&] { copy_part(run, before); });
  b.loop(first, last, b.index(kLineBytes), [&](Value line) {
    const Value bytes = b.load(kLine, run.from, b.binary(Code::Add, run.from_offset, line), {});
    b.store(run.to, b.binary(Code::Add, run.to_offset, line), bytes,
            {.alignment = kLineBytes, .streaming = true});
  });
  b.when(b.binary(Code::Less, last, run.bytes), [&] { copy_part(run, last); });
}

/// Copies what the run has of the cache line at the position `line`.
void Stage::copy_part(const Run& run, Value line) const {
  ir::Builder& b = builder_;
  const Value first = b.binary(Code::Maximum, line, int64_t{0});
  const Value last = b.binary(Code::Minimum, b.binary(Code::Add, line, kLineBytes), run.bytes);
  if (!target_.has_byte_masks()) {
    b.effect("copy", {run.to, b.binary(Code::Add, run.to_offset, first), run.from,
                      b.binary(Code::Add, run.from_offset, first), b.binary(Code::Subtract, last, first)});
    return;
  }
  const Value lanes = b.constants(DType::U8, llvm::to_vector(llvm::seq<int64_t>(kLineBytes)));
  const auto lane_of = [&](Value position) {
    return b.convert(b.binary(Code::Subtract, position, line), DType::U8);
  };
  const Value from_first = b.binary(Code::LessEqual, lane_of(first), lanes);
  const Value mask = b.binary(Code::And, from_first, b.binary(Code::Less, lanes, lane_of(last)));
  const Value bytes = b.load(kLine, run.from, b.binary(Code::Add, run.from_offset, line), {});
  b.store(run.to, b.binary(Code::Add, run.to_offset, line), bytes, {.alignment = kLineBytes}, mask);
}

}  // namespace tvjit::host
