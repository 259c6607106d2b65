#pragma once

#include "compiler/host/choose/tile_size.h"

/// Which parts of a box get vector code, and in what form.
namespace tvjit::host {

/// An Add becomes a load, a sum and a Set, which is right since the points that can collide run in order.
Stores without_adds(Stores stores);

/// The parts of a box that have tiles. What they leave runs one point at a time.
struct Regions {
  const char* method;
  std::vector<Region> regions;
  double instructions;  ///< For the whole box.
};

/// The cheapest of the methods that `wish` allows and that suit the box.
Regions regions_of(const Nest& nest, const Box& box, const TileLimits& limits, const BoxSchedule& wish);

}  // namespace tvjit::host
