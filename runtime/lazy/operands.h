#pragma once

#include <span>

#include "runtime/lazy/node.h"

namespace tvjit {

/// The tensors of one call of a Function: those among the arguments, then the outputs.
struct Operands {
  Operands(std::span<const Operand> arguments, std::span<const Tensor> outputs, Device default_device);

  /// Evaluates the lazy ones, and fills `places` and `signature`. It may be done again.
  void locate();

  std::span<const Operand> arguments;
  std::span<const Tensor> outputs;
  llvm::SmallVector<Node*, 4> nodes;
  llvm::SmallVector<Location, 4> places;
  /// All that a recording depends on.
  llvm::SmallVector<int64_t, 64> signature;
  Device device;
  bool is_symbolic = false;
  /// Whether some place is not the memory that a write to its tensor would change.
  bool has_stand_ins = false;
};

/// Where `scratch` is, ready to be written. Throws unless it has `bytes` on `device`, apart from `tensors`.
Location checked_scratch(const Tensor& scratch, llvm::ArrayRef<Node*> tensors, Device device, int64_t bytes);

}  // namespace tvjit
