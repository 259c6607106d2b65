#pragma once

#include "compiler/schedule/host/bounds.h"
#include "compiler/schedule/host/memory.h"
#include "compiler/schedule/host/tiling.h"

namespace tvjit::host {

/// Buffers that hold the outputs of one chunk, so that tiles of any shape and alignment reach memory as whole
/// cache lines. Offsets into them use the axes `rank + k` for the chunk's first coordinates.
class Stage {
 public:
  Stage(ir::Builder& builder, Memories& memories, const Tiling& tiling, const HostTarget& target);

  /// The box's or a region's `stores`, going to the buffers instead.
  [[nodiscard]] Stores redirect(Stores stores) const;
  /// Readies `emitter` for such stores in `chunk`.
  void enter(ir::Emitter& emitter, const Bounds& chunk) const;
  /// Streams `chunk` to the outputs.
  void flush(const ir::Emitter& emitter, const Bounds& chunk) const;

 private:
  struct Run {
    ir::Value to, to_offset, from, from_offset, bytes;  ///< All in bytes.
  };

  void for_each_run(ir::Emitter emitter, const Bounds& chunk,
                    llvm::function_ref<void(const Run&)> body) const;
  ir::Value misalignment(const Run& run) const;
  void stream(const Run& run) const;
  void copy_part(const Run& run, ir::Value line) const;

  ir::Builder& builder_;
  const Memories& memories_;
  const Tiling& tiling_;
  const HostTarget& target_;
  Stores staged_;  ///< The buffer and the offset for each of the box's stores.
};

}  // namespace tvjit::host
