#pragma once

#include <vector>

#include "compiler/cuda/box_schedule.h"

/// A byte is added to by swapping the aligned pair that holds it. The first and last byte of a buffer may
/// have no partner inside it, so each of those gets one block that sums all its addends.
namespace tvjit::cuda {

/// The box, less what it adds to such bytes.
Box without_lone_bytes(const Nest& nest, Box box);

/// A schedule for each buffer that may have them.
std::vector<BoxSchedule> schedule_lone_bytes(const Nest& nest);

}  // namespace tvjit::cuda
