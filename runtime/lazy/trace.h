#pragma once

#include <memory>
#include <vector>

#include "runtime/lazy/executable.h"

namespace tvjit {

/// Stands for memory that is not there yet: that of a Function's argument or result, or of `Tensor::input`.
/// Addresses in it count from 0.
struct Placeholder final : Storage {
  explicit Placeholder(Device on, uint32_t trace = 0, int slot = -1) : trace(trace), slot(slot) {
    device = on;
    is_placeholder = true;
  }

  uint32_t trace;
  int slot;  ///< Of the trace's tape.
};

inline const Placeholder* as_placeholder(const Storage& storage) {
  return storage.is_placeholder ? static_cast<const Placeholder*>(&storage) : nullptr;
}

/// The evaluations and writes that a Function's body made, over numbered memory.
struct Tape {
  struct Slot {
    enum class Role : uint8_t { Argument, Captured, Temporary, Result };

    Role role;
    int64_t bytes = 0;
    int64_t scratch_offset = 0;  ///< Of a temporary.
    StoragePtr captured;
    bool is_written = false;
  };

  struct Place {
    int slot = -1;
    uintptr_t offset = 0;
  };

  struct Step {
    std::shared_ptr<Executable> executable;
    std::vector<Place> places;  ///< For each slot of the executable.
    std::vector<TypedScalar> scalars;
  };

  /// A captured copy of host memory on the tape's device.
  struct Upload {
    StoragePtr source, copy;
    alignas(8) mutable uint64_t version;  ///< Of the source when it was last copied. Access is atomic.
  };

  std::vector<Upload> uploads;
  std::vector<Slot> slots;
  std::vector<Step> steps;
};

/// While one exists, what this thread records is symbolic, and evaluating that adds to a tape.
class Trace {
 public:
  explicit Trace(Device device);
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  ~Trace();

  static Trace* current() { return innermost; }
  /// A number that no other trace has, or 0 outside one.
  static uint32_t current_id() { return innermost ? innermost->id_ : 0; }

  [[nodiscard]] Device device() const { return device_; }
  StoragePtr new_argument() { return new_placeholder({Tape::Slot::Role::Argument}); }
  StoragePtr new_temporary(int64_t bytes, Device device);
  void add(std::shared_ptr<Executable> executable, const Call& call, Device device);

  Tape tape;

 private:
  StoragePtr new_placeholder(Tape::Slot slot);
  void expect_device(Device device) const;

  static inline thread_local constinit Trace* innermost = nullptr;

  Trace* outer_;
  uint32_t id_;
  Device device_;
};

}  // namespace tvjit
