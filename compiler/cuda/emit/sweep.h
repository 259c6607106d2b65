#pragma once

#include "compiler/cuda/emit/values.h"
#include "compiler/cuda/plan.h"

/// Shares a small block of work among the threads of a block.
namespace tvjit::cuda {

/// The work of one thread in a sweep.
class Steps {
 public:
  /// Makes new axes for the thread's lanes, and binds them in `emit`.
  Steps(ir::Builder& builder, ir::Emitter& emit, const Sweep& sweep);

  [[nodiscard]] int64_t count() const { return product_over(counts_); }
  /// The stores of each step.
  [[nodiscard]] std::vector<Stores> unrolled() const;
  /// Emits a loop, in which `body` gets the stores of one step.
  void roll(ir::Builder& builder, const PointValues& points,
            llvm::function_ref<void(PointValues&, const Stores&)> body) const;

 private:
  [[nodiscard]] Stores at(Expr step) const;

  const Sweep& sweep_;
  Dims counts_;
  Coordinates lanes_;
  Stores stores_;
  int free_axis_;
};

/// Runs `body` in the threads that a sweep has work for.
void emit_sweep(ir::Builder& builder, ir::Emitter emit, ir::Value shared, const Sweep& sweep,
                llvm::function_ref<void(PointValues&, const Steps&)> body);

}  // namespace tvjit::cuda
