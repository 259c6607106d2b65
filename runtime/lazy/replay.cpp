#include "runtime/lazy/replay.h"

#include <llvm/ADT/Sequence.h>
#include <llvm/Support/MathExtras.h>

#include "compiler/support/fail.h"
#include "runtime/lazy/evaluate.h"
#include "runtime/lazy/record.h"
#include "runtime/lazy/write.h"

namespace tvjit {
namespace {

using Role = Tape::Slot::Role;
constexpr int64_t kScratchAlignment = 64;
/// Where an argument's placeholder starts: far enough from 0 for any negative stride.
constexpr uintptr_t kArgumentOrigin = uintptr_t{1} << 62;

void refresh(const Tape::Upload& upload, Backend& backend) {
  const uint64_t version = upload.source->version;
  const std::atomic_ref copied(upload.version);
  if (copied == version) return;
  backend.upload(upload.copy, upload.copy->data, upload.source->data, upload.source->bytes);
  copied = version;
}

}  // namespace

Replay::Replay(const Function::Body& body, const Operands& operands) {
  Trace trace(operands.device);
  std::vector<Tensor> tensors, arguments;
  for (const auto [node, place] : llvm::zip(operands.nodes, operands.places))
    tensors.push_back(record_memory(
        node->type, node->shape,
        {trace.new_argument(), kArgumentOrigin + place.address % kBufferAlignment, place.strides}));
  auto next = tensors.begin();
  for (const Operand& argument : operands.arguments) {
    const auto* number = std::get_if<Scalar>(&argument);
    arguments.push_back(number ? record_scalar(default_type(*number), {},
                                               {.argument = static_cast<int>(arguments.size())}, true)
                               : *next++);
  }

  const std::vector<Tensor> results = body(arguments), outputs(next, tensors.end());
  if (outputs.empty()) {
    record_results(trace, results);
  } else {
    check_outputs(results, outputs);
    write(outputs, results);
  }
  tape_ = std::move(trace.tape);
  writes_any_ = llvm::any_of(llvm::seq(tensors.size()), [&](size_t k) { return writes(k); });
  lay_out_scratch();
}

/// Gives each result a slot of its own.
void Replay::record_results(Trace& trace, const std::vector<Tensor>& results) {
  std::vector<Tensor> values;
  llvm::SmallVector<Node*, 4> pending;
  llvm::SmallVector<size_t, 4> positions;
  for (const Tensor& result : results) {
    // What the body has already put in fresh memory needs no second copy.
    const Node& node = Node::of(result);
    const Placeholder* own =
        (GraphLock(),
         node.storage && node.traits.trace == Trace::current_id() ? as_placeholder(*node.storage) : nullptr);
    const bool is_ready = own && trace.tape.slots[own->slot].role == Role::Temporary &&
                          (GraphLock(), Shape(node.shape, node.strides).is_contiguous());
    if (is_ready) trace.tape.slots[own->slot].role = Role::Result;
    results_.push_back({is_ready ? own->slot : -1, node.type, Shape(node.shape)});
    if (is_ready) continue;
    values.push_back(node.traits.trace == Trace::current_id() ? result : record_copy(result));
    if (const Node::Traits& traits = node.traits; traits.is_pinned && traits.device != trace.device())
      fail("a Function on {0} cannot return a tensor on {1}", trace.device().to_string(),
           traits.device.to_string());
    pending.push_back(&Node::of(values.back()));
    positions.push_back(results_.size() - 1);
  }
  if (pending.empty()) return;
  const Results computed = compute(pending, Demand::Fresh, trace.device());
  for (const auto [position, result] : llvm::zip(positions, computed)) {
    const int slot = results_[position].slot = as_placeholder(*result.location.storage)->slot;
    trace.tape.slots[slot].role = Role::Result;
  }
}

void Replay::lay_out_scratch() {
  for (Tape::Slot& slot : tape_.slots) {
    if (slot.role != Role::Temporary) continue;
    slot.scratch_offset = temporary_bytes_;
    temporary_bytes_ =
        add_bytes(temporary_bytes_, static_cast<int64_t>(llvm::alignTo(slot.bytes, kScratchAlignment)));
  }
  scratch_bytes_ = temporary_bytes_;
  for (const Tape::Step& step : tape_.steps)
    scratch_bytes_ = std::max(scratch_bytes_, temporary_bytes_ + step.executable->scratch_bytes());
}

bool Replay::serves(const Operands& operands) const {
  const auto& nodes = operands.nodes;
  const auto& places = operands.places;
  const auto overlap = [&](size_t a, size_t b) {
    const Storage& other = *places[b].storage;
    return meets(*places[a].storage, address_of(other), other.bytes) && share_memory(*nodes[a], *nodes[b]);
  };
  for (size_t k = 0; k < nodes.size(); ++k) {
    if (!writes(k)) continue;
    const Storage& written = *places[k].storage;
    if (nodes[k]->traits.device != written.device) return false;
    for (size_t other = 0; other < tape_.slots.size(); ++other) {
      const StoragePtr& captured = tape_.slots[other].captured;
      if (other < nodes.size() ? other != k && overlap(k, other)
                               : captured && meets(written, address_of(*captured), captured->bytes))
        return false;
    }
  }
  return true;
}

void Replay::specialize() const {
  for (const Tape::Step& step : tape_.steps) step.executable->specialize();
}

std::vector<Tensor> Replay::replay(const Operands& operands, Bound scratch) const {
  Backend& backend = backend_of(operands.device);
  for (const Tape::Upload& upload : tape_.uploads) refresh(upload, backend);
  StoragePtr own_scratch;
  if (!scratch.storage && scratch_bytes_ > 0) {
    own_scratch = backend.allocate(scratch_bytes_);
    scratch = {&own_scratch, address_of(*own_scratch)};
  }
  llvm::SmallVector<Bound, 8> slots;
  for (const Tape::Slot& slot : tape_.slots) {
    if (slot.role == Role::Argument) {
      const Location& place = operands.places[slots.size()];
      slots.push_back({&place.storage, place.address - place.address % kBufferAlignment - kArgumentOrigin});
    } else {
      slots.push_back(slot.captured ? Bound{&slot.captured, address_of(*slot.captured)}
                                    : Bound{scratch.storage, scratch.address + slot.scratch_offset});
    }
  }
  std::vector<Tensor> results;
  results.reserve(results_.size());
  for (const auto& [slot, type, shape] : results_) {
    StoragePtr storage = backend.allocate(tape_.slots[slot].bytes);
    const uintptr_t address = address_of(*storage);
    results.push_back(record_memory(type, shape.dims, {std::move(storage), address, shape.strides}));
    slots[slot] = {&Node::of(results.back()).storage, address};
  }

  // A number that does not fit must fail before the first step has written anything.
  llvm::SmallVector<uint64_t, 16> scalars;
  for (const Tape::Step& step : tape_.steps)
    for (const auto& [type, source] : step.scalars)
      scalars.push_back(source.argument < 0 ? source.bits[0]
                                            : bits_of(std::get<Scalar>(operands.arguments[source.argument]),
                                                      type, source.wraps ? Excess::Wrap : Excess::Refuse)[0]);

  llvm::ArrayRef<uint64_t> scalars_left = scalars;
  for (const Tape::Step& step : tape_.steps) {
    llvm::SmallVector<Bound, 8> memory;
    for (const auto& [slot, offset] : step.places)
      memory.push_back(slot < 0 ? Bound{} : Bound{slots[slot].storage, slots[slot].address + offset});
    step.executable->run(memory, {scratch.storage, scratch.address + temporary_bytes_}, scalars_left);
    scalars_left = scalars_left.drop_front(step.scalars.size());
  }
  return results;
}

}  // namespace tvjit
