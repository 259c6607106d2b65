#pragma once

#include <optional>

#include "runtime/lazy/samples.h"
#include "runtime/lazy/trace.h"
#include "tvjit/binding.h"

namespace tvjit {

struct Loan::State {
  /// This thread's, or null.
  static inline thread_local constinit State* current = nullptr;

  /// Whether a value may read `storage` where it lies, although other code can change it.
  [[nodiscard]] bool lends(const Storage& storage) const;
  /// Whether a write into the memory of `root` is left out.
  [[nodiscard]] bool spares(const Node& root) const;

  Options options;
  uint32_t id = 0;            ///< No other loan has it.
  uint64_t first_export = 0;  ///< The number that the first export during it has.
  Node* recorded = nullptr;   ///< The live nodes that it has recorded, linked under the GraphLock.
  llvm::SmallVector<Tensor, 2> results;
  bool is_finished = false;
  Samples samples;
  int64_t scratch_bytes = 0;  ///< The most that any step of a rehearsal has taken.
};

/// For an operation that makes values only to evaluate them before it returns: they take no copies.
class Transient {
 public:
  Transient() { ++depth; }
  Transient(const Transient&) = delete;
  Transient& operator=(const Transient&) = delete;
  ~Transient() { --depth; }

  static bool is_open() { return depth > 0; }

 private:
  static inline thread_local constinit int depth = 0;
};

/// Whether a `value` that has just been recorded over `storage` needs a copy of what it reads. It may ask the
/// lender, so it must not have the lock.
bool needs_copy(const Node& value, const StoragePtr& storage);

}  // namespace tvjit
