#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/SmallVector.h>

#include "machine/launch.h"
#include "machine/warp.h"

namespace gpu_sim {

/// Gathers the `Counts` of one launch, which are up to date after each block.
class Counter {
 public:
  Counter(const Launch& launch, Counts& counts);

  /// Called before a step runs, with the lanes that came to it.
  void count_step(const Warp& warp, const Step& step, Mask mask);
  void count_global(const Warp& warp, Mask mask, Access access, int bytes, const Lanes<uint64_t>& addresses);
  void count_shared(const Warp& warp, Mask mask, int bytes, const Lanes<uint64_t>& offsets);
  /// The warp waits for the loads that it has in flight.
  void land_loads(const Warp& warp);
  void end_block();

 private:
  struct Flight {
    const Step* step = nullptr;         ///< The one running now.
    llvm::SmallVector<Slot> registers;  ///< Those that loads have yet to fill.
    llvm::DenseSet<Slot> from_memory;   ///< Those whose values follow from a load.
    bool is_indexed = false;            ///< Whether the step's address is one of those.
    Lanes<uint32_t> bytes{};
    Lanes<uint32_t> most{};
  };
  /// The bytes of each sector that this block has used, one bit each.
  using Sectors = llvm::DenseMap<uint64_t, uint32_t>;

  static void follow_values(Flight& flight, const Step& step, bool is_overwritten);

  Counts& counts_;
  std::vector<Flight> flights_;
  Sectors loaded_;
  Sectors stored_;
  Sectors gathered_;
  uint64_t bytes_in_flight_ = 0;
  uint64_t phases_ = 0;
  uint64_t passes_ = 0;
};

/// One line of JSON, without its end.
std::string to_json(const Counts& counts);

}  // namespace gpu_sim
