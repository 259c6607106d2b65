#include "runtime/tensor/write.h"

#include <llvm/ADT/ScopeExit.h>

#include "compiler/index/overlap.h"
#include "compiler/support/fail.h"
#include "runtime/tensor/evaluate.h"
#include "runtime/tensor/indexing.h"
#include "runtime/tensor/trace.h"

namespace tvjit {
namespace {

/// The roots whose memory a write to `destination` may change.
llvm::SmallVector<Node*, 4> roots_under(const GraphLock& lock, const Node& destination) {
  llvm::SmallVector<Node*, 4> roots{destination.root};
  const Storage& written = *destination.root->storage;
  if (written.is_placeholder) return roots;
  const auto [begin, end] = bytes_of(destination);
  for (Node* other : lock.shared_roots()) {
    const Storage& storage = *other->storage;
    if (other != destination.root && storage.device == written.device && meets(storage, begin, end - begin))
      roots.push_back(other);
  }
  return roots;
}

/// Drops the snapshots that show the memory of `destination`, and pins the nearest live values that read it.
/// Returns whether `spared` is one of those.
bool find_readers(GraphLock& lock, const Node& destination, const Node* spared, Pins& readers) {
  const auto roots = roots_under(lock, destination);
  walk_users(lock, roots, [&](Node& user) {
    if (user.snapshot && (user.root->storage || !user.snapshot->is_fresh)) lock.drop_snapshot(user);
    return true;
  });
  bool meets_spared = false;
  walk_users(lock, roots, [&](Node& user) {
    // One held member of a family needs only its own elements. Several must stay aliases, which takes the
    // root's.
    if (user.root->storage || (user.root->held_members <= 1 && !user.is_held)) return true;
    // Another reference is a pin: a thread that writes elsewhere in this memory is evaluating it.
    if (&user == spared && user.references == 1)
      meets_spared = user.is_spared = true;
    else if ((&user == spared || !user.is_spared) &&
             user.traits.is_symbolic == destination.root->traits.is_symbolic)
      readers.add(lock, user);
    return false;
  });
  return meets_spared;
}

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
  Node& destination = Node::of(selection.source);
  check_writable_layout(destination);
  prepare_write(destination);
  const Tensor put = record_put(selection, values, mode, adds, unique);
  if (Node::of(put).primitive == Primitive::Put) write(selection.source, put);
}

}  // namespace

bool share_memory(const Node& a, const Node& b) {
  const GraphLock lock;
  if (!a.is_located() || !b.is_located()) return false;
  const auto [begin, end] = bytes_of(a);
  if (!meets(*b.located_storage(), begin, end - begin)) return false;
  return may_overlap(
      {{a.shape, a.located_strides()}, size_of(a.type), static_cast<int64_t>(a.located_address())},
      {{b.shape, b.located_strides()}, size_of(b.type), static_cast<int64_t>(b.located_address())});
}

void check_writable_layout(const Node& destination) {
  Shape layout;
  layout.dims = destination.shape;
  layout.strides = (GraphLock(), Dims(destination.recorded_strides()));
  if (overlaps_itself(layout) != false)
    fail("cannot write into a view whose elements overlap, with {0}; write into a copy() of it",
         to_string(layout));
}

bool prepare_write(Node& destination, Node* spared) {
  Pins pending;
  bool meets_spared = false;
  {
    GraphLock lock;
    Node& root = *destination.root;
    if (root.is_read_only) fail("cannot write into read-only memory; write into a copy() of it");
    if (root.traits.is_weak)
      fail("cannot write into a number that a Function was given; write n = n + 1 for n += 1, or copy() it");
    if (root.traits.trace != Trace::current_id())
      fail(
          "a Function can write only into its arguments and its own results: pass this tensor as an "
          "argument, or copy() it");
    root.is_constant = false;
    if (root.storage) {
      root.storage->version.fetch_add(1, std::memory_order_relaxed);
      meets_spared = find_readers(lock, destination, spared, pending);
    } else {
      pending.add(lock, root);
    }
  }
  if (pending.nodes().empty()) return meets_spared;
  evaluate(pending.nodes(), Demand::Fresh);
  return prepare_write(destination, spared);
}

void write(llvm::ArrayRef<Tensor> destinations, llvm::ArrayRef<Tensor> values) {
  if (Trace::current())
    for (const Tensor& value : values) settle_captured(&Node::of(value));
  std::optional<Call> call;
  Device device;
  {
    const GraphLock lock;
    call.emplace(lock);
    for (const auto [destination, value] : llvm::zip_equal(destinations, values)) {
      Node &into = Node::of(destination), &from = Node::of(value);
      device = into.root->storage->device;
      if (from.traits.is_pinned && from.traits.device != device)
        fail("cannot write values on {0} into a tensor on {1}; move one with to()",
             from.traits.device.to_string(), device.to_string());
      call->add_output(from, Demand::Write, &into);
    }
    call->finish();
  }
  const auto is_symbolic = [](const Tensor& tensor) { return Node::of(tensor).traits.is_symbolic; };
  execute(*call, device, llvm::any_of(destinations, is_symbolic) || llvm::any_of(values, is_symbolic));
}

void Tensor::assign(const Operand& values) const {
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
  write(*this, shaped());

  // The values were read from what has just changed, but are now in the destination, so `x += 1` needs no
  // temporary.
  if (GraphLock lock; is_reader && !source->storage) {
    lock.drop_inputs(*source);
    source->primitive = Primitive::Copy;
    source->arguments = {};
    lock.connect(*source, &destination);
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

void Tensor::put_in_place(const Tensor& index, const Operand& values, PutOptions options) const {
  scatter({*this, checked_axis("put", options.axis, rank()), {index}}, values, options.mode, false,
          options.unique);
}

void Tensor::put_add_in_place(const Tensor& index, const Operand& values, PutOptions options) const {
  scatter({*this, checked_axis("put_add", options.axis, rank()), {index}}, values, options.mode, true,
          options.unique);
}

}  // namespace tvjit
