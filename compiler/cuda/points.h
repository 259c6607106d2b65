#pragma once

#include "compiler/cuda/requests.h"
#include "compiler/cuda/words.h"
#include "compiler/kernel/emitter.h"

namespace tvjit::cuda {

/// Emits the stores of the points that one thread holds. Neighbouring elements move in wide accesses, narrow
/// ones are rearranged as whole words, and loads that do not depend on each other are all issued before any
/// is used.
class PointEmitter {
 public:
  /// `emit` has the axes bound. `shared` may be null if no buffer stands for it.
  PointEmitter(ir::Builder& builder, ir::Emitter emit, ir::Value shared = nullptr)
      : builder_(builder), emit_(std::move(emit)), shared_(shared) {}

  /// All the loads come before the first store. What an earlier call loaded is not loaded again.
  void run(llvm::ArrayRef<Store> stores);

  /// Just the loads under `roots`.
  void load_all(llvm::ArrayRef<Expr> roots);

  /// As `run`, for stores of loads, all under one condition, which one branch then checks.
  void copy(llvm::ArrayRef<Store> stores);
  /// The same for stores to shared memory of whole vectors that are loaded as they are, with no register in
  /// between. They are done after a call of `kFinishCopies`. If `clips`, a vector may straddle a bound of its
  /// buffer, and only what lies within is read.
  void start_copies(llvm::ArrayRef<Store> stores, bool clips);
  /// False only if none of those vectors straddles a bound.
  ir::Value may_straddle(llvm::ArrayRef<Store> stores);

  void bind_axis(int axis, ir::Value value) { emit_.bind_axis(axis, value); }
  ir::Value value_of(Expr expr) { return emit_(expr); }

 private:
  void prepare_copies(llvm::ArrayRef<Store> stores);
  void start_copy(const Request& from, const Request& to, bool clips);
  void check_indices(llvm::ArrayRef<Expr> roots);
  ir::Value load(const Request& request);
  void unpack(const Request& request, ir::Value value);
  void settle(const Request& request);
  std::pair<ir::Value, ir::Value> address(const Request& request);
  void store(const Request& request);

  ir::Value stored_value(const Request& request);

  ir::Builder& builder_;
  ir::Emitter emit_;
  ir::Value shared_;
  LoadedBytes loaded_;
};

}  // namespace tvjit::cuda
