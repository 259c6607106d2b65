#pragma once

#include "compiler/kernel/emitter.h"

namespace tvjit::host {

using Position = llvm::SmallVector<ir::Value, 8>;

/// The points `first <= axis < last`.
struct Bounds {
  Position first, last;

  [[nodiscard]] int rank() const { return static_cast<int>(first.size()); }
};

/// `last - first`, as a constant where the form of `last` shows that it is one.
ir::Value distance(ir::Builder& builder, ir::Value first, ir::Value last);

/// A loop, or only its body if it plainly has one round.
void for_each_step(ir::Builder& builder, ir::Value first, ir::Value last, int64_t step,
                   llvm::function_ref<void(ir::Value)> body);

/// Runs `body` in row-major order, each time with an emitter of its own whose axes are bound to the point.
void for_each_point(ir::Builder& builder, const ir::Emitter& emitter, const Bounds& bounds,
                    llvm::function_ref<void(ir::Emitter&)> body);

}  // namespace tvjit::host
