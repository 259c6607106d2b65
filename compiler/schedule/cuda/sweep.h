#pragma once

#include <vector>

#include "compiler/schedule/cuda/points.h"

/// Shares a small block of work among the threads of a block.
namespace tvjit::cuda {

/// `stores` at each point of the axes on which `counts` is more than 1. On each, a thread takes the
/// coordinates `lane + step * lanes`; its lanes are the digits of its number, with the last axis fastest.
struct Sweep {
  Stores stores;
  Dims counts;
  Dims lanes;

  [[nodiscard]] Dims steps() const;
};

/// A choice of lanes, with about how many instructions it takes each thread.
struct Spread {
  Dims lanes;
  double work = 0;
};

/// The few best, by work. The last axis gets at least `least_inner` lanes, or one for each of its points.
std::vector<Spread> spreads_of(const Nest& nest, const Sweep& sweep, int64_t least_inner, size_t most);

/// Runs a sweep unrolled. `body` gets the stores of all the steps.
void emit_sweep(ir::Builder& builder, ir::Emitter emit, ir::Value shared, const Sweep& sweep,
                llvm::function_ref<void(PointEmitter&, llvm::ArrayRef<Stores>)> body);

}  // namespace tvjit::cuda
