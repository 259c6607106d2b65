#pragma once

#include "compiler/kernel/builder.h"
#include "tvjit/op.h"

/// NumPy's arithmetic in terms of the kernel IR. Values have their carrier types, and any number of lanes.
namespace tvjit::ir {

/// `type` is that of the operands, apart from the condition of Where.
Value lower_elementwise(Builder& builder, Op op, DType type, llvm::ArrayRef<Value> operands);

Value lower_cast(Builder& builder, Value value, DType from, DType to);

}  // namespace tvjit::ir
