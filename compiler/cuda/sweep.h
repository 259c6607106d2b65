#pragma once

#include <vector>

#include "compiler/cuda/points.h"
#include "compiler/cuda/stream.h"

/// Shares a small block of work among the threads of a block.
namespace tvjit::cuda {

/// `stores` at each point of the axes on which `counts` is more than 1. On each, a thread takes the
/// coordinates `lane + step * lanes`; its lanes are the digits of its number, with the last axis fastest.
struct Sweep {
  Stores stores;
  Dims counts;
  Dims lanes;
  int threads = kThreads;  ///< Of the block, which may be more than the lanes need.
  Expr condition;          ///< If not null, a block where it fails has nothing to store.

  [[nodiscard]] Dims steps() const;
};

/// A choice of lanes, with about how many instructions it takes each thread.
struct Spread {
  Dims lanes;
  double work = 0;
};

/// The few best, by work. The last axis gets at least `least_inner` lanes, or one for each of its points.
std::vector<Spread> spreads_of(const Nest& nest, const Sweep& sweep, int64_t least_inner, size_t most);

/// The work of one thread in a sweep.
class Steps {
 public:
  /// Makes new axes for the thread's lanes, and binds them in `emit`.
  Steps(ir::Builder& builder, ir::Emitter& emit, const Sweep& sweep);

  [[nodiscard]] int64_t count() const { return product_over(counts_); }
  /// The stores of each step.
  [[nodiscard]] std::vector<Stores> unrolled() const;
  /// Emits a loop, in which `body` gets the stores of one step.
  void roll(ir::Builder& builder, const PointEmitter& points,
            llvm::function_ref<void(PointEmitter&, const Stores&)> body) const;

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
                llvm::function_ref<void(PointEmitter&, const Steps&)> body);

}  // namespace tvjit::cuda
