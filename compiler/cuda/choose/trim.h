#pragma once

#include <optional>
#include <set>
#include <vector>

#include "compiler/nest/nest.h"

/// Cuts thin borders off a box, so that the rest suits a better schedule.
namespace tvjit::cuda {

/// Together they have each point of the box once. The first extent of any of them may be 0.
struct Trimmed {
  Box core;
  std::vector<Box> borders;
};

/// Leaves a last axis of whole vectors, which start where those of the first store do.
std::optional<Trimmed> trim_to_vectors(const Box& box);

/// Leaves the largest piece, where a tile could not bound what the box loads: its rows have a length that is
/// a parameter, and offsets that are not affine along them.
std::optional<Trimmed> trim_to_piece(const Box& box);

/// A byte is added to by swapping the aligned pair that holds it. The first and last byte of a buffer may
/// have no partner inside it. This leaves out what the box adds to those, and adds their buffers to
/// `buffers`.
Box without_lone_bytes(const Nest& nest, Box box, std::set<int>& buffers);

}  // namespace tvjit::cuda
