#include "compiler/host/emit/staged_output.h"

#include <llvm/ADT/Sequence.h>

namespace tvjit::host {
namespace {

using ir::Code;
using ir::Value;

constexpr ir::Type kLine{DType::U8, kLineBytes};
/// A line seldom lies aligned in the buffer, and is read faster in halves.
constexpr ir::Type kHalfLine{DType::U8, kLineBytes / 2};
/// The queue is filled this many entries at a time.
constexpr int kQueueLanes = 8;

struct ChunkLayout {
  Expr offset;
  int64_t room;  ///< The elements that it needs, whatever the parameters.
};

/// A chunk in row-major order. `line` is the elements of a cache line.
ChunkLayout lay_out(Arena& arena, const Tiling& tiling, int64_t line) {
  ChunkLayout layout{arena.index(0), 1};
  Expr pitch = arena.index(1);
  for (int axis = tiling.rank() - 1; axis >= 0; --axis) {
    const int64_t size = tiling.room(axis);
    if (size == 1) continue;
    const Range range{0, std::max<int64_t>(tiling.extents[axis]->range.high - 1, 1)};
    layout.offset =
        layout.offset + (arena.axis(axis, range) - arena.axis(tiling.rank() + axis, range)) * pitch;
    const bool is_cut = tiling.chunk[axis] < estimate(tiling.extents[axis]);
    pitch = pitch * (is_cut ? arena.index(size) : minimum(arena.index(size), tiling.extents[axis]));
    layout.room *= size;
    // Rows that are a large power of two apart would compete for a few sets of the cache.
    if (is_cut && layout.room % (4 * line) == 0) {
      pitch = pitch + line;
      layout.room += line;
    }
  }
  return layout;
}

}  // namespace

StagedOutput::StagedOutput(ir::Builder& builder, Memories& memories, const Tiling& tiling, const Store& store,
                           const HostTarget& target)
    : builder_(builder),
      tiling_(tiling),
      target_(target),
      store_(store),
      number_(memories.scratch()),
      output_(memories[store.buffer]),
      buffer_(memories[number_]) {
  Arena& arena = builder.arena();
  const int64_t line = kLineBytes / size_of(store.value->type);
  const ChunkLayout layout = lay_out(arena, tiling, line);
  const int64_t lines = ceil_div(layout.room, line);
  // A spare line at each end lets the ragged ends be read as whole lines.
  const int64_t start = memories.reserve((2 * lines + 2) * kLineBytes) / size_of(store.value->type);
  offset_ = layout.offset + arena.axis(2 * tiling.rank(), 2) * (lines * line) + (start + line);
  const int entry_bytes = size_of(builder.index_type());
  destinations_ = memories.reserve((lines + kQueueLanes) * entry_bytes) / entry_bytes;
  sources_ = memories.reserve((lines + kQueueLanes) * entry_bytes) / entry_bytes;
  queued_ = builder.variable(builder.index(0));
  streamed_ = builder.variable(builder.index(0));
}

void StagedOutput::redirect(Store& store) const {
  store.buffer = number_;
  store.offset = offset_;
}

void StagedOutput::begin(ir::Emitter& emitter, const Bounds& chunk, Value item) const {
  ir::Builder& b = builder_;
  for (int axis = 0; axis < tiling_.rank(); ++axis)
    emitter.bind_axis(tiling_.rank() + axis, chunk.first[axis]);
  emitter.bind_axis(2 * tiling_.rank(), b.binary(Code::And, item, 1));
  if (tiling_.halo > 0) return;
  // The lines at the ends of a run are written in part, and so must be read first.
  for_each_run(emitter, chunk, [&](const Run& run) {
    Value ragged = b.binary(Code::And, b.binary(Code::Or, misalignment(run), run.bytes), kLineBytes - 1);
    b.when(b.binary(Code::NotEqual, ragged, int64_t{0}), [&] {
      prefetch(b, output_, run.to, {});
      prefetch(b, output_, b.binary(Code::Add, b.binary(Code::Add, run.to, run.bytes), -1), {});
    });
  });
}

void StagedOutput::advance(int64_t points) const {
  ir::Builder& b = builder_;
  const int64_t lines = ceil_div(points * size_of(store_.value->type), kLineBytes);
  Value first = b.read(streamed_);
  Value last = b.binary(Code::Add, first, lines);
  b.when(b.binary(Code::LessEqual, last, b.read(queued_)), [&] {
    for (int64_t line = 0; line < lines; ++line) stream(b.binary(Code::Add, first, line));
    b.write(streamed_, last);
  });
}

void StagedOutput::drain() const {
  Value first = builder_.read(streamed_);
  builder_.loop(first, builder_.read(queued_), builder_.index(1), [&](Value entry) { stream(entry); });
  builder_.write(streamed_, builder_.index(0));
  builder_.write(queued_, builder_.index(0));
}

void StagedOutput::stream(Value entry) const {
  ir::Builder& b = builder_;
  const auto look_up = [&](int64_t table) {
    return b.load(entry->type, buffer_, b.binary(Code::Add, entry, table), elements_of(b.index_type()));
  };
  Value from = look_up(sources_);
  Value to = look_up(destinations_);
  for (int start = 0; start < kLineBytes; start += kHalfLine.bytes()) {
    Value bytes = b.load(kHalfLine, buffer_, b.binary(Code::Add, from, start), {});
    b.store(output_, b.binary(Code::Add, to, start), bytes,
            {.alignment = kHalfLine.bytes(), .streaming = true});
  }
}

void StagedOutput::end(const ir::Emitter& emitter, const Bounds& chunk) const {
  ir::Builder& b = builder_;
  drain();
  // With a halo, a line that two chunks share belongs to the first, which has all of it.
  Value always = b.constant({DType::Bool}, 1);
  Value starts_row = tiling_.halo == 0 ? always : b.binary(Code::Equal, chunk.first.back(), int64_t{0});
  Value ends_row =
      tiling_.halo == 0 ? always : b.binary(Code::Equal, chunk.last.back(), b.number(tiling_.extents.back()));
  for_each_run(emitter, chunk, [&](const Run& run) {
    // Positions count from the start of the run.
    Value before = b.binary(Code::Subtract, b.index(0), misalignment(run));
    Value first = b.binary(Code::And, before, kLineBytes - 1);
    Value rest = b.binary(Code::Maximum, b.binary(Code::Subtract, run.bytes, first), int64_t{0});
    Value last = b.binary(Code::Add, first, b.binary(Code::And, rest, -kLineBytes));
    b.when(b.binary(Code::And, starts_row, b.binary(Code::Less, before, int64_t{0})),
           [&] { copy_part(run, before); });
    queue(run, first, last);
    b.when(b.binary(Code::And, ends_row, b.binary(Code::Less, last, run.bytes)),
           [&] { copy_part(run, last); });
  });
}

/// Queues the lines of the run between the positions `first` and `last`.
void StagedOutput::queue(const Run& run, Value first, Value last) const {
  ir::Builder& b = builder_;
  llvm::SmallVector<int64_t, kQueueLanes> steps;
  for (int64_t lane = 0; lane < kQueueLanes; ++lane) steps.push_back(lane * kLineBytes);
  Value count = b.binary(Code::ShiftRight, b.binary(Code::Subtract, last, first), llvm::CTLog2<kLineBytes>());
  Value start = b.read(queued_);
  b.loop(b.index(0), count, b.index(kQueueLanes), [&](Value line) {
    Value position = b.binary(Code::Add, first, b.binary(Code::Multiply, line, kLineBytes));
    for (auto [table, offset] : {std::pair(destinations_, run.to), std::pair(sources_, run.from)}) {
      Value base = b.binary(Code::Add, offset, position);
      Value offsets = b.binary(Code::Add, base, b.constants(b.index_type(), steps));
      b.store(buffer_, b.binary(Code::Add, b.binary(Code::Add, start, line), table), offsets,
              elements_of(b.index_type()));
    }
  });
  b.write(queued_, b.binary(Code::Add, start, count));
}

/// Inner axes join in one run as far as both the buffer and the output are dense. With parameters, that is
/// known only when the kernel runs.
void StagedOutput::for_each_run(ir::Emitter emitter, const Bounds& chunk,
                                llvm::function_ref<void(const Run&)> body) const {
  ir::Builder& b = builder_;
  Bounds rows = chunk;
  Value length = b.index(1);
  Value is_dense = b.constant({DType::Bool}, 1);
  for (int axis = tiling_.rank() - 1; axis >= 0; --axis) {
    if (tiling_.room(axis) == 1) continue;
    for (const Expr offset : {store_.offset, offset_})
      is_dense =
          b.binary(Code::And, is_dense, b.binary(Code::Equal, emitter(*stride_along(offset, axis)), length));
    Value count = distance(b, chunk.first[axis], chunk.last[axis]);
    length = b.select(is_dense, b.binary(Code::Multiply, length, count), length);
    rows.last[axis] = b.select(is_dense, b.binary(Code::Add, chunk.first[axis], 1), chunk.last[axis]);
  }
  const auto in_bytes = [&](Value elements) {
    return b.binary(Code::Multiply, elements, size_of(store_.value->type));
  };
  for_each_point(b, emitter, rows, [&](ir::Emitter& row) {
    body({in_bytes(row(store_.offset)), in_bytes(row(offset_)), in_bytes(length)});
  });
}

/// How far into a cache line the run starts.
Value StagedOutput::misalignment(const Run& run) const {
  Value address = builder_.intrinsic("address", {builder_.index_type()}, output_);
  return builder_.binary(Code::And, builder_.binary(Code::Add, address, run.to), kLineBytes - 1);
}

/// Copies what the run has of the cache line at the position `line`.
void StagedOutput::copy_part(const Run& run, Value line) const {
  ir::Builder& b = builder_;
  Value first = b.binary(Code::Maximum, line, int64_t{0});
  Value last = b.binary(Code::Minimum, b.binary(Code::Add, line, kLineBytes), run.bytes);
  if (!target_.has_byte_masks()) {
    b.effect("copy", {output_, b.binary(Code::Add, run.to, first), buffer_,
                      b.binary(Code::Add, run.from, first), b.binary(Code::Subtract, last, first)});
    return;
  }
  Value lanes = b.constants(DType::U8, llvm::to_vector(llvm::seq<int64_t>(kLineBytes)));
  const auto lane_of = [&](Value position) {
    return b.convert(b.binary(Code::Subtract, position, line), DType::U8);
  };
  Value from_first = b.binary(Code::LessEqual, lane_of(first), lanes);
  Value mask = b.binary(Code::And, from_first, b.binary(Code::Less, lanes, lane_of(last)));
  Value bytes = b.load(kLine, buffer_, b.binary(Code::Add, run.from, line), {});
  b.store(output_, b.binary(Code::Add, run.to, line), bytes, {.alignment = kLineBytes}, mask);
}

}  // namespace tvjit::host
