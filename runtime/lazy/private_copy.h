#pragma once

#include "runtime/lazy/node.h"

/// Giving lazy values their own copies of what they read, so that the original may change.
namespace tvjit {

/// The host copies this much in about a microsecond, and needs no kernel for it.
inline constexpr int64_t kSmallCopy = 64 << 10;

/// Some claims of values on memory, as they stood under the lock. Their nodes stay alive.
class Reads {
 public:
  struct Read {
    Node* user;
    Node* input;
    uint64_t serial;
    size_t position;  ///< Among the user's inputs.

    /// Whether nobody has evaluated the user, or given it a copy, since.
    [[nodiscard]] bool stands(const GraphLock& /*lock*/) const {
      return position < user->inputs.size() && user->inputs[position].serial == serial;
    }
  };

  void add(const GraphLock& lock, const Edge& edge);

  llvm::SmallVector<Read, 4> list;

 private:
  Pins pins_;
};

/// The bytes that `copy_privately` would copy.
int64_t bytes_to_copy(llvm::ArrayRef<Reads::Read> reads);

/// Copies the memory that is read, and makes each user read the copy instead.
void copy_privately(llvm::ArrayRef<Reads::Read> reads);

}  // namespace tvjit
