#pragma once

#include <atomic>
#include <cstddef>
#include <memory>

#include "runtime/device/counters.h"
#include "tvjit/binding.h"

namespace tvjit {

/// A range of memory on one device. Each back end derives its own, which releases the memory.
struct Storage {
  Storage() = default;
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  virtual ~Storage() {
    if (is_owned) counters.live_bytes -= static_cast<int64_t>(bytes);
  }

  /// Takes memory that was allocated for it, which `stats()` then counts for as long as it lives.
  void own(std::byte* memory, size_t size) {
    data = memory;
    bytes = size;
    is_owned = true;
    ++counters.allocations;
    counters.live_bytes += static_cast<int64_t>(size);
  }

  std::byte* data = nullptr;
  size_t bytes = 0;
  Device device;
  bool is_owned = false;
  bool is_placeholder = false;  ///< It stands for memory that is not there yet, and no back end sees it.
  std::atomic<uint64_t> version = 0;  ///< Grows before each write to its tensor, which outdates any copy.

  // Of memory that a binding shares with other code
  Lender* lender = nullptr;
  std::atomic<int> exports = 0;           ///< Those that live, and through which it can be written.
  std::atomic<uint64_t> last_export = 0;  ///< Its number among `exports_made`.
  static inline constinit std::atomic<uint64_t> exports_made = 0;
  std::atomic<uint32_t> argument_of = 0;  ///< The last loan that was given it.
  /// The last large copy that a value took, and of which address. The GraphLock guards these.
  std::weak_ptr<Storage> last_copy;
  uintptr_t last_copy_from = 0;
};

/// Throws if the memory is borrowed, and its lender has moved it.
inline void check_in_place(const Storage& storage) {
  if (storage.lender) storage.lender->check_in_place();
}

/// Addresses are worked with as integers, since many lie on a GPU, and some only stand for memory.
inline uintptr_t address_of(const Storage& storage) { return reinterpret_cast<uintptr_t>(storage.data); }
inline std::byte* as_pointer(uintptr_t address) {
  return reinterpret_cast<std::byte*>(address);
}  // NOLINT(performance-no-int-to-ptr)

/// Whether `storage` has any of the `bytes` from `address`.
inline bool meets(const Storage& storage, uintptr_t address, size_t bytes) {
  return address_of(storage) < address + bytes && address < address_of(storage) + storage.bytes;
}

using StoragePtr = std::shared_ptr<Storage>;

}  // namespace tvjit
