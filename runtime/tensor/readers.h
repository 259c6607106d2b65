#pragma once

#include "runtime/tensor/private_copy.h"

/// Keeping lazy values right when the memory that they read may change. Each either gets a copy of what it
/// reads and stays lazy, or is evaluated where that costs less.
namespace tvjit {

/// Frees the memory of `destination`, whose root has some, from all claims. It throws no error of a value's
/// own. `spared`, a lazy value with no users, is left as it is; returns whether it reads that memory.
bool release_readers(Node& destination, Node* spared);

/// For a value that has just been recorded, and its `reads` of memory that other code may change.
void protect_new_value(Node& value, llvm::ArrayRef<Reads::Read> reads);

}  // namespace tvjit
