// What a binding may say and ask about a tensor.
#include "tvjit/binding.h"

#include "compiler/index/range.h"
#include "runtime/lazy/readers.h"
#include "tvjit/dlpack.h"

namespace tvjit {
namespace {

/// A smaller value is evaluated whole in a few milliseconds, and its parts then stay true aliases.
constexpr int64_t kLargeValue = int64_t{16} << 20;

Wide size_in_bytes(const Node& node) { return Wide{count_elements(node.shape)} * size_of(node.type); }

/// `memory`, under an owner that lets `guard` go too.
Memory with_guard(Memory memory, std::shared_ptr<void> guard) {
  void* storage = memory.owner.get();
  using Both = std::pair<std::shared_ptr<void>, std::shared_ptr<void>>;
  memory.owner = {std::make_shared<Both>(std::move(memory.owner), std::move(guard)), storage};
  return memory;
}

/// If `node` is a small part of a large lazy value that others hold too, what keeps that from being written.
std::shared_ptr<void> freeze_if_small_part(const Node& node) {
  const GraphLock lock;
  Node& root = *node.root;
  if (root.storage || root.held_members == 1 || size_in_bytes(root) < kLargeValue ||
      size_in_bytes(root) < 4 * size_in_bytes(node))
    return nullptr;
  std::shared_ptr<void> parts = root.exported_parts.lock();
  if (!parts) root.exported_parts = parts = std::make_shared<char>();
  return parts;
}

}  // namespace

void watch(const Tensor& borrowed, Lender& lender) { Node::of(borrowed).storage->lender = &lender; }

void refuse_writes(const Tensor& tensor, const char* message) { Node::of(tensor).root->refusal = message; }

void make_element(const Tensor& value) {
  Node& node = Node::of(value);
  node.is_element = true;
  node.refusal = "cannot write into an element, which never changes; write into the tensor that it came from";
}

bool is_element(const Tensor& tensor) { return Node::of(tensor).is_element; }

bool is_view(const Tensor& tensor) { return (GraphLock(), !Node::of(tensor).is_root()); }

bool has_elements(const Tensor& tensor) { return !Node::of(tensor).traits.is_symbolic; }

bool stands_for_view(const Tensor& tensor) {
  return (GraphLock(), Node::of(tensor).root->refusal == kNoView);
}

bool is_plain_memory(const Tensor& tensor) {
  const Node& node = Node::of(tensor);
  const GraphLock lock;
  return node.root->storage && !node.lost_strides && !node.is_element && node.root->refusal != kNoView;
}

Memory export_guarded(const Tensor& tensor, bool may_copy) {
  Node& node = Node::of(tensor);
  if (auto frozen = may_copy ? freeze_if_small_part(node) : nullptr; frozen || node.is_element) {
    Memory copy = with_guard(tensor.copy().memory(), std::move(frozen));
    copy.read_only = true;
    return copy;
  }
  // Read-only memory counts too, since PyTorch ignores that mark.
  Memory memory = export_memory(tensor);
  auto storage = std::static_pointer_cast<Storage>(memory.owner);
  ++storage->exports;
  storage->last_export = ++Storage::exports_made;
  memory = with_guard(std::move(memory), {nullptr, [storage](void*) { --storage->exports; }});
  // Another thread may have recorded a value before the export was counted.
  release_readers(node, nullptr);
  return memory;
}

}  // namespace tvjit
