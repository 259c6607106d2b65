#pragma once

#include "runtime/lazy/node.h"

namespace tvjit {

/// Why the family of `root` cannot be written, or null if it can. This needs the lock.
const char* refusal_of(const Node& root);

/// Makes it safe to change the elements of `destination`: gives its root memory, and frees that from the
/// values that read it. `spared`, a lazy value, is left as it is; returns whether it is a reader.
bool prepare_write(Node& destination, Node* spared = nullptr);

/// Throws ValueError if two coordinates of `destination` may be one element.
void check_writable_layout(const Node& destination);

/// Whether both are in memory, and may have a byte in common.
bool share_memory(const Node& a, const Node& b);

/// Throws unless each result has an output of its type and shape, with a layout that can be written.
void check_outputs(llvm::ArrayRef<Tensor> results, std::span<const Tensor> outputs);

/// Stores each of `values` in the destination beside it, after `prepare_write`. They have equal shapes and
/// types. Returns false if a rehearsal has left that out.
bool write(llvm::ArrayRef<Tensor> destinations, llvm::ArrayRef<Tensor> values);

}  // namespace tvjit
