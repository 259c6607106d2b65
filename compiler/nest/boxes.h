#pragma once

#include <vector>

#include "compiler/nest/draft.h"

namespace tvjit {

/// Cuts drafts where their guards change, simplifies each part again, and joins parts that read the same
/// memory. With `keeps_order`, each draft stays one box, whose points keep their order.
std::vector<Box> cut_boxes(std::vector<Draft> drafts, bool keeps_order);

}  // namespace tvjit
