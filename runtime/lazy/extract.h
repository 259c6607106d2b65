#pragma once

#include <span>
#include <string>
#include <vector>

#include <llvm/ADT/DenseMap.h>

#include "compiler/graph/graph.h"
#include "tvjit/tensor.h"

namespace tvjit {

/// The graph behind some tensors, for looking at.
struct ExtractedGraph {
  /// Its outputs demand fresh memory.
  Graph graph;
  /// The bits of each scalar slot.
  std::vector<uint64_t> scalars;
  /// The row-major bytes of each Input node that came from `constant`.
  llvm::DenseMap<int, std::string> constants;
  /// The node of each of the `marked` tensors, or -1 where no output needs it.
  std::vector<int> marked;
};

enum class Views : uint8_t {
  AsRecorded,   ///< Each is a node, and each tensor in memory is one Input with its own buffer and offset 0.
  AsEvaluated,  ///< A view of memory is an Input with strides, as in an evaluation.
};

/// Evaluates nothing. With `Views::AsRecorded`, the `marked` tensors that are in memory or from
/// `Tensor::input` get the first buffers, in their order, and have nodes even if no output needs them.
ExtractedGraph extract_graph(std::span<const Tensor> outputs, Views views,
                             std::span<const Tensor> marked = {});

}  // namespace tvjit
