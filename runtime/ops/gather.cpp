// Gathers and scatters.

#include "compiler/support/fail.h"
#include "runtime/lazy/loan.h"
#include "runtime/lazy/readers.h"
#include "runtime/ops/indexing.h"

namespace tvjit {
namespace {

/// An index that was written out in the program is checked at once.
void check_constant(const Tensor& index, int64_t extent) {
  const Node& node = Node::of(index);
  const GraphLock lock;
  if (!node.is_constant || node.type != DType::I64) return;
  for (int64_t value : llvm::ArrayRef(reinterpret_cast<const int64_t*>(node.storage->data), index.size()))
    if (value < -extent || value >= extent)
      fail<IndexError>("index {0} is out of range for an axis of extent {1}", value, extent);
}

/// The shape that a selection has, once its indices are found fit.
Dims checked_shape(const Selection& selection, IndexMode mode) {
  const Dims& source = selection.source.shape();
  Dims shape;
  for (const Tensor& index : selection.indices) {
    if (index.dtype() == DType::Bool)
      fail<IndexError>(
          "a bool index would make the shape depend on the data; use where, or cast it to an integer type");
    if (!is_integer(index.dtype()))
      fail<IndexError>("an index must have an integer type, not {0}", index.dtype());
    try {
      shape = broadcast_shapes("index", shape, index.shape());
    } catch (const ValueError& error) {
      throw IndexError(error.what());
    }
  }
  for (const auto [k, index] : llvm::enumerate(selection.indices)) {
    const int64_t extent = source[selection.axis + static_cast<int64_t>(k)];
    if (mode == IndexMode::Skip || count_elements(shape) == 0) break;
    if (extent == 0) fail<IndexError>("any index is out of range for an axis of extent 0");
    if (mode == IndexMode::Raise) check_constant(index, extent);
  }
  return indexed_shape(source, selection.indexing(mode), shape);
}

llvm::SmallVector<Tensor, 4> inputs_of(const Selection& selection) {
  llvm::SmallVector<Tensor, 4> inputs{selection.source};
  inputs.append(selection.indices);
  return inputs;
}

}  // namespace

Tensor fitted(const char* operation, const Operand& values, DType type, const Dims& shape) {
  Tensor tensor = converted(values, type);
  const Dims given = tensor.shape();
  while (tensor.rank() > shape.size() && tensor.shape()[0] == 1) tensor = tensor.squeeze(0);
  if (broadcast_shapes(operation, tensor.shape(), shape) != shape)
    fail("{0}: values of the shape {1} do not fit {2}", operation, given, shape);
  return tensor;
}

Tensor record_gather(const Selection& selection, IndexMode mode, const Scalar& fill) {
  const DType type = selection.source.dtype();
  Dims shape = checked_shape(selection, mode);
  auto inputs = inputs_of(selection);
  if (mode == IndexMode::Skip) inputs.push_back(converted(fill, type));
  return record({Primitive::Gather, type, std::move(shape), pack(selection.indexing(mode))}, inputs);
}

Tensor record_put(const Selection& selection, const Operand& values, PutMode put_mode, bool adds,
                  bool unique) {
  const Tensor& source = selection.source;
  const IndexMode mode = put_mode == PutMode::Drop ? IndexMode::Skip : IndexMode::Raise;
  if (adds && !has_arithmetic(source.dtype()))
    fail<TypeError>("put_add: {0} can be moved but not added", source.dtype());
  const Dims shape = checked_shape(selection, mode);
  auto inputs = inputs_of(selection);
  inputs.push_back(fitted("put", values, source.dtype(), shape));
  if (count_elements(shape) == 0 || source.size() == 0) return record_copy(source);
  return record(
      {Primitive::Put, source.dtype(), source.shape(), pack(selection.indexing(mode, adds, unique))}, inputs);
}

Tensor Tensor::take(const Tensor& index, std::optional<int> axis, TakeMode mode, Scalar fill) const {
  constexpr std::array kModes{IndexMode::Raise, IndexMode::Wrap, IndexMode::Clip, IndexMode::Skip};
  // What is picked from a shared array may be far less than a copy of all that is flattened.
  const Tensor source = axis && rank() > 0 ? *this : (Transient(), flatten());
  Tensor taken = record_gather({source,
                                checked_axis("take", axis.value_or(0), source.rank()),
                                {index.dtype() == DType::Bool ? index.astype(DType::U8) : index}},
                               kModes[static_cast<int>(mode)], fill);
  if (Node& flat = Node::of(source); &flat != &Node::of(*this) && (GraphLock(), flat.is_root()))
    protect(Node::of(taken), flat);
  return taken;
}

Tensor Tensor::take_along_axis(const Tensor& index, int axis) const {
  axis = checked_axis("take_along_axis", axis, rank());
  if (index.rank() != rank())
    fail("take_along_axis: the index {0} must have as many axes as {1}", index.shape(), shape());
  Selection selection{*this};
  for (int k = 0; k < rank(); ++k) {
    Dims line = Dims::filled(rank() - k, 1);
    line[0] = shape()[k];
    selection.indices.push_back(k == axis ? index : arange(shape()[k]).reshape(line));
  }
  return record_gather(selection, IndexMode::Raise);
}

Tensor Tensor::put(const Tensor& index, const Operand& values, PutOptions options) const {
  return record_put({*this, checked_axis("put", options.axis, rank()), {index}}, values, options.mode, false,
                    options.unique);
}

Tensor Tensor::put_add(const Tensor& index, const Operand& values, PutOptions options) const {
  return record_put({*this, checked_axis("put_add", options.axis, rank()), {index}}, values, options.mode,
                    true, options.unique);
}

}  // namespace tvjit
