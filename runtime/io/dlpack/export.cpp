#include "compiler/support/fail.h"
#include "runtime/device/backend.h"
#include "runtime/io/dlpack/abi.h"
#include "runtime/lazy/evaluate.h"
#include "runtime/lazy/write.h"
#include "tvjit/dlpack.h"

namespace tvjit {
namespace {

/// The memory behind an export.
struct Shared {
  Memory memory;
  uint64_t flags = 0;
};

/// Makes positive the strides that are never stepped along, and says whether a negative one is left.
bool is_reversed(Shape& shape) {
  const bool is_empty = shape.num_elements() == 0;
  for (auto [extent, stride] : llvm::zip(shape.dims, shape.strides))
    if (stride < 0 && (is_empty || extent == 1)) stride = 1;
  return llvm::any_of(shape.strides, [](int64_t stride) { return stride < 0; });
}

Shared choose_memory(const Tensor& tensor, const ExportOptions& options, bool has_flags) {
  const auto copied = [&](uint64_t flags) { return Shared{tensor.copy().memory(), flags | dl::kCopied}; };
  if (options.copy == Copy::Always) return copied(0);
  if (options.is_copy) return {export_memory(tensor), dl::kCopied};

  Memory memory = options.read_only       ? tensor.memory()
                  : options.guards_values ? export_guarded(tensor, /*may_copy=*/false)
                                          : export_memory(tensor);
  const char* obstacle = nullptr;
  if (is_reversed(memory.shape) && !options.negative_strides)
    obstacle = "it has negative strides, which not every consumer takes";
  else if (memory.read_only && !has_flags && !options.read_only)
    obstacle = "it is read-only, which DLPack before 1.0 cannot express";
  if (!obstacle) {
    const uint64_t flags = memory.read_only || options.read_only ? dl::kReadOnly : 0;
    return {std::move(memory), flags};
  }
  if (options.copy == Copy::Never)
    fail("to_dlpack: cannot share this tensor, since {0}; allow a copy, or export a copy() of it", obstacle);
  return copied(dl::kReadOnly);
}

dl::Array describe(Memory& memory) {
  return {.data = memory.shape.num_elements() > 0 ? memory.data : nullptr,
          .place = memory.device.is_cuda() ? dl::Place::Cuda : dl::Place::Host,
          .device_index = memory.device.index,
          .rank = memory.shape.rank(),
          .element = dl::element_of(memory.dtype),
          .extents = memory.shape.dims.data(),
          .strides = memory.shape.strides.data(),
          .byte_offset = 0};
}

template <class Managed>
Managed* export_as(const Tensor& tensor, const ExportOptions& options) {
  constexpr bool has_flags = std::is_same_v<Managed, dl::Versioned>;
  struct Export : Shared {
    Managed managed{};
  };
  auto made = std::make_unique<Export>(Export{choose_memory(tensor, options, has_flags)});
  Memory& memory = made->memory;
  if (options.stream)
    backend_of(memory.device).share(std::static_pointer_cast<Storage>(memory.owner), *options.stream);

  Managed& managed = made->managed;
  if constexpr (has_flags) managed = {.major = dl::kMajor, .minor = dl::kMinor, .flags = made->flags};
  managed.array = describe(memory);
  managed.deleter = [](Managed* self) { delete static_cast<Export*>(self->context); };
  managed.context = made.release();
  return &managed;
}

}  // namespace

Memory export_memory(const Tensor& tensor) {
  Node* node = &Node::of(tensor);
  Pins lazy;
  bool is_read_only = false;
  {
    const GraphLock lock;
    is_read_only = refusal_of(*node->root) != nullptr;
    // Nobody can tell an alias that is held alone from a value, so only its own elements are computed.
    if (!node->root->storage) lazy.add(lock, node->root->held_members == 1 ? *node : *node->root);
  }
  evaluate(lazy.nodes(), Demand::Fresh);
  return tensor.memory(/*writable=*/!is_read_only);
}

DLManagedTensorVersioned* to_dlpack(const Tensor& tensor, const ExportOptions& options) {
  return reinterpret_cast<DLManagedTensorVersioned*>(export_as<dl::Versioned>(tensor, options));
}

DLManagedTensor* to_legacy_dlpack(const Tensor& tensor, const ExportOptions& options) {
  return reinterpret_cast<DLManagedTensor*>(export_as<dl::Legacy>(tensor, options));
}

}  // namespace tvjit
