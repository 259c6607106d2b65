#include "compiler/cuda/emit/team.h"

namespace tvjit::cuda {

using ir::Code;
using ir::Value;

Value Team::fold_lanes(const ir::Combiner& combine, Value value) const {
  ir::Builder& b = site_.builder;
  const DType own = value->type.element, moved = size_of(own) < kWordBytes ? DType::I32 : own;
  for (int64_t distance = 1; distance < lanes(); distance *= 2) {
    const Value other = b.effect(
        "__shfl_xor_sync",
        {b.constant({DType::U32}, -1), b.convert(value, moved), b.constant({DType::I32}, distance * step_)},
        {moved});
    value = combine(value, b.convert(other, own));
  }
  return value;
}

void Team::fold_warps(const ir::Combiner& combine, llvm::MutableArrayRef<Value> values) const {
  if (warps() == 1) return;
  ir::Builder& b = site_.builder;
  const ir::Type type = values[0]->type;
  const ir::Addressing addressing{type.bytes(), type.bytes()};
  const Value thread = b.builtin(ir::Builtin::Thread);
  const auto place = [&](Value of_thread, size_t k) {
    return b.binary(Code::Add, of_thread,
                    static_cast<int64_t>(k) * site_.threads + taken_bytes_ / type.bytes());
  };
  b.effect("__syncthreads");
  for (const auto [k, value] : llvm::enumerate(values))
    b.store(site_.shared, place(thread, k), value, addressing);
  b.effect("__syncthreads");
  const int64_t distance = lanes() * step_;
  const Value first = b.binary(Code::And, thread, ~((warps() - 1) * distance));
  for (auto [k, value] : llvm::enumerate(values)) {
    llvm::SmallVector<Value> all;
    for (int64_t warp = 0; warp < warps(); ++warp)
      all.push_back(
          b.load(type, site_.shared, b.binary(Code::Add, place(first, k), warp * distance), addressing));
    value = pair_tree(all, combine);
  }
}

}  // namespace tvjit::cuda
