#pragma once

#include "compiler/cuda/emit/values.h"

/// Puts the values of a thread's points into memory.
namespace tvjit::cuda {

/// All the loads come before the first store. Neighbouring elements are stored together.
void store_points(PointValues& points, llvm::ArrayRef<Store> stores);

/// The same for stores of loads, all under one condition, which one branch then checks.
void copy_points(PointValues& points, llvm::ArrayRef<Store> stores);

/// The same for stores to shared memory of whole vectors that are loaded as they are, with no register in
/// between. They are done after a call of `kFinishCopies`. If `clips`, a vector may straddle a bound of its
/// buffer, and only what lies within is read.
void start_copies(PointValues& points, llvm::ArrayRef<Store> stores, bool clips);

/// False only if none of those vectors straddles a bound.
ir::Value may_straddle(PointValues& points, llvm::ArrayRef<Store> stores);

}  // namespace tvjit::cuda
