#pragma once

#include "machine/counter.h"
#include "machine/launch.h"
#include "machine/shared_memory.h"
#include "machine/warp.h"

namespace gpu_sim {

/// The state of a launch, which each of its blocks uses in turn.
struct Block {
  const Launch& launch;
  Memory& memory;
  bool checks_unwritten;
  Counter* counter;  ///< Null when nothing is counted.
  SharedMemory shared;
  std::vector<Footprint> footprints;
  Dim3 index{};
  uint32_t ayes = 0;  ///< Threads in which the predicate of the last barrier held.
  uint32_t noes = 0;
};

/// An access by some lanes of a warp; at least one.
struct Request {
  Space space;
  Access access;
  int bytes;
  Mask mask;
};

using Places = Lanes<std::byte*>;

/// Checks and records an access, and gives where its bytes are. Lanes outside it get a readable place.
Places locate(Warp& warp, const Request& request, const Lanes<uint64_t>& addresses);
const std::byte* locate_parameter(const Block& block, uint64_t offset, int bytes);

/// Runs a warp until each of its lanes has exited or waits at a block barrier.
void advance(Warp& warp);

}  // namespace gpu_sim
