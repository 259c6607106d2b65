#pragma once

#include "runtime/lazy/operands.h"
#include "runtime/lazy/trace.h"
#include "tvjit/function.h"

namespace tvjit {

/// One run of a Function's body, which serves every call with the same signature.
class Replay {
 public:
  Replay(const Function::Body& body, const Operands& operands);

  /// Whether it changes the `k`th of the operands' tensors.
  [[nodiscard]] bool writes(size_t k) const { return tape_.slots[k].is_written; }
  [[nodiscard]] bool writes_any() const { return writes_any_; }
  /// The tape takes its memories to be apart. This says whether that holds for all that it writes.
  [[nodiscard]] bool serves(const Operands& operands) const;
  [[nodiscard]] size_t result_count() const { return results_.size(); }
  [[nodiscard]] int64_t scratch_bytes() const { return scratch_bytes_; }

  void specialize() const;
  /// Allocates the scratch if none is given.
  std::vector<Tensor> replay(const Operands& operands,
                             Bound scratch) const;  // NOLINT(modernize-use-nodiscard)

 private:
  struct Result {
    int slot;
    DType type;
    Shape shape;
  };

  void record_results(Trace& trace, const std::vector<Tensor>& results);
  void lay_out_scratch();

  Tape tape_;
  std::vector<Result> results_;
  int64_t temporary_bytes_ = 0;  ///< The scratch of the executables follows these.
  int64_t scratch_bytes_ = 0;
  bool writes_any_ = false;
};

}  // namespace tvjit
