#pragma once

#include <vector>

#include "compiler/fuse/region.h"

namespace tvjit {

/// Cuts regions where their guards change, simplifies each part again, and joins parts that read the same
/// memory. With `keeps_order`, each region stays one box, whose points keep their order.
std::vector<Box> cut_boxes(std::vector<Region> regions, bool keeps_order);

}  // namespace tvjit
