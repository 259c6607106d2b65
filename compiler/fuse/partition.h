#pragma once

#include <vector>

#include "compiler/graph/graph.h"

namespace tvjit {

/// Why a node is put in memory rather than fused into what reads it.
enum class Split : uint8_t {
  None,
  Scatter,
  ManyParts,
  ReadOften,
  Broadcast,
  Scattered,
  KernelFull,
  Reduction,  ///< It is no single expression. The Folder may yet fuse it.
};

/// Whether the node could have been fused, and so is one expression.
constexpr bool is_fusable(Split split) { return split != Split::Scatter && split != Split::ManyParts; }

/// Outputs share a kernel in groups of this many, in their order.
inline constexpr int kOutputsPerKernel = 8;
/// A concatenation of more parts is filled by a kernel for each.
inline constexpr int kMaxFusedParts = 32;

/// Decides where fusing would cost more than a kernel of its own. One entry for each node.
std::vector<Split> partition(const Graph& graph, llvm::ArrayRef<Output> outputs);

std::string_view explain(Split split);

}  // namespace tvjit
