#pragma once

#include "compiler/schedule/group.h"
#include "compiler/schedule/schedule.h"

/// A pack is the small block of neighbouring points that one thread holds, given as a size for each axis.
namespace tvjit::cuda {

/// The stores of all the points of a pack, where each axis now counts packs. There are `counts` of them.
Stores stores_of_pack(llvm::ArrayRef<Store> stores, const Dims& pack, llvm::ArrayRef<Expr> counts);

/// The least multiple of `pack` from which the next pack of `group` is a multiple of `bytes` away, on every
/// axis. It is `pack` itself if that takes more than `most_points`, or cannot be done.
Dims aligned_pack(const Dims& pack, const Group& group, llvm::ArrayRef<Expr> extents, int bytes,
                  int64_t most_points);

/// The last axis that has more than one pack, or else the first. Neighbouring threads walk along it.
int lane_axis(const Dims& pack, llvm::ArrayRef<Expr> extents);

/// Whether each access of a pack to `group` is a whole vector, next to that of the next pack.
bool moves_in_vectors(const Nest& nest, const Group& group, const Dims& pack, llvm::ArrayRef<Expr> extents);

/// That of `wish`, if it has a legal one.
std::optional<Dims> wished_pack(const Box& box, const BoxSchedule& wish);

/// The groups that move a fair share of the bytes of a box, stores first.
std::vector<Group> main_groups(const Box& box);

}  // namespace tvjit::cuda
