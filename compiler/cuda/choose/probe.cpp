#include "compiler/cuda/choose/probe.h"

namespace tvjit::cuda {
namespace {

Expr with_made_up_indices(Expr offset) {
  Substitution made_up;
  for (const Expr lookup : nodes_under(offset, Kind::Lookup)) {
    // Unlike the node's own hash, its extent does not depend on the order in which expressions were made.
    SumBuilder hash(*offset->arena, estimate(lookup[1]) % 4096);
    for (const Expr axis : nodes_under(lookup, Kind::Axis)) hash.add(axis, 7919 + 104729 * axis->number);
    const Expr mixed = bitwise(Op::BitwiseXor, hash.build(), quotient(hash.build() * 31, 97));
    made_up.replace(lookup, remainder(mixed, std::max<int64_t>(estimate(lookup[1]), 1)));
  }
  return made_up(offset);
}

}  // namespace

Probe::Probe(const Request& request)
    : evaluator_(with_made_up_indices(request.offset)),
      parameters_(request.offset->arena->typical_parameters()),
      width_(request.width) {}

int64_t Probe::address(const Dims& point) {
  // A point past the end of an axis may have any offset.
  return static_cast<int64_t>(static_cast<uint64_t>(evaluator_({point.begin(), point.end()}, parameters_)) *
                              width_);
}

int64_t count_distinct(llvm::MutableArrayRef<int64_t> values) {
  std::ranges::sort(values);
  return llvm::unique(values) - values.begin();
}

}  // namespace tvjit::cuda
