#pragma once

#include <string>

#include "compiler/kernel/abi.h"
#include "compiler/support/fail.h"

namespace tvjit {

/// The message of the IndexError that a filled record stands for.
inline std::string describe(const FaultRecord& fault) {
  const std::string index = fault.kind & FaultRecord::UnsignedIndex
                                ? std::to_string(static_cast<uint64_t>(fault.index))
                                : std::to_string(fault.index);
  const bool writes = fault.kind & FaultRecord::Write;
  return format(
      "{0}: index {1} is out of range for an axis of extent {2}; mend the indices, or use the mode {3}",
      writes ? "write" : "gather", index, fault.extent, writes ? "drop" : "wrap, clip or fill");
}

}  // namespace tvjit
