#include "runtime/lazy/evaluate.h"

#include "compiler/support/fail.h"
#include "runtime/lazy/executable.h"
#include "runtime/lazy/loan.h"
#include "runtime/lazy/operands.h"
#include "runtime/lazy/record.h"
#include "runtime/lazy/trace.h"
#include "runtime/lazy/write.h"

namespace tvjit {
namespace {

Trace& trace_for_symbols() {
  if (!Trace::current())
    fail("this tensor has no elements, since it comes from Tensor::input or from inside a Function");
  return *Trace::current();
}

bool is_contiguous(const Node& node, const Dims& strides) {
  Shape layout;
  layout.dims = node.shape;
  layout.strides = strides;
  return layout.is_contiguous();
}

/// The axes of `node` from the largest stride to the smallest, unless that is their own order.
std::optional<Dims> axes_by_stride(const Node& node) {
  Dims axes;
  for (int axis = 0; axis < node.shape.size(); ++axis)
    if (node.shape[axis] > 1) axes.push_back(axis);
  const auto is_outer = [&](int64_t a, int64_t b) {
    return std::abs(node.strides[a]) > std::abs(node.strides[b]);
  };
  if (std::is_sorted(axes.begin(), axes.end(), is_outer)) return std::nullopt;
  llvm::stable_sort(axes, is_outer);
  for (int axis = 0; axis < node.shape.size(); ++axis)
    if (node.shape[axis] <= 1) axes.push_back(axis);
  return axes;
}

/// Where `node` is, once it is located. Calls `read` under the same lock: a write on another thread may take
/// away the snapshot that an evaluation has just left.
Location locate(Node& node, Demand demand, llvm::function_ref<void()> read = [] {}) {
  if (node.traits.is_symbolic) {
    trace_for_symbols();
    fail("the elements of a tensor cannot be read while a Function is recorded: return it instead");
  }
  Location location;
  for (;; evaluate(&node, demand)) {
    const GraphLock lock;
    if (!node.is_located()) continue;
    location = node.location();
    read();
    break;
  }
  check_in_place(*location.storage);
  return location;
}

Location contiguous_location(const Tensor& tensor) {
  const Tensor row_major = tensor.contiguous();
  return locate(Node::of(row_major), Demand::Contiguous);
}

Location scratch_for(int64_t bytes, Device device) {
  if (const Loan::State* loan = Loan::State::current; loan && loan->options.scratch.defined())
    return checked_scratch(loan->options.scratch, {}, device, bytes);
  StoragePtr storage = backend_of(device).allocate(bytes);
  const uintptr_t address = address_of(*storage);
  return {std::move(storage), address};
}

}  // namespace

void bring_to(Binding& buffer, Device device) {
  const Storage& host = *buffer.storage;
  if (host.is_placeholder)
    fail("a tensor on {0} cannot be used on {1} while a Function is recorded", host.device.to_string(),
         device.to_string());
  Backend& backend = backend_of(device);
  StoragePtr copy = backend.allocate(host.bytes);
  backend.upload(copy, copy->data, host.data, host.bytes);
  buffer.address += address_of(*copy) - address_of(host);
  buffer.storage = std::move(copy);
}

Results execute(Call& call, Device device, bool is_symbolic) {
  Trace* trace = is_symbolic ? &trace_for_symbols() : nullptr;
  Loan::State* loan = Loan::State::current;
  for (Binding& buffer : call.buffers) {
    if (loan) loan->samples.check(*buffer.storage);
    if (buffer.storage->device == device) continue;
    const StoragePtr source = buffer.storage;
    bring_to(buffer, device);
    if (trace) trace->tape.uploads.push_back({source, buffer.storage, source->version});
  }
  call.set_device(device);
  std::shared_ptr<Executable> executable = Executable::of(call, device);

  if (loan && loan->options.is_rehearsal) {
    executable->specialize();
    loan->scratch_bytes = std::max(loan->scratch_bytes, executable->scratch_bytes());
  }
  if (call.only_compiles) return {};

  Backend& backend = backend_of(device);
  const llvm::ArrayRef<Slot> slots = executable->slots();
  call.buffers.resize(slots.size());
  for (size_t k = 0; k < slots.size(); ++k) {
    if (slots[k].role != Slot::Role::Result) continue;
    call.buffers[k].storage =
        trace ? trace->new_temporary(slots[k].bytes, device) : backend.allocate(slots[k].bytes);
    call.buffers[k].address = address_of(*call.buffers[k].storage);
  }
  if (trace) {
    trace->add(executable, call, device);
  } else {
    const Location scratch =
        executable->scratch_bytes() > 0 ? scratch_for(executable->scratch_bytes(), device) : Location();
    llvm::SmallVector<Bound, 8> memory;
    for (const Binding& buffer : call.buffers) memory.push_back({&buffer.storage, buffer.address});
    executable->run(memory, {&scratch.storage, scratch.address}, bits_of(call.scalars), call.overlapping);
    if (loan)
      for (int written : call.written_buffers) loan->samples.renew(*call.buffers[written].storage);
  }

  Results results;
  for (const auto& [output, word_bytes] : llvm::zip(executable->outputs(), call.output_word_bytes)) {
    if (output.slot < 0) continue;
    const Binding& buffer = call.buffers[output.slot];
    results.push_back({{buffer.storage, buffer.address + output.offset * word_bytes, output.shape.strides},
                       slots[output.slot].role == Slot::Role::Result});
  }
  return results;
}

Results compute(llvm::ArrayRef<Node*> nodes, Demand demand, Device device, Order order, BadIndex bad_index) {
  std::optional<Call> call;
  llvm::SmallVector<std::pair<size_t, Dims>, 0> permuted;
  {
    const GraphLock lock;
    call.emplace(lock).bad_index = bad_index;
    for (const auto [position, node] : llvm::enumerate(nodes)) {
      const auto axes = order == Order::AsRecorded && !node->is_root() ? axes_by_stride(*node) : std::nullopt;
      if (axes)
        call->add_permuted_output(*node, permuted.emplace_back(position, *axes).second, demand);
      else
        call->add_output(*node, demand);
    }
    call->finish();
  }
  Results results =
      execute(*call, device, llvm::any_of(nodes, [](const Node* node) { return node->traits.is_symbolic; }));
  for (const auto& [position, axes] : permuted) {
    const Dims strides = results[position].location.strides;
    for (int k = 0; k < axes.size(); ++k) results[position].location.strides[axes[k]] = strides[k];
  }
  return results;
}

Device device_to_evaluate(const Node& node) {
  return node.traits.is_symbolic && !node.traits.is_pinned ? trace_for_symbols().device()
                                                           : node.traits.device;
}

void evaluate(llvm::ArrayRef<Node*> nodes, Demand demand) {
  // Each device, and the trace, gets a graph of its own.
  llvm::SmallVector<Node*, 4> left(nodes);
  while (!left.empty()) {
    const Node::Traits first = left[0]->traits;
    llvm::SmallVector<Node*, 4> batch;
    llvm::erase_if(left, [&](Node* node) {
      const bool belongs =
          node->traits.device == first.device && node->traits.is_symbolic == first.is_symbolic;
      if (belongs) batch.push_back(node);
      return belongs;
    });
    Results results = compute(batch, demand, device_to_evaluate(*batch[0]), Order::AsRecorded);
    GraphLock lock;
    for (auto [node, result] : llvm::zip(batch, results))
      lock.install(*node, std::move(result.location), result.is_fresh);
  }
}

void settle_captured(llvm::ArrayRef<Node*> inputs) {
  Pins lazy;
  {
    const GraphLock lock;
    for (Node* input : inputs) {
      Node& root = *input->root;
      if (!root.traits.is_symbolic && !root.storage && !llvm::is_contained(lazy.nodes(), &root))
        lazy.add(lock, root);
    }
  }
  evaluate(lazy.nodes(), Demand::Fresh);
}

void eval(const std::vector<Tensor>& tensors) {
  // An alias of a value that is evaluated with it needs no work of its own, so it waits for a second round.
  for (const bool is_first_round : {true, false}) {
    llvm::SmallVector<Node*, 4> nodes;
    {
      const GraphLock lock;
      const uint64_t listed = lock.new_visit(), taken = lock.new_visit();
      for (const Tensor& tensor : tensors) Node::of(tensor).visit = listed;
      for (const Tensor& tensor : tensors) {
        Node& node = Node::of(tensor);
        const bool waits = is_first_round && !node.is_root() && node.root->visit >= listed;
        if (!node.is_located() && !waits && std::exchange(node.visit, taken) != taken) nodes.push_back(&node);
      }
    }
    evaluate(nodes, Demand::Readable);
  }
}

Tensor Tensor::eval() const {
  Node* node = &Node::of(*this);
  if (const bool is_located = (GraphLock(), node->is_located()); !is_located)
    evaluate(node, Demand::Readable);
  return *this;
}

Tensor Tensor::contiguous() const {
  Node* node = &Node::of(*this);
  bool is_row_major = false;
  {
    const GraphLock lock;
    is_row_major = is_contiguous(*node, node->recorded_strides());
    if (is_row_major && node->is_located() && is_contiguous(*node, node->located_strides())) return *this;
  }
  if (!is_row_major) return copy();
  evaluate(node, Demand::Contiguous);
  return *this;
}

Tensor Tensor::copy() const {
  Node* node = &Node::of(*this);
  if (Trace::current()) {
    Tensor value = record_copy(*this);
    evaluate(&Node::of(value), Demand::Fresh);
    return value;
  }
  Results results = compute(node, Demand::Fresh, node->traits.device);
  return record_memory(node->type, node->shape, std::move(results[0].location),
                       [&](Node& made) { made.traits.is_pinned = node->traits.is_pinned; });
}

Tensor Tensor::to(Device device) const {
  const Node& node = Node::of(*this);
  if (node.traits.device == device) return *this;
  if (!node.traits.is_pinned) {
    backend_of(device);
    Tensor value = record_copy(*this);
    Node::of(value).traits.device = device;
    Node::of(value).traits.is_pinned = true;
    return value;
  }
  const Location source = contiguous_location(*this);
  if (!node.traits.device.is_cuda()) return from_host(as_pointer(source.address), dtype(), shape(), device);
  StoragePtr host = backend_of(Device::cpu()).allocate(bytes_of(dtype(), shape()));
  backend_of(node.traits.device)
      .download(host->data, source.storage, as_pointer(source.address), bytes_of(dtype(), shape()));
  const uintptr_t address = address_of(*host);
  return record_memory(dtype(), shape(), {std::move(host), address, Shape(shape()).strides}).to(device);
}

void Tensor::to_host(void* destination) const {
  const Location source = contiguous_location(*this);
  backend_of(source.storage->device)
      .download(destination, source.storage, as_pointer(source.address), bytes_of(dtype(), shape()));
}

Memory Tensor::memory(bool writable) const {
  Node& node = Node::of(*this);
  if (writable && !node.traits.is_symbolic) prepare_write(node);
  bool is_read_only = false;
  Location location = locate(node, Demand::Readable, [&] {
    is_read_only = node.snapshot || refusal_of(*node.root);
    if (!is_read_only) node.root->is_constant = false;
  });
  Memory memory{as_pointer(location.address), node.type, {}, location.storage->device, is_read_only};
  memory.shape.dims = node.shape;
  memory.shape.strides = std::move(location.strides);
  backend_of(memory.device).share(location.storage, current_stream(memory.device));
  memory.owner = std::move(location.storage);
  return memory;
}

}  // namespace tvjit
