#pragma once

#include "compiler/cuda/choose/methods.h"

namespace tvjit::cuda {

/// That of `wish`, if it has one that is legal with `pack`.
std::optional<Dims> wished_tile(const Box& box, const Dims& pack, const BoxSchedule& wish);

/// That, or else a multiple of `pack`, grown step by step along whichever axis then saves the most traffic.
Dims choose_tile(const Nest& nest, const Box& box, const Dims& pack, const Effort& effort);

/// None, unless that is wished for, or the tiles would store many sectors in parts and a halo costs less than
/// that.
Overlap choose_overlap(const Nest& nest, const Box& box, const Dims& pack, const Dims& tile,
                       const BoxSchedule& wish);

/// The most points that a tile may have.
int64_t most_points(const Box& box, const Effort& effort);

}  // namespace tvjit::cuda
