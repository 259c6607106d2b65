#pragma once

#include <vector>

#include "compiler/cuda/tuning.h"

/// Joins the loads and stores of neighbouring elements into wide accesses.
namespace tvjit::cuda {

/// The numbers after those of the nest's buffers all stand for the block's shared memory.
inline bool is_shared(const Nest& nest, int64_t buffer) { return buffer >= std::ssize(nest.buffers); }

/// The loads under `stores` that need nothing from shared memory.
llvm::SmallVector<Expr, 8> unstaged_loads(const Nest& nest, llvm::ArrayRef<Store> stores);

/// Whether `width` is known to divide both bounds of a buffer, so that no aligned access straddles one.
bool has_aligned_bounds(const Buffer& buffer, int width);

/// One aligned access of one thread.
struct Request {
  struct Element {
    Expr value;  ///< The Load, or what is stored.
    int byte;    ///< Where it starts in the access.
  };

  bool is_store;
  int buffer;
  int width;    ///< In bytes.
  Expr offset;  ///< In units of the width.
  Expr condition;
  /// In order, and of one size. Those of a store fill the width.
  llvm::SmallVector<Element, 4> elements;

  /// Whether it loads the third quarter of a vector whose last may lie outside the buffer. NVRTC would join
  /// it with the first half into a load of all four.
  bool is_remnant = false;

  [[nodiscard]] int element_bytes() const { return size_of(elements[0].value->type); }
};

/// Elements share a request if their conditions are equal and their offsets differ by constants.
std::vector<Request> load_requests(const Nest& nest, llvm::ArrayRef<Expr> loads);
/// Of the stores of the kind Set.
std::vector<Request> store_requests(const Nest& nest, llvm::ArrayRef<Store> stores);
/// Both, for all that `stores` load and store.
std::vector<Request> requests_of(const Nest& nest, llvm::ArrayRef<Store> stores);

}  // namespace tvjit::cuda
