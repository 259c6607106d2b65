#pragma once

#include "compiler/cuda/box_schedule.h"
#include "compiler/cuda/footprint.h"

namespace tvjit::cuda {

/// A multiple of `pack`, grown step by step along whichever axis then saves the most traffic.
Dims choose_tile(const Nest& nest, const Box& box, const Dims& pack, const Effort& effort);

/// None, unless the tiles would store many sectors in parts and a halo costs less than that.
Overlap choose_overlap(const Nest& nest, const Box& box, const Dims& pack, const Dims& tile);

/// The most points that a tile may have.
int64_t most_points(const Box& box, const Effort& effort);

}  // namespace tvjit::cuda
