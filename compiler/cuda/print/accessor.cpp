#include "compiler/cuda/print/accessor.h"

#include <llvm/ADT/StringExtras.h>

#include "compiler/cuda/print/expression.h"
#include "compiler/cuda/print/source.h"
#include "compiler/kernel/emitter.h"
#include "compiler/support/fail.h"

namespace tvjit::cuda {
namespace {

using Kind = ir::Argument::Kind;

/// A kernel that stores one element in the buffer after the nest's. The coordinates are the scalars after the
/// nest's.
ir::Kernel element_kernel(Nest nest, const Box& box) {
  const Expr element = box.stores[0].value, one = nest.arena->index(1);
  nest.buffers.push_back({.type = element->type, .is_written = true});
  ir::Builder b(nest, Execution::Gpu);
  ir::Emitter emit(b);
  for (int axis = 0; axis < box.rank(); ++axis)
    emit.bind_axis(axis, b.scalar(static_cast<int>(nest.scalars.size()) + axis, b.index_type()));
  ir::Value value = emit(element);
  b.store(b.buffer(static_cast<int>(nest.buffers.size()) - 1), b.index(0), value,
          {size_of(element->type), size_of(element->type)});
  return b.finish("", "", one, one);
}

}  // namespace

std::string element_type_name(DType type) {
  if (!has_arithmetic(type))
    fail<TypeError>("a kernel cannot take {0} elements; bitcast them to an integer or float type", type);
  return type == DType::Bool   ? "bool"
         : type == DType::F16  ? "tvjit::Half"
         : type == DType::BF16 ? "tvjit::BFloat16"
                               : type_name({type});
}

Accessor print_accessor(const Nest& nest, const Box& box, DType type, const std::string& name,
                        std::set<std::string>& callees) {
  ir::Kernel kernel = element_kernel(nest, box);
  const DType index = nest.is_wide ? DType::I64 : DType::I32;
  ir::Kernel members;
  for (ir::Argument& argument : kernel.arguments) {
    const int64_t axis = argument.index - std::ssize(nest.scalars);
    if (argument.kind == Kind::Scalar && axis >= 0)
      argument.name = format("i{0}", axis);
    else if (argument.kind == Kind::Buffer && argument.index == std::ssize(nest.buffers))
      argument.name = "element";
    else
      members.arguments.push_back(argument);
  }
  std::vector<std::string> extents, coordinates, bounds;
  for (int axis = 0; axis < box.rank(); ++axis) {
    const auto extent = constant_of(box.extents[axis]);
    extents.push_back(extent ? std::to_string(*extent) : format("extent{0}", axis));
    if (!extent)
      members.arguments.push_back(
          {.kind = Kind::Number, .type = index, .number = box.extents[axis], .name = extents.back()});
    coordinates.push_back(format("{0} i{1}", type_name({index}), axis));
    bounds.push_back(format("i{0} >= 0 && i{0} < {1}", axis, extents.back()));
  }
  const Statements statements = print_statements(kernel);
  callees.insert(statements.callees.begin(), statements.callees.end());

  std::string text =
      format("// {0}\nstruct {1} {{\n  using ValueType = {2};\n  static constexpr int kRank = {3};\n\n",
             to_string(box.stores[0].value), name, element_type_name(type), box.rank());
  for (const std::string& member : print_parameters(members)) text += format("  {0};\n", member);
  text += format("\n  __device__ {0} shape(int axis) const {{ return ", type_name({index}));
  for (int axis = 0; axis + 1 < box.rank(); ++axis)
    text += format("axis == {0} ? {1} : ", axis, extents[axis]);
  text += format("{0}; }\n  __device__ bool contains({1}) const {{ return {2}; }\n",
                 extents.empty() ? "1" : extents.back(), llvm::join(coordinates, ", "),
                 bounds.empty() ? "true" : llvm::join(bounds, " && "));
  text += format("  __device__ __forceinline__ ValueType operator()({0}) const {{\n    {1} element[1];\n",
                 llvm::join(coordinates, ", "), type_name({ir::carrier_of(type)}));
  for (const llvm::StringRef line : llvm::split(llvm::StringRef(statements.text).rtrim(), '\n'))
    text += format("  {0}\n", line);
  text += is_float(type) && size_of(type) == 2
              ? "    ValueType value;\n    value.bits = element[0];\n    return value;\n"
              : "    return element[0];\n";
  return {text + "  }\n};\n\n", std::move(members.arguments)};
}

}  // namespace tvjit::cuda
