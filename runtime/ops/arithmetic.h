#pragma once

#include <string_view>

#include "compiler/support/fail.h"

namespace tvjit {

/// Throws TypeError for a type that only moves.
inline void require_arithmetic(std::string_view operation, DType type) {
  if (!has_arithmetic(type))
    fail<TypeError>("{0}: {1} has no arithmetic; {2}", operation, type,
                    is_float(type) ? "cast it with astype first" : "bitcast it to its parts first");
}

}  // namespace tvjit
