#include "tvjit/function.h"

#include "compiler/support/fail.h"
#include "runtime/device/cache/bounded_cache.h"
#include "runtime/lazy/evaluate.h"
#include "runtime/lazy/loan.h"
#include "runtime/lazy/record.h"
#include "runtime/lazy/replay.h"
#include "runtime/lazy/write.h"

namespace tvjit {

struct Function::State {
  /// The recording for the operands, wherever they are now.
  std::shared_ptr<const Replay> find(Operands& operands) {
    operands.locate();
    if (auto known = recordings.find(operands.signature)) return known;
    std::shared_ptr<const Replay> recorded =
        (ForkSafeLock(mutex), prepared.lookup(as_key(operands.signature)));
    return recordings.insert(operands.signature,
                             recorded ? recorded : std::make_shared<Replay>(body, operands));
  }

  /// Runs the body on the tensors themselves. That serves inside another recording or a loan, and for
  /// memory that overlaps.
  [[nodiscard]] std::vector<Tensor> run_directly(const Operands& operands) const {
    std::vector<Tensor> arguments;
    for (const Operand& argument : operands.arguments) {
      const auto* number = std::get_if<Scalar>(&argument);
      arguments.push_back(
          number ? record_scalar(default_type(*number), {}, {bits_of(*number, default_type(*number))}, true)
                 : std::get<Tensor>(argument));
    }
    const bool stays_lazy = operands.is_symbolic || Loan::is_open();
    std::optional<Transient> transient;
    if (!stays_lazy) transient.emplace();
    std::vector<Tensor> results = body(arguments);
    if (!operands.outputs.empty())
      return store_results(std::move(results), operands.outputs), std::vector<Tensor>();
    for (Tensor& result : results) result = record_copy(result).to(operands.device);
    if (!stays_lazy)
      evaluate(llvm::to_vector<4>(
                   llvm::map_range(results, [](const Tensor& result) { return &Node::of(result); })),
               Demand::Fresh);
    return results;
  }

  std::vector<Tensor> run(Operands& operands, const Tensor& scratch, bool returns) {
    if (operands.is_symbolic || Loan::is_open()) return run_directly(operands);
    std::shared_ptr<const Replay> recorded = find(operands);
    if (!returns && recorded->result_count() > 0)
      fail("the function has {0} results, but no outputs were given", recorded->result_count());
    if (recorded->writes_any()) {
      for (size_t k = 0; k < operands.nodes.size(); ++k)
        if (recorded->writes(k)) prepare_write(*operands.nodes[k]);
      if (operands.has_stand_ins) recorded = find(operands);
      if (!recorded->serves(operands)) return run_directly(operands);
    }
    if (!scratch.defined()) return recorded->replay(operands, {});
    const Location place =
        checked_scratch(scratch, operands.nodes, operands.device, recorded->scratch_bytes());
    return recorded->replay(operands, {&place.storage, place.address});
  }

  Body body;
  Device device;
  BoundedCache<const Replay> recordings{256};
  std::mutex mutex;
  llvm::StringMap<std::shared_ptr<const Replay>> prepared;  ///< Never dropped.
};

Function::Function(Body body, Device device) : state_(new State{std::move(body), device}) {
  if (!state_->body) fail("a Function needs a body");
}

std::vector<Tensor> Function::operator()(std::span<const Operand> arguments) const {
  Operands operands(arguments, {}, state_->device);
  return state_->run(operands, {}, true);
}

void Function::call(std::span<const Operand> arguments, std::span<const Tensor> outputs,
                    const Tensor& scratch) const {
  Operands operands(arguments, outputs, state_->device);
  state_->run(operands, scratch, false);
}

size_t Function::prepare(std::span<const Operand> arguments, std::span<const Tensor> outputs) const {
  Operands operands(arguments, outputs, state_->device);
  const std::shared_ptr<const Replay> recorded = state_->find(operands);
  recorded->specialize();
  const ForkSafeLock lock(state_->mutex);
  state_->prepared.try_emplace(as_key(operands.signature), recorded);
  return recorded->scratch_bytes();
}

}  // namespace tvjit
