#pragma once

#include <map>

#include <llvm/ADT/MapVector.h>

#include "compiler/host/emit/bounds.h"
#include "compiler/host/emit/memory.h"
#include "compiler/host/emit/points.h"
#include "compiler/host/emit/shuffle.h"
#include "compiler/host/table.h"
#include "compiler/kernel/emitter.h"

namespace tvjit::host {

/// Where and how one tile runs.
struct TileSite {
  /// A prefetch, with the origin of the later tile of the region that it serves.
  struct Ahead : Prefetch {
    Position origin;
  };

  llvm::ArrayRef<ir::Value> origin;
  llvm::SmallVector<Ahead, 2> aheads;
};

/// Elements at known distances from each other: (buffer, type, base, condition).
using Neighbours = std::tuple<int, DType, Expr, Expr>;
/// The lane that holds the element at each step from the base.
using Elements = std::map<int64_t, Lane>;
using Families = llvm::MapVector<Neighbours, Elements>;

inline Neighbours family_of(const Access& access, const Address& address) {
  return {access.buffer, access.type, address.base, address.condition};
}

/// The values of one tile's points, as straight-line vector code, whatever is then done with them.
class TileValues {
 public:
  /// Emits the loads.
  TileValues(ir::Builder& builder, const ir::Emitter& emitter, const Memories& memories, const Region& region,
             const TileSite& site);

  /// Each vector of points, with the emitter that gives the value of any expression there.
  auto vectors() { return llvm::zip(vectors_, emitters_); }
  /// For the expressions of an Address.
  ir::Emitter& at_origin() { return at_origin_; }
  /// Of `lanes` neighbours from `start`. It also prefetches those of a later tile.
  ir::Value offset_of_run(const Neighbours& family, int64_t start, int lanes);

  [[nodiscard]] ir::Builder& builder() const { return builder_; }
  [[nodiscard]] const Memories& memories() const { return memories_; }
  [[nodiscard]] const Region& region() const { return region_; }
  [[nodiscard]] const Points& points() const { return points_; }
  [[nodiscard]] llvm::ArrayRef<Access> accesses() const { return accesses_; }

 private:
  /// A table that fits in a few registers.
  struct ShortTable {
    Table table;
    std::vector<Address> firsts;  ///< Of each point's entry 0.
    std::vector<Range> windows;   ///< For each vector, the steps that hold the tables of all its points.
  };

  [[nodiscard]] ir::Emitter in_grains(llvm::ArrayRef<ir::Value> origin) const;
  [[nodiscard]] ir::Emitter over(Points::Vector vector) const;
  ir::Value offset_in(ir::Emitter& emitter, const Neighbours& family, int64_t step);

  void load();
  void cover(const Neighbours& family, Elements& elements);
  void deliver(const Access& access, llvm::ArrayRef<Address> addresses, Families& families);

  // In gather.cpp, for the loads whose addresses have too little in common.
  void gather(const Access& access);
  [[nodiscard]] std::optional<ShortTable> short_table_of(const Access& access) const;
  void look_up_in_registers(const ShortTable& short_table);
  void load_under_masks(const Access& access);

  // In prefetch.cpp.
  [[nodiscard]] const TileSite::Ahead* ahead_of(int buffer) const;
  void prefetch_run(const Neighbours& family, int64_t start, int lanes);
  void prefetch_elements(const Access& access);
  void prefetch_table(const Access& access);

  ir::Builder& builder_;
  const Memories& memories_;
  const Region& region_;
  TileSite site_;
  Points points_;
  std::vector<Points::Vector> vectors_;
  std::vector<Access> accesses_;
  llvm::SmallDenseMap<std::pair<int, int>, Expr> anchors_;  ///< The first offset of each buffer and width.
  ir::Emitter outer_;
  ir::Emitter at_origin_;
  std::map<const TileSite::Ahead*, ir::Emitter> later_;  ///< As `at_origin_`, for later tiles.
  std::vector<ir::Emitter> emitters_;                    ///< One for each vector.
};

}  // namespace tvjit::host
