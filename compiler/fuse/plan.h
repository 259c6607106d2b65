#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/graph/graph.h"
#include "compiler/nest/nest.h"
#include "tvjit/map_terms.h"

namespace tvjit {

/// Memory that a plan uses. The first slots are the graph's buffers, in their order.
struct Slot {
  enum class Role : uint8_t { Given, Result, Scratch };

  Role role = Role::Given;
  int64_t bytes = 0;   ///< Of a result or of scratch.
  int64_t offset = 0;  ///< Of scratch, in the one block that holds all of it.
};

/// One kernel.
struct Step {
  Nest nest;
  std::vector<int> cleared;  ///< Slots to fill with zeros first.
  std::vector<int> nodes;    ///< The nodes that it computes.
  std::string reason;        ///< Why it is a kernel of its own, if it is not just an output.
};

/// Where an output lies once the steps have run.
struct Placement {
  int slot = -1;  ///< -1 for one that is written.
  Shape shape;
  int64_t offset = 0;  ///< In words: see `word_type`.

  bool operator==(const Placement&) const = default;
};

/// A graph as kernels for concrete shapes.
struct Plan {
  std::vector<Slot> slots;
  std::vector<Step> steps;
  std::vector<Placement> outputs;
  int64_t scratch_bytes = 0;
};

Plan make_plan(const Graph& graph, Execution execution);

/// The simplest form of one node, in terms of the graph's inputs.
struct MapSummary {
  MapKind kind = MapKind::Compute;
  /// Of a View or Strided: the buffer, and the stride map from its start.
  int buffer = -1;
  Shape shape;
  int64_t offset = 0;
  /// The element at the axes `i0, i1, ...` of the node's shape. Null if the node is empty. What needs a
  /// kernel of its own shows as a load from a buffer numbered after the graph's.
  Expr value;
  std::shared_ptr<Arena> arena;
};

MapSummary summarize(const Graph& graph, int node);

/// The sum of two sizes. It stops at one that no device can allocate, and so never overflows.
inline int64_t add_bytes(int64_t a, int64_t b) { return std::min(a + b, int64_t{1} << 61); }

}  // namespace tvjit
