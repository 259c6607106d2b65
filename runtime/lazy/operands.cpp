#include "runtime/lazy/operands.h"

#include "compiler/support/fail.h"
#include "runtime/lazy/evaluate.h"
#include "runtime/lazy/write.h"

namespace tvjit {

Operands::Operands(std::span<const Operand> arguments, std::span<const Tensor> outputs, Device default_device)
    : arguments(arguments), outputs(outputs), device(default_device) {
  for (const Operand& argument : arguments)
    if (const auto* tensor = std::get_if<Tensor>(&argument)) nodes.push_back(&Node::of(*tensor));
  for (const Tensor& output : outputs) nodes.push_back(&Node::of(output));
  bool is_pinned = false;
  for (const Node* node : nodes) {
    is_symbolic |= node->traits.is_symbolic;
    if (!node->traits.is_pinned) continue;
    if (std::exchange(is_pinned, true) && node->traits.device != device)
      fail("the tensors of a call are on {0} and {1}; move one with to()", device.to_string(),
           node->traits.device.to_string());
    device = node->traits.device;
  }
}

void Operands::locate() {
  llvm::SmallVector<Node*, 4> lazy, lazy_outputs;
  do {
    // What a lazy output shows for now may overlap itself, as its own memory will not.
    for (Node* output : lazy_outputs) prepare_write(*output);
    if (!lazy.empty()) evaluate(lazy, Demand::Readable);
    lazy.clear();
    lazy_outputs.clear();
    places.clear();
    has_stand_ins = false;
    const GraphLock lock;
    for (const auto [k, node] : llvm::enumerate(nodes)) {
      if (k + outputs.size() >= nodes.size() && !node->root->storage)
        lazy_outputs.push_back(node);
      else if (node->is_located())
        places.push_back(node->location());
      else
        lazy.push_back(node);
      has_stand_ins |= node->snapshot != nullptr;
    }
  } while (places.size() < nodes.size());

  signature.clear();
  signature.push_back(std::ssize(arguments) << 32 | (device.is_cuda() ? device.index + 1 : 0));
  for (const Operand& argument : arguments) {
    const auto* number = std::get_if<Scalar>(&argument);
    signature.push_back(number ? static_cast<int64_t>(number->index()) : -1);
  }
  for (auto [node, place] : llvm::zip(nodes, places)) {
    if (place.storage->device != device) {
      Binding moved{place.storage, place.address};
      bring_to(moved, device);
      place.storage = std::move(moved.storage);
      place.address = moved.address;
      has_stand_ins = true;
    }
    const auto misalignment = static_cast<int64_t>(place.address % kBufferAlignment);
    signature.push_back(static_cast<int64_t>(node->type) << 16 | node->shape.size() << 8 | misalignment);
    for (int axis = 0; axis < node->shape.size(); ++axis) {
      signature.push_back(node->shape[axis]);
      signature.push_back(node->shape[axis] == 1 ? 0 : place.strides[axis]);
    }
  }
}

Location checked_scratch(const Tensor& scratch, llvm::ArrayRef<Node*> tensors, Device device, int64_t bytes) {
  Node& node = Node::of(scratch);
  prepare_write(node);
  Location place = (GraphLock(), node.location());
  if (node.type != DType::U8 || !Shape(node.shape, place.strides).is_contiguous() ||
      place.address % 64 != 0 || node.traits.is_symbolic || place.storage->device != device ||
      scratch.size() < bytes)
    fail("the scratch must be {0} or more contiguous u8 on {1}, aligned to 64 bytes, but is {2}", bytes,
         device.to_string(), to_string(scratch));
  if (llvm::any_of(tensors, [&](const Node* tensor) { return share_memory(node, *tensor); }))
    fail("the scratch overlaps an argument or an output; give it memory of its own");
  return place;
}

}  // namespace tvjit
