#pragma once

#include "runtime/tensor/node.h"

namespace tvjit {

/// Makes it safe to change the memory of `destination`: gives its root memory, evaluates the live values that
/// read that, and drops the snapshots that show it. `spared`, a lazy value, is left lazy; returns whether it
/// is a reader.
bool prepare_write(Node& destination, Node* spared = nullptr);

/// Throws ValueError if two coordinates of `destination` may be one element.
void check_writable_layout(const Node& destination);

/// Whether both are in memory, and may have a byte in common.
bool share_memory(const Node& a, const Node& b);

/// Stores each of `values` in the destination beside it, after `prepare_write`. They have equal shapes and
/// types.
void write(llvm::ArrayRef<Tensor> destinations, llvm::ArrayRef<Tensor> values);

}  // namespace tvjit
