#pragma once

#include <optional>

#include "tvjit/tensor.h"

// Defined by your own copy of DLPack's header, which may come before or after this one.
struct DLManagedTensor;
struct DLManagedTensorVersioned;

/// Tensors in and out through DLPack, without a copy.
namespace tvjit {

/// Takes over `managed`, even if it throws, and calls its deleter once no tensor and no queued work needs the
/// memory. That must be ready on the current stream. Pinned memory counts as the host's, and managed memory
/// as its GPU's.
TVJIT_API Tensor from_dlpack(DLManagedTensorVersioned* managed);
/// The form before DLPack 1.0, which cannot itself say that it is read-only.
TVJIT_API Tensor from_dlpack(DLManagedTensor* managed, bool read_only = false);

namespace detail {
TVJIT_API Tensor borrow_dltensor(const void* tensor, bool read_only);
}  // namespace detail

/// Borrows the memory of a `DLTensor`, as `Tensor::borrow` does. A template, since that struct has no tag by
/// which to declare it.
template <class DLTensor>
  requires requires(DLTensor tensor) { tensor.byte_offset; }
Tensor from_dlpack(const DLTensor& tensor, bool read_only = false) {
  return detail::borrow_dltensor(&tensor, read_only);
}

/// `Tensor::memory` for a consumer that may write: a write reaches only what `tensor` aliases. The memory is
/// read-only only if its source is.
[[nodiscard]] TVJIT_API Memory export_memory(const Tensor& tensor);

/// Whether an export may be a copy rather than the tensor's own memory.
enum class Copy : uint8_t { IfNeeded, Always, Never };

struct ExportOptions {
  /// The consumer's stream, which is made to wait for the elements. Without one, the current stream.
  std::optional<Stream> stream = std::nullopt;
  /// `Never` throws ValueError where a copy is needed.
  Copy copy = Copy::IfNeeded;
  /// A promise that the consumer never writes, so that a value which is a view of its source need not move.
  bool read_only = false;
  /// Whether the consumer takes negative strides. NumPy does, but PyTorch aborts.
  bool negative_strides = false;
  /// Whether values copy what they read of the memory while the consumer has it, as after `export_guarded`.
  bool guards_values = false;
  /// Says that the tensor is itself a copy which was made for this export, so that it is marked as one.
  bool is_copy = false;
};

/// Evaluates `tensor` and shares its memory, so that a write by the consumer is a write to the tensor, and
/// reaches only what that aliases. A reversed view needs a copy, which is marked as copied and read-only,
/// since a write to it would be lost. The consumer calls the deleter, on any thread.
[[nodiscard]] TVJIT_API DLManagedTensorVersioned* to_dlpack(const Tensor& tensor,
                                                            const ExportOptions& options = {});
/// The form before DLPack 1.0. It has no flags, so read-only memory needs a copy too.
[[nodiscard]] TVJIT_API DLManagedTensor* to_legacy_dlpack(const Tensor& tensor,
                                                          const ExportOptions& options = {});

/// Calls the deleter, as for an export that nobody took. Either pointer may be null.
TVJIT_API void release_dlpack(DLManagedTensorVersioned* managed) noexcept;
TVJIT_API void release_dlpack(DLManagedTensor* managed) noexcept;

}  // namespace tvjit
