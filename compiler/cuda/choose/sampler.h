#pragma once

#include "compiler/cuda/choose/banks.h"
#include "compiler/cuda/choose/probe.h"
#include "compiler/cuda/plan.h"

namespace tvjit::cuda {

/// What the accesses of a sweep over a tile cost, as seen in some of its warps.
class SweepSampler {
 public:
  /// How many warps to look at, and how many of each kind of request.
  struct Coverage {
    int64_t warps, requests;
  };
  static constexpr Coverage kQuick{3, 2}, kThorough{8, 4};

  /// Of a block, in global memory.
  struct Traffic {
    double sectors = 0;
    double bytes = 0;
  };

  SweepSampler(const Nest& nest, const Sweep& sweep, Coverage coverage);

  /// Adds the accesses to shared memory to `samples`, which has a list for each stage.
  Traffic sample(const Dims& lanes, std::vector<std::vector<Sample>>& samples);

 private:
  struct Probed {
    Request request;
    Probe probe;
    double share;  ///< How many requests it stands for.
  };

  [[nodiscard]] std::vector<Dims> points_of(const Dims& lanes, int64_t warp, int64_t variant) const;

  const Nest& nest_;
  Dims counts_;
  int64_t warps_;
  std::vector<Probed> probes_;
};

}  // namespace tvjit::cuda
