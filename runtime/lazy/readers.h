#pragma once

#include "runtime/lazy/private_copy.h"

/// Keeping lazy values right when the memory that they read may change. Each either gets a copy of what it
/// reads and stays lazy, or is evaluated where that costs less.
namespace tvjit {

/// Frees the memory of `destination`, whose root has some, from all claims. It throws no error of a value's
/// own. `spared`, a lazy value with no users, is left as it is; returns whether it reads that memory.
bool release_readers(Node& destination, Node* spared);

/// Whether `node` shows memory that other code has a way to reach. This needs the lock.
inline bool is_shared(const Node& node) {
  const Storage* storage = node.root->storage.get();
  return storage && (storage->lender || storage->exports > 0);
}

/// Guards what `reader` reads against writes by other code. It has just been recorded, and is `value` or
/// serves only that.
void protect(Node& value, Node& reader);

}  // namespace tvjit
