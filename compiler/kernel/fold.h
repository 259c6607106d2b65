#pragma once

#include "compiler/kernel/builder.h"
#include "compiler/nest/folds.h"

/// The arithmetic of a fold.
namespace tvjit::ir {

/// Whether any other order than the pair tree's could change the result.
inline bool needs_order(Op op, DType type) { return is_float(type) && (op == Op::Add || op == Op::Multiply); }

/// The operation of one fold.
struct Combiner {
  Builder& builder;
  Op op;
  DType type;

  Value operator()(Value a, Value b) const;
  /// Combining with this changes no value, so it stands for the points past the end of a row.
  [[nodiscard]] Value identity(int lanes = 1) const;
  [[nodiscard]] bool needs_order() const { return ir::needs_order(op, type); }
};

}  // namespace tvjit::ir
