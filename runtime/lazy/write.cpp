#include "runtime/lazy/write.h"

#include "compiler/index/overlap.h"
#include "compiler/support/fail.h"
#include "runtime/lazy/evaluate.h"
#include "runtime/lazy/loan.h"
#include "runtime/lazy/readers.h"
#include "runtime/lazy/record.h"

namespace tvjit {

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

const char* refusal_of(const Node& root) {
  if (root.refusal || root.exported_parts.expired()) return root.refusal;
  return "cannot write into a tensor while an array lives that shows a part of it, which was computed alone; "
         "call "
         "eval() on the whole tensor before taking that part, or keep a copy of the array instead";
}

bool prepare_write(Node& destination, Node* spared) {
  Pins lazy;
  {
    const GraphLock lock;
    Node& root = *destination.root;
    if (const char* refusal = refusal_of(root)) throw ValueError(refusal);
    if (root.traits.is_weak)
      fail("cannot write into a number that a Function was given; write n = n + 1 for n += 1, or copy() it");
    if (root.traits.trace != Trace::current_id())
      fail(
          "a Function can write only into its arguments and its own results: pass this tensor as an "
          "argument, or copy() it");
    root.is_constant = false;
    if (!root.storage) {
      lazy.add(lock, root);
    } else {
      root.storage->version.fetch_add(1, std::memory_order_relaxed);
      if (!lock.has_claims()) return false;
    }
  }
  if (!lazy.nodes().empty()) evaluate(lazy.nodes(), Demand::Fresh);
  return release_readers(destination, spared);
}

bool write(llvm::ArrayRef<Tensor> destinations, llvm::ArrayRef<Tensor> values) {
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
  const Loan::State* loan = Loan::State::current;
  call->only_compiles = loan && llvm::any_of(destinations, [&](const Tensor& tensor) {
                          return loan->spares(*Node::of(tensor).root);
                        });
  execute(*call, device, llvm::any_of(destinations, is_symbolic) || llvm::any_of(values, is_symbolic));
  return !call->only_compiles;
}

void check_outputs(llvm::ArrayRef<Tensor> results, std::span<const Tensor> outputs) {
  if (results.size() != outputs.size())
    fail("the function has {0} results, but {1} outputs were given", results.size(), outputs.size());
  for (size_t k = 0; k < results.size(); ++k) {
    if (results[k].dtype() != outputs[k].dtype())
      fail<TypeError>("result {0} holds {1}, but its output holds {2}", k, results[k].dtype(),
                      outputs[k].dtype());
    if (results[k].shape() != outputs[k].shape())
      fail("result {0} has the shape {1}, but its output has {2}", k, results[k].shape(), outputs[k].shape());
    check_writable_layout(Node::of(outputs[k]));
  }
}

void store_results(std::vector<Tensor> results, std::span<const Tensor> outputs) {
  check_outputs(results, outputs);
  if (outputs.size() == 1) return outputs[0].assign(std::move(results[0]));
  // A write may change what the other results show, so those become values first.
  const Transient transient;
  for (Tensor& result : results) result = record_copy(result);
  bool overlap = false;
  for (size_t k = 0; k < outputs.size(); ++k) {
    prepare_write(Node::of(outputs[k]));
    for (const Tensor& other : outputs.first(k))
      overlap |= other.device() != outputs[k].device() || share_memory(Node::of(other), Node::of(outputs[k]));
  }
  if (overlap) {
    for (size_t k = 0; k < outputs.size(); ++k) outputs[k].assign(std::move(results[k]));
  } else if (!outputs.empty()) {
    write({outputs.data(), outputs.size()}, results);
  }
}

}  // namespace tvjit
