#pragma once

#include "compiler/cuda/requests.h"

/// Tries a schedule on sample threads, with typical parameters. What it finds guides choices only.
namespace tvjit::cuda {

/// Works out the offset of a request, with made-up values for the indices that it loads.
class Probe {
 public:
  explicit Probe(const Request& request);

  /// Where the access starts, in bytes. `point` has a coordinate for each axis that the request uses.
  int64_t address(const Dims& point);

 private:
  Evaluator evaluator_;
  llvm::ArrayRef<int64_t> parameters_;
  int width_;
};

/// The number of different values.
int64_t count_distinct(llvm::MutableArrayRef<int64_t> values);

}  // namespace tvjit::cuda
