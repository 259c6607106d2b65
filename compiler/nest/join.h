#pragma once

#include "compiler/nest/nest.h"

namespace tvjit {

/// Makes `nest` do the work of `next` too, if a fold in one of them reads the same large source as the other,
/// and neither needs the other. Says whether it did.
bool join(Nest& nest, const Nest& next);

}  // namespace tvjit
