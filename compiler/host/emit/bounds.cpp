#include "compiler/host/emit/bounds.h"

namespace tvjit::host {
namespace {

using ir::Code;
using ir::Value;

void loop_from(int axis, ir::Builder& builder, ir::Emitter emitter, const Bounds& bounds,
               llvm::function_ref<void(ir::Emitter&)> body) {
  if (axis == bounds.rank()) return body(emitter);
  for_each_step(builder, bounds.first[axis], bounds.last[axis], 1, [&](Value coordinate) {
    emitter.bind_axis(axis, coordinate);
    loop_from(axis + 1, builder, emitter, bounds, body);
  });
}

}  // namespace

Value distance(ir::Builder& builder, Value first, Value last) {
  if (last->code == Code::Add && last->operands[0] == first) return last->operands[1];
  return builder.binary(Code::Subtract, last, first);
}

void for_each_step(ir::Builder& builder, Value first, Value last, int64_t step,
                   llvm::function_ref<void(Value)> body) {
  Value length = distance(builder, first, last);
  if (length->code == Code::Constant && length->immediate > 0 && length->immediate <= step)
    return body(first);
  builder.loop(first, last, builder.index(step), body);
}

void for_each_point(ir::Builder& builder, const ir::Emitter& emitter, const Bounds& bounds,
                    llvm::function_ref<void(ir::Emitter&)> body) {
  loop_from(0, builder, emitter, bounds, body);
}

}  // namespace tvjit::host
