#pragma once

#include "compiler/host/emit/bounds.h"
#include "compiler/host/emit/memory.h"
#include "compiler/host/plan.h"

namespace tvjit::host {

/// A buffer for what one store writes in a chunk, so that tiles of any shape and alignment reach memory as
/// whole cache lines. It has two halves: while tiles fill one, the lines of the other stream out between
/// them, so that reading, computing and writing overlap.
///
/// Offsets into it use the axes `rank + k` for the chunk's first coordinates, and `2 * rank` for the half.
class StagedOutput {
 public:
  StagedOutput(ir::Builder& builder, Memories& memories, const Tiling& tiling, const Store& store,
               const HostTarget& target);

  /// Sends the store, or a region's form of it, to the buffer instead.
  void redirect(Store& store) const;
  /// Readies `emitter` for such stores in `chunk`, which is the work item `item`.
  void begin(ir::Emitter& emitter, const Bounds& chunk, ir::Value item) const;
  /// Streams about as much of the chunk before as `points` points fill.
  void advance(int64_t points) const;
  /// Writes the ragged ends of the chunk's runs, and queues the lines between them.
  void end(const ir::Emitter& emitter, const Bounds& chunk) const;
  /// Streams all that is queued.
  void drain() const;

 private:
  /// Neighbouring bytes of the output, and where they are in the buffer.
  struct Run {
    ir::Value to, from, bytes;
  };

  void for_each_run(ir::Emitter emitter, const Bounds& chunk,
                    llvm::function_ref<void(const Run&)> body) const;
  [[nodiscard]] ir::Value misalignment(const Run& run) const;
  void copy_part(const Run& run, ir::Value line) const;
  void queue(const Run& run, ir::Value first, ir::Value last) const;
  void stream(ir::Value entry) const;

  ir::Builder& builder_;
  const Tiling& tiling_;
  const HostTarget& target_;
  Store store_;
  Expr offset_;  ///< In the buffer.
  int number_;   ///< Of the buffer.
  ir::Value output_, buffer_;
  /// Where the queue's two tables start. They hold each line's byte offset in the output and in the buffer.
  int64_t destinations_, sources_;
  ir::Value queued_, streamed_;  ///< Variables that count lines.
};

}  // namespace tvjit::host
