// The state that steps work on.
#pragma once

#include <bit>
#include <cstddef>
#include <cstring>

#include "ptx/program.h"

namespace gpu_sim {

struct Block;

/// One bit for each lane.
using Mask = uint32_t;
constexpr Mask kAllLanes = ~Mask{0};

template <class T>
using Lanes = std::array<T, kLanes>;

template <class Visit>
void for_each_lane(Mask mask, Visit visit) {
  for (; mask; mask &= mask - 1) visit(std::countr_zero(mask));
}

/// Lanes that are at the same step.
struct Path {
  enum Waits : uint8_t { No, ForLanes, ForBlock };
  uint32_t position = 0;
  Mask mask = 0;
  Waits waits = No;
};

/// A `cp.async` that has read its source, and writes to shared memory when it is waited for.
struct AsyncCopy {
  Mask mask;
  int bytes;
  int commits;  ///< How many groups have been committed since.
  Lanes<uint64_t> destinations;
  Lanes<std::array<std::byte, 16>> data;
};

struct Warp {
  template <class Word>
  [[nodiscard]] Lanes<Word>& at(Slot slot) const {
    return *reinterpret_cast<Lanes<Word>*>(registers + slot);
  }

  /// Sets the active lanes of a register.
  template <class Word>
  void write(Slot slot, const Lanes<Word>& values) const {
    if (active == kAllLanes)
      at<Word>(slot) = values;
    else
      blend(at<Word>(slot), values, active);
  }

  /// The lanes in which a predicate holds.
  [[nodiscard]] Mask where(Slot predicate) const {
    const auto& holds = at<uint32_t>(predicate);
    Mask mask = 0;
    for (int lane = 0; lane < kLanes; ++lane) mask |= holds[lane] << lane;
    return mask;
  }

  template <class Word>
  [[gnu::noinline]] static void blend(Lanes<Word>& __restrict to, const Lanes<Word>& __restrict from,
                                      Mask mask) {
    for (int lane = 0; lane < kLanes; ++lane) {
      const Word chosen = -Word{mask >> lane & 1};
      to[lane] = (from[lane] & chosen) | (to[lane] & ~chosen);
    }
  }

  std::byte* registers = nullptr;
  std::byte* frames = nullptr;  ///< Each lane's local memory in turn.
  Block* block = nullptr;
  int index = 0;
  Mask active = 0;  ///< The lanes that run the current step.
  Mask alive = 0;
  std::vector<Path> paths;
  std::vector<AsyncCopy> copies;
};

}  // namespace gpu_sim
