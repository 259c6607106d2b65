#pragma once

#include "compiler/kernel/emitter.h"

namespace tvjit::cuda {

/// One byte of a 32-bit value.
struct Byte {
  ir::Value word = nullptr;
  int index = 0;
};
/// Each Load and Winner so far, with its first byte if it came as part of a word.
using LoadedBytes = llvm::DenseMap<Expr, Byte>;

/// Makes 32-bit words of narrow elements, and works on whole words where it can.
class Words {
 public:
  Words(ir::Builder& builder, ir::Emitter& emit, const LoadedBytes& loaded)
      : builder_(builder), emit_(emit), loaded_(loaded) {}

  /// A word whose low bytes are those of `elements`.
  ir::Value of(llvm::ArrayRef<Expr> elements);

 private:
  ir::Value of_operands(llvm::ArrayRef<Expr> elements, int operand);
  ir::Value of_floats(Expr low, Expr high);
  ir::Value compute_pair(Expr low, Expr high);
  ir::Value round_pair(Expr low, Expr high);
  ir::Value gather_bytes(llvm::MutableArrayRef<Byte> bytes);

  ir::Builder& builder_;
  ir::Emitter& emit_;
  const LoadedBytes& loaded_;
  llvm::DenseMap<std::pair<Expr, Expr>, ir::Value> pairs_;
};

}  // namespace tvjit::cuda
