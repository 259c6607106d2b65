#pragma once

#include "compiler/kernel/builder.h"

/// Small helpers for the code that touches memory.
namespace tvjit::host {

/// Buffers by number: the nest's own, then one of scratch on the stack, which the boxes use in turn.
class Memories {
 public:
  explicit Memories(ir::Builder& builder) : builder_(&builder), scratch_(builder.scratch()) {}

  ir::Value operator[](int buffer) const { return builder_->buffer(buffer); }
  [[nodiscard]] int scratch() const { return static_cast<int>(builder_->nest().buffers.size()); }

  /// Gives the byte offset of whole cache lines of scratch.
  int64_t reserve(int64_t bytes) {
    const int64_t offset = std::exchange(used_, used_ + ceil_div(bytes, kLineBytes) * kLineBytes);
    scratch_->immediate = std::max(scratch_->immediate, used_);
    return offset;
  }
  void release_all() { used_ = 0; }

 private:
  ir::Builder* builder_;
  ir::Value scratch_;
  int64_t used_ = 0;
};

/// Offsets that count elements of `type`, with no promise of alignment.
inline ir::Addressing elements_of(DType type) { return {.unit = size_of(type)}; }

/// Never faults, whatever the offset, which may be a vector.
inline void prefetch(ir::Builder& builder, ir::Value memory, ir::Value offset, ir::Addressing addressing) {
  builder.append({.code = ir::Code::Effect,
                  .operands = {memory, offset},
                  .addressing = addressing,
                  .callee = "prefetch"});
}

}  // namespace tvjit::host
