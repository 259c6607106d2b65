#pragma once

#include "compiler/host/choose/walk.h"

/// The size of a chunk, found by growing it while an estimate of its traffic falls.
namespace tvjit::host {

struct ChunkLimits {
  int64_t points = INT64_MAX;  ///< The most that a chunk may hold, for any values of the parameters.
  int64_t bytes = INT64_MAX;   ///< The most that a chunk should load and store.
  int64_t store_run_cost;      ///< Of starting a run of stores, in bytes that could have been moved instead.
};

struct Chunk {
  Dims sizes;
  double cost;  ///< For the whole box, in bytes.
};

/// Grows the chunk `least` until `walks` touch memory in long runs.
Chunk choose_chunk(llvm::ArrayRef<Expr> extents, const Dims& least, llvm::ArrayRef<Walk> walks,
                   const ChunkLimits& limits);

/// As `Chunk::cost`.
double cost_of_chunks(const Dims& extents, Dims chunk, llvm::ArrayRef<Walk> walks, const ChunkLimits& limits);

}  // namespace tvjit::host
