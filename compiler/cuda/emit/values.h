#pragma once

#include "compiler/cuda/emit/words.h"
#include "compiler/cuda/requests.h"
#include "compiler/kernel/emitter.h"

namespace tvjit::cuda {

/// What one access moves.
ir::Type type_of(const Request& request);

/// The values of the points that one thread holds, whatever is then done with them. Neighbouring elements are
/// loaded together, and narrow ones are rearranged as whole words.
class PointValues {
 public:
  /// `emit` has the axes bound. `shared` may be null if no buffer stands for it.
  PointValues(ir::Builder& builder, ir::Emitter emit, ir::Value shared = nullptr)
      : builder_(builder), emit_(std::move(emit)), shared_(shared) {}

  /// Binds the loads under `roots` that are not bound yet. Those that do not depend on each other are all
  /// issued before any is used.
  void load_all(llvm::ArrayRef<Expr> roots);
  void check_indices(llvm::ArrayRef<Expr> roots);

  /// Gives the value of any expression whose loads are bound.
  ir::Emitter& emitter() { return emit_; }
  /// The elements of a request, in the form in which it moves them.
  ir::Value value_of(const Request& request);
  /// Its memory and offset.
  std::pair<ir::Value, ir::Value> address(const Request& request);
  /// Emits what differs among threads in that offset, so that later branches need only add to it.
  void settle(const Request& request);

  [[nodiscard]] ir::Builder& builder() const { return builder_; }
  [[nodiscard]] ir::Value shared() const { return shared_; }

 private:
  ir::Value load(const Request& request);
  void unpack(const Request& request, ir::Value value);

  ir::Builder& builder_;
  ir::Emitter emit_;
  ir::Value shared_;
  LoadedBytes loaded_;
};

}  // namespace tvjit::cuda
