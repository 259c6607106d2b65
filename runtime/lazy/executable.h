#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "compiler/fuse/plan.h"
#include "runtime/lazy/call.h"
#include "runtime/lazy/kernels.h"

namespace tvjit {

/// A graph's kernels, ready to launch on one device from any thread.
class Executable : public std::enable_shared_from_this<Executable> {
 public:
  /// From the cache, or else planned and compiled.
  static std::shared_ptr<Executable> of(const Call& call, Device device);

  Executable(const Call& call, Device device);

  [[nodiscard]] llvm::ArrayRef<Slot> slots() const { return slots_; }
  [[nodiscard]] llvm::ArrayRef<Placement> outputs() const { return outputs_; }
  [[nodiscard]] int64_t scratch_bytes() const { return scratch_bytes_; }

  /// `memory` has an entry for each slot; those of scratch are filled in here. The kernels also wait for
  /// `also_read`.
  void run(llvm::MutableArrayRef<Bound> memory, Bound scratch, llvm::ArrayRef<uint64_t> scalars,
           llvm::ArrayRef<StoragePtr> also_read = {});

  /// Compiles kernels for these shapes alone, where it has shared ones. No later run compiles anything.
  void specialize();

 private:
  struct Launches {
    std::vector<BoundKernel> kernels;
    std::vector<std::vector<int>> cleared;
  };

  /// Plans `graph_`, and binds its kernels. That may outlive the call, and keeps this alive.
  void build(Fit fit);
  void bind_shared(Plan plan);
  void bind_exact(const Plan& plan);
  [[nodiscard]] std::unique_ptr<Launches> bind(const Plan& plan, Fit fit) const;

  Device device_;
  Backend& backend_;
  Graph graph_;
  int64_t start_step_;
  std::vector<Schedule> wishes_;
  std::vector<Slot> slots_;
  std::vector<Placement> outputs_;
  int64_t scratch_bytes_ = 0;
  bool takes_long_ = false;  ///< Whether a run keeps the host busy for longer than other threads should wait.
  std::unique_ptr<Launches> shared_, exact_;
  std::atomic<const Launches*> current_;
  /// Runs until shared kernels are replaced, or 0 if they never are.
  std::atomic<int64_t> runs_left_ = 0;
};

}  // namespace tvjit
