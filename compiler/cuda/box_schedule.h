#pragma once

#include <functional>
#include <optional>
#include <string>

#include "compiler/cuda/requests.h"
#include "compiler/kernel/builder.h"
#include "compiler/schedule/target.h"

/// The two ways to run one box. docs/gpu-kernels.md explains them.
namespace tvjit::cuda {

struct BoxSchedule {
  std::string name;
  std::string description;
  Expr blocks;
  int64_t shared_bytes = 0;
  /// Takes the number of the block within the box, and the shared memory.
  std::function<void(ir::Builder&, ir::Value, ir::Value)> emit;
  /// What a block copies into shared memory before it uses any, if that is most of what it loads. Otherwise
  /// 0.
  int64_t staged_bytes = 0;
  /// Of such a block: about how many instructions its threads run, for each byte that it loads or stores.
  double work = 0;
};

/// What a box may spend.
struct Effort {
  /// About how many bytes a block should store, for there to be enough blocks to fill the chip.
  int64_t block_bytes = 0;
  int64_t shared_bytes = 0;
  int threads = kThreads;
};

/// Each thread moves vectors from memory to memory. Gives nothing if the map does not let it do so well. No
/// store may be atomic.
std::optional<BoxSchedule> schedule_vectors(const Nest& nest, const Box& box, const Effort& effort);
/// The same with single elements, for any box at all.
BoxSchedule schedule_elements(const Nest& nest, const Box& box, const Effort& effort);

/// Each block passes a tile through shared memory. Gives nothing if that would not help.
std::optional<BoxSchedule> schedule_tiles(const Nest& nest, const Box& box, const Effort& effort);

}  // namespace tvjit::cuda
