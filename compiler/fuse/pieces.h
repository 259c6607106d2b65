#pragma once

#include <vector>

#include "compiler/fuse/region.h"

namespace tvjit {

/// The large parts of a region on which its stores are simpler, the largest first.
std::vector<Piece> pieces_of(const Region& region);

}  // namespace tvjit
