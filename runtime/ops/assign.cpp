// Writes in place.

#include <llvm/ADT/ScopeExit.h>

#include "compiler/support/fail.h"
#include "runtime/lazy/loan.h"
#include "runtime/lazy/readers.h"
#include "runtime/lazy/write.h"
#include "runtime/ops/indexing.h"
#include "tvjit/elementwise.h"

namespace tvjit {
namespace {

/// Whether `values` can be left lazy while it is stored in `destination`, and read from there afterwards.
bool can_be_spared(const Node& values, const Node& destination) {
  const GraphLock lock;
  return values.is_root() && !values.is_located() && !values.users && values.type == destination.type &&
         values.shape == destination.shape;
}

bool is_same_memory(const Node& a, const Node& b) {
  const GraphLock lock;
  return a.root == b.root && a.offset == b.offset && a.shape == b.shape && a.strides == b.strides;
}

void scatter(const Selection& selection, const Operand& values, PutMode mode, bool adds, bool unique) {
  const Transient transient;
  Node& destination = Node::of(selection.source);
  check_writable_layout(destination);
  prepare_write(destination);
  const Tensor put = record_put(selection, values, mode, adds, unique);
  if (Node::of(put).primitive == Primitive::Put) write(selection.source, put);
}

}  // namespace

void Tensor::assign(const Operand& values) const {
  const Transient transient;
  Node& destination = Node::of(*this);
  check_writable_layout(destination);
  const auto* tensor = std::get_if<Tensor>(&values);
  Node* source = tensor ? &Node::of(*tensor) : nullptr;
  const auto shaped = [&] {
    const Tensor fit = fitted("assign", values, dtype(), shape());
    return fit.shape() == shape() ? fit : fit.broadcast_to(shape());
  };
  if (source && source->shape != shape()) shaped();  // A bad shape fails before anything is evaluated.
  Node* spared = source && can_be_spared(*source, destination) ? source : nullptr;
  const auto end_sparing = llvm::make_scope_exit([&] {
    if (!spared) return;
    const GraphLock lock;
    spared->is_spared = false;
  });
  const bool is_reader = prepare_write(destination, spared);
  // Python's `x[i] += 1` ends by assigning `x[i]` to itself.
  if (source && is_same_memory(*source, destination)) return;
  if (!write(*this, shaped())) return;

  // The values were read from what has just changed, but are now in the destination, so `x += 1` needs no
  // temporary.
  if (GraphLock lock; is_reader && !source->storage) {
    lock.redefine(*source, Primitive::Copy, {}, &destination);
    std::exchange(spared, nullptr)->is_spared = false;
  }
}

void Tensor::assign(std::span<const Subscript> subscripts, const Operand& values, PutMode mode,
                    bool unique) const {
  const Selection selection = select(*this, subscripts);
  if (selection.indices.empty())
    selection.source.assign(values);
  else
    scatter(selection, values, mode, false, unique);
}

Tensor put_at(const Tensor& x, std::span<const Subscript> subscripts, const Operand& values, bool adds,
              PutMode mode, bool unique) {
  if (mode == PutMode::Raise) select(x, subscripts);  // An integer that is out of range fails at once.
  std::vector<Subscript> as_indices(subscripts.begin(), subscripts.end());
  for (Subscript& item : as_indices)
    if (const auto* index = std::get_if<int64_t>(&item)) item = full(DType::I64, {}, *index);
  if (const Selection whole = select(x, as_indices); &Node::of(whole.source) == &Node::of(x))
    return record_put(whole, values, mode, adds, unique);

  const Transient transient;
  const Tensor copy = x.copy();
  const Selection part = select(copy, mode == PutMode::Raise ? subscripts : std::span(as_indices));
  if (!part.indices.empty())
    scatter(part, values, mode, adds, unique);
  else if (adds)
    update(part.source, Op::Add, fitted("put_add", values, x.dtype(), part.source.shape()));
  else
    part.source.assign(values);
  return copy;
}

void Tensor::put_in_place(const Tensor& index, const Operand& values, PutOptions options) const {
  scatter({*this, checked_axis("put", options.axis, rank()), {index}}, values, options.mode, false,
          options.unique);
}

void Tensor::put_add_in_place(const Tensor& index, const Operand& values, PutOptions options) const {
  scatter({*this, checked_axis("put_add", options.axis, rank()), {index}}, values, options.mode, true,
          options.unique);
}

}  // namespace tvjit
