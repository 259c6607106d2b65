#pragma once

#include "runtime/lazy/call.h"

namespace tvjit {

/// Where a graph has put one of its outputs.
struct Result {
  Location location;
  bool is_fresh;
};
using Results = llvm::SmallVector<Result, 1>;

/// Copies what follows its operands' device, such as a `constant`, from the host to `device`.
void bring_to(Binding& buffer, Device device);

/// Runs a finished call on `device`, or adds it to the current trace if it `is_symbolic`. Writes have no
/// results.
Results execute(Call& call, Device device, bool is_symbolic);

/// How a result's axes lie in its memory. In the recorded order, any reshape that NumPy would make a view can
/// be one.
enum class Order : uint8_t { RowMajor, AsRecorded };

/// Computes `nodes` and leaves them as they are. Those that follow their operands' device go to `device`.
Results compute(llvm::ArrayRef<Node*> nodes, Demand demand, Device device, Order order = Order::RowMajor,
                BadIndex bad_index = BadIndex::Fails);

/// Its own, unless it follows that of the trace.
Device device_to_evaluate(const Node& node);

/// Computes `nodes`, and gives each its elements.
void evaluate(llvm::ArrayRef<Node*> nodes, Demand demand);

/// Leaves each input of traced work that comes from outside the trace in the memory of its root. A trace
/// holds only memory, so it would not hear of a later write to a lazy value, to what that reads, or past a
/// snapshot.
void settle_captured(llvm::ArrayRef<Node*> inputs);

}  // namespace tvjit
