#pragma once

#include <string_view>

#include "runtime/lazy/node.h"

/// Adding nodes to the graph. Callers have checked their arguments.
namespace tvjit {

/// Records `operation` over `inputs`. It is an alias if it is a view whose strides can be written down.
Tensor record(Operation&& operation, llvm::ArrayRef<const Tensor*> inputs, bool is_weak = false);
inline Tensor record(Operation&& operation, const Tensor& input) {
  return record(std::move(operation), {&input});
}
Tensor record(Operation&& operation, llvm::ArrayRef<Tensor> inputs, bool is_weak = false);

/// The same elements, as a value.
Tensor record_copy(const Tensor& tensor);
Tensor record_scalar(DType type, Dims shape, const ScalarSource& source, bool is_weak = false);
/// An integer that the compiler may fold into an index.
Tensor literal(DType type, int64_t value);
/// A root over memory. `adjust` sees it before anyone else can.
Tensor record_memory(DType type, Dims shape, Location location, llvm::function_ref<void(Node&)> adjust = {});

/// What to do with an integer that a type cannot hold. NumPy wraps those of `pad` and `where`.
enum class Excess : uint8_t { Refuse, Wrap };

/// The bits of `value` as `type`. Throws OverflowError.
std::array<uint64_t, 2> bits_of(const Scalar& value, DType type, Excess excess = Excess::Refuse);
/// Whether `bits_of` would accept it.
bool fits(const Scalar& value, DType type);
/// The type that a number has where there is no tensor to give it one.
DType default_type(const Scalar& value);
/// The common type of one or more, whatever their order.
DType promote_all(llvm::ArrayRef<DType> types);

/// A tensor or a number as a tensor of `type`: the tensor itself if it has that type.
Tensor converted(const Operand& operand, DType type, Excess excess = Excess::Refuse);

}  // namespace tvjit
