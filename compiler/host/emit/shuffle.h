#pragma once

#include "compiler/kernel/builder.h"

namespace tvjit::host {

/// One lane of a vector, or a scalar. With no vector, it stands for any value.
struct Lane {
  ir::Value vector = nullptr;
  int index = 0;

  bool operator==(const Lane&) const = default;
};

/// The lanes of a vector that is to be made. At least one has a vector.
using Lanes = llvm::SmallVector<Lane, 16>;

/// Makes all the `wanted` vectors, of one element type, with shuffles of two vectors at a time. Those that
/// draw on the same sources share vectors of up to `width` lanes on the way, so that an n x n transpose takes
/// n log n shuffles.
llvm::SmallVector<ir::Value> route(ir::Builder& builder, llvm::ArrayRef<Lanes> wanted, int width);

}  // namespace tvjit::host
