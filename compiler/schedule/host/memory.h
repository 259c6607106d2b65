#pragma once

#include "compiler/kernel/builder.h"

/// Small helpers for the code that touches memory.
namespace tvjit::host {

/// Buffers by number: the nest's own, then those that stage its outputs.
class Memories {
 public:
  explicit Memories(ir::Builder& builder) : builder_(&builder) {}

  /// Gives the number of `array`.
  int add(ir::Value array) {
    arrays_.push_back(array);
    return given() + static_cast<int>(arrays_.size()) - 1;
  }
  ir::Value operator[](int buffer) const {
    return buffer < given() ? builder_->buffer(buffer) : arrays_[buffer - given()];
  }

 private:
  [[nodiscard]] int given() const { return static_cast<int>(builder_->nest().buffers.size()); }

  ir::Builder* builder_;
  llvm::SmallVector<ir::Value> arrays_;
};

/// Offsets that count elements of `type`, with no promise of alignment.
inline ir::Addressing elements_of(DType type) { return {.unit = size_of(type)}; }

/// Never faults, whatever the offset.
inline void prefetch(ir::Builder& builder, ir::Value memory, ir::Value offset, ir::Addressing addressing) {
  builder.append({.code = ir::Code::Effect,
                  .operands = {memory, offset},
                  .addressing = addressing,
                  .callee = "prefetch"});
}

}  // namespace tvjit::host
