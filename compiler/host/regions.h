#pragma once

#include "compiler/host/search.h"

/// Which parts of a box get vector code, and in what form.
namespace tvjit::host {

/// A box or a piece with less than one part in this many of the points is not worth compiling tiles for.
inline constexpr int64_t kLeastShare = 200;

/// An Add becomes a load, a sum and a Set, which is right since the points that can collide run in order.
Stores without_adds(Stores stores);

/// Either the whole box, or its largest pieces with the rest left to run one point at a time.
std::vector<Region> regions_of(const Nest& nest, const Box& box, const TileLimits& limits, int vector_bytes,
                               int unpickable_bytes);

}  // namespace tvjit::host
