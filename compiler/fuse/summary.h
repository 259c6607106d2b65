#pragma once

#include "compiler/fuse/compose.h"

namespace tvjit {

Placement placement_of(const Operation& input);
/// The placement of each Input.
Placements input_placements(const Graph& graph);

/// The memory that already holds `node`, if it is one stride map over one of `placements`.
std::optional<Placement> view_of(const Graph& graph, const Placements& placements, int node);

}  // namespace tvjit
