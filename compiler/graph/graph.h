#pragma once

#include <cstdint>
#include <vector>

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/SmallVector.h>

#include "compiler/graph/attributes.h"
#include "tvjit/dtype.h"
#include "tvjit/shape.h"

namespace tvjit {

/// The operations from which all others are composed. Each comment names the struct of its attributes, from
/// "attributes.h", and then its inputs if there is more than the one tensor.
enum class Primitive : uint8_t {
  // Sources
  Input,    ///< Input: elements in memory
  Scalar,   ///< Scalar: one run-time value everywhere
  Literal,  ///< Literal: an integer that the compiler may fold into an index
  Arange,   ///< Arange

  // Views that are linear in the coordinates. See `linear_view`.
  Subscript,  ///< Subscript
  Permute,    ///< Axes
  Flip,       ///< Axes
  Broadcast,
  Diagonal,   ///< Diagonal
  Windows,    ///< Windows
  AsStrided,  ///< AsStrided; an input of rank 1

  // Other movement
  Reshape,
  Copy,    ///< The same elements, as a value that does not alias its input
  Pad,     ///< Pad; the tensor, then the value if the mode is Constant
  Roll,    ///< Roll
  Concat,  ///< Concat; the parts
  Gather,  ///< Indexing; the tensor, the indices, then any fill value
  Put,     ///< Indexing; the tensor, the indices, the values

  // Arithmetic
  Cast,
  Bitcast,
  Elementwise,  ///< Elementwise; operands of one type, apart from the condition of Where, which broadcast
  Reduce,       ///< Reduce; an integer, `f32` or `f64`, or for a minimum or maximum `bool`
};

struct Operation {
  Primitive primitive;
  DType type;
  Dims shape;
  Dims arguments;  ///< Its attributes, as `attribute::pack` gives them.

  template <class Attributes>
  [[nodiscard]] Attributes as() const {
    return attribute::unpack<Attributes>(arguments);
  }
};

struct GraphNode : Operation {
  llvm::SmallVector<int, 2> inputs;  ///< Earlier nodes.
};

/// What is wanted of an output.
enum class Demand : uint8_t {
  Readable,    ///< Any strides, in any memory.
  Contiguous,  ///< Row-major, in any memory.
  Fresh,       ///< Row-major, in new memory.
  Write,       ///< Stored into `destination`.
};

struct Output {
  int node;
  Demand demand = Demand::Fresh;
  int destination = -1;  ///< An Input of the same shape and type.
};

/// Operations in an order that puts inputs first. It holds no data: buffers and scalars are numbered. Each
/// buffer starts at a multiple of `kBufferAlignment`, and one that is written overlaps no other.
struct Graph {
  std::vector<GraphNode> nodes;
  std::vector<Output> outputs;

  const GraphNode& operator[](int node) const { return nodes[node]; }
};

inline constexpr int kBufferAlignment = 16;

/// What a kernel moves for an element of `type`: a `c64` is one `u64`, and a `c128` two. The offset of a
/// tensor in a buffer counts these words, since a `c128` need only be aligned to 8 bytes. Its strides count
/// elements.
constexpr DType word_type(DType type) { return kind_of(type) == TypeKind::Complex ? DType::U64 : type; }

/// A view whose source coordinates are `origin` plus multiples of its own.
struct LinearView {
  Dims origin;
  llvm::SmallVector<AxisStep, 8> steps;
};

constexpr bool is_linear_view(Primitive primitive) {
  return primitive >= Primitive::Subscript && primitive <= Primitive::AsStrided;
}

/// The one definition of each linear view, from which both strides and index expressions follow.
LinearView linear_view(const Operation& view, const Dims& source);

/// The size of a row-major tensor. Throws MemoryError if no memory could hold it.
int64_t bytes_of(DType type, const Dims& shape);

/// The strides of an Input.
Shape layout_of(const Operation& input);

/// The shape to which the indices of a Gather or Put broadcast.
Dims index_shape(const Graph& graph, const GraphNode& node);

/// The shape of `source[:, ..., indices]`, where the indices have the shape `index`.
Dims indexed_shape(const Dims& source, const attribute::Indexing& indexing, const Dims& index);

/// What `.tv` calls the fold by `op`.
constexpr const char* fold_name(Op op) {
  return op == Op::Add ? "sum" : op == Op::Multiply ? "prod" : op == Op::Minimum ? "min" : "max";
}

/// Broadcasts two shapes. Throws ValueError, naming `operation`, if they do not fit.
Dims broadcast_shapes(std::string_view operation, const Dims& a, const Dims& b);

}  // namespace tvjit
