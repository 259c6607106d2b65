#pragma once

#include <string>
#include <vector>

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/DenseMap.h>

#include "compiler/graph/graph.h"

namespace tvjit::text {

/// What a graph does not hold about itself. The maps are by node.
struct Annotations {
  llvm::ArrayRef<uint64_t> scalars;  ///< The bits of each slot.
  llvm::DenseMap<int, std::string>
      constants;                            ///< The row-major bytes of an Input that is part of the program.
  llvm::DenseMap<int, std::string> names;   ///< Any text; it is made into a unique identifier.
  llvm::DenseMap<int, std::string> values;  ///< The `values` argument of an Input.
  /// Whether an Input with strides is a view of a flat input, which reproduces how it lies in memory.
  bool keeps_layouts = false;
};

/// One node as `name = expression`.
struct Statement {
  std::string name;  ///< Empty for a number that is written wherever it is used.
  std::string expression;
};

/// A graph as `.tv` text.
class Listing {
 public:
  Listing(const Graph& graph, const Annotations& annotations);

  const Statement& operator[](int node) const { return statements_[node]; }
  /// The nodes that have names: inputs first, in the order of their buffers.
  [[nodiscard]] llvm::ArrayRef<int> order() const { return order_; }
  /// A program that gives the graph's outputs.
  [[nodiscard]] std::string program() const;

 private:
  const Graph& graph_;
  std::vector<Statement> statements_;
  std::vector<int> order_;
};

/// As "f32 [2, 3]".
std::string type_text(const Operation& operation);

/// Lines of two columns, the second aligned unless the first is long.
std::string two_columns(llvm::ArrayRef<std::pair<std::string, std::string>> rows);

}  // namespace tvjit::text
