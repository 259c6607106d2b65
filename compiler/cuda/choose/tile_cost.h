#pragma once

#include "compiler/schedule/footprint.h"

/// What a tile of a given size costs in traffic, and which of its groups to stage.
namespace tvjit::cuda {

/// A group, and whether a pack's own accesses to it are already as good as they can be.
struct Flow {
  Group group;
  bool moves_in_vectors;
};
std::vector<Flow> flows_of(const Nest& nest, llvm::ArrayRef<Store> stores, const Dims& pack,
                           llvm::ArrayRef<Expr> extents);

/// The affine load that one through a division follows between its jumps. No stage can hold that, but a tile
/// that suits it lets neighbouring lanes load neighbouring elements.
Flow usual_course(const Group& load, const Dims& extents);

struct TileCost {
  llvm::SmallVector<int, 8> staged;  ///< The flows that are worth passing through shared memory.
  int64_t shared_bytes = 0;          ///< Without padding.
  int64_t traffic = 0;               ///< The sum of the footprints' costs.
};
TileCost cost_of(llvm::ArrayRef<Flow> flows, const Dims& tile);

}  // namespace tvjit::cuda
