#pragma once

#include "compiler/host/plan.h"

/// The choices for one box.
namespace tvjit::host {

/// Where the bytes that a box moves can be expected.
enum class Size : uint8_t {
  Small,   ///< In the caches.
  Medium,  ///< Its sources may be in memory, but L3 has room for it all.
  Large,
};

/// The names of the Writings in a schedule.
inline constexpr std::array kWritingNames{"cached", "streamed", "staged"};

/// The best that follows as much of `wish` as is legal.
Tiling choose_tiling(const Nest& nest, const HostTarget& target, const Box& box, Size size,
                     const BoxSchedule& wish);

/// The same for a box with folds.
Tiling choose_folds(const Nest& nest, const HostTarget& target, const Box& box, Size size,
                    const BoxSchedule& wish);

}  // namespace tvjit::host
