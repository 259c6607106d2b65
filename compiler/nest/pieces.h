#pragma once

#include <vector>

#include "compiler/nest/draft.h"

namespace tvjit {

/// The large parts of a draft on which its stores are simpler, the largest first.
std::vector<Piece> pieces_of(const Draft& draft);

}  // namespace tvjit
