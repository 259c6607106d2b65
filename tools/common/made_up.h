#pragma once

#include <cstdint>

#include "tvjit/program.h"

namespace tvjit::tools {

/// Random elements on the host, the same for one seed: integers from `input.values` if it has them, else any
/// integers, or floats of about unit size.
Tensor make_up(const Program::Port& input, uint64_t seed);

}  // namespace tvjit::tools
