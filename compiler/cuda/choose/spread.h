#pragma once

#include "compiler/cuda/plan.h"

/// How the threads of a block share the points of a sweep.
namespace tvjit::cuda {

/// A choice of lanes, with about how many instructions it takes each thread.
struct Spread {
  Dims lanes;
  double work = 0;
};

/// The few best, by work. The last axis gets at least `least_inner` lanes, or one for each of its points.
std::vector<Spread> spreads_of(const Nest& nest, const Sweep& sweep, int64_t least_inner, size_t most);

}  // namespace tvjit::cuda
