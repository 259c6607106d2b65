#pragma once

#include <string>
#include <vector>

#include "compiler/graph/graph.h"
#include "compiler/graph/listing.h"
#include "compiler/schedule/schedule.h"
#include "compiler/schedule/target.h"
#include "tvjit/map_terms.h"

namespace tvjit {

/// One CUDA file with the kernels of `graph` and a C function that launches them. Each buffer must be one
/// Input.
std::string print_standalone(const Graph& graph, const text::Annotations& annotations,
                             const CudaTarget& target, const SourceOptions& options,
                             std::vector<Schedule> wishes);

}  // namespace tvjit
