#pragma once

#include <cstdint>
#include <string>

#include <llvm/ADT/ArrayRef.h>

#include "compiler/fuse/plan.h"
#include "compiler/graph/graph.h"

namespace tvjit {

/// A `.tv` program that reproduces `graph`, with the layouts of its inputs. `scalars` holds the bits of each
/// slot.
std::string to_tv(const Graph& graph, llvm::ArrayRef<uint64_t> scalars);

/// Prints those stages of `graph` that `TVJIT_DEBUG` lists to standard error. Cheap if it lists none.
void debug_stages(const Graph& graph, llvm::ArrayRef<uint64_t> scalars, Execution execution);

}  // namespace tvjit
