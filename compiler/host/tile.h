#pragma once

#include <map>

#include <llvm/ADT/MapVector.h>

#include "compiler/host/bounds.h"
#include "compiler/host/memory.h"
#include "compiler/host/points.h"
#include "compiler/host/shuffle.h"
#include "compiler/host/table.h"
#include "compiler/kernel/emitter.h"

namespace tvjit::host {

/// Where and how one tile runs.
struct TileSite {
  /// A prefetch, with the origin of the later tile of the region that it serves.
  struct Ahead : Prefetch {
    Point origin;
  };

  llvm::ArrayRef<ir::Value> origin;
  llvm::SmallVector<Ahead, 2> aheads;
  bool streams = false;  ///< Whether aligned vectors are stored past the cache.
};

/// Emits one tile of a region as straight-line code. All its loads come before its stores.
class TileEmitter {
 public:
  TileEmitter(ir::Builder& builder, const ir::Emitter& emitter, const Memories& memories,
              const Region& region, const TileSite& site);

  void emit();

 private:
  /// Elements at known distances from each other: (buffer, type, base, condition).
  using Family = std::tuple<int, DType, Expr, Expr>;
  /// The lane that holds the element at each step from the base.
  using Elements = std::map<int64_t, Lane>;
  using Families = llvm::MapVector<Family, Elements>;

  /// A table that fits in a few registers.
  struct ShortTable {
    Table table;
    std::vector<Address> firsts;  ///< Of each point's entry 0.
    std::vector<Range> windows;   ///< For each vector, the steps that hold the tables of all its points.
  };

  static Family family_of(const Access& access, const Address& address) {
    return {access.buffer, access.type, address.base, address.condition};
  }
  [[nodiscard]] int width_of(DType type) const {
    return std::max(region_.lanes, region_.vector_bytes / size_of(type));
  }
  [[nodiscard]] ir::Emitter in_grains(llvm::ArrayRef<ir::Value> origin) const;
  [[nodiscard]] ir::Emitter over(Points::Vector vector) const;
  ir::Value offset_in(ir::Emitter& emitter, const Family& family, int64_t step);

  void load();
  void cover(const Family& family, Elements& elements);
  void deliver(const Access& access, llvm::ArrayRef<Address> addresses, Families& families);

  void store();
  void collect(const Store& store, const Access& access, llvm::ArrayRef<Address> addresses,
               Families& families);
  void store_runs(const Family& family, const Elements& elements);

  // In gather.cpp, for the loads whose addresses have too little in common.
  void gather(const Access& access);
  [[nodiscard]] std::optional<ShortTable> short_table_of(const Access& access) const;
  void look_up_in_registers(const ShortTable& short_table);
  void load_under_masks(const Access& access);

  // In prefetch.cpp.
  [[nodiscard]] const TileSite::Ahead* ahead_of(int buffer) const;
  void prefetch_run(const Family& family, int64_t start, int lanes);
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
  ir::Emitter at_origin_;                                ///< For the expressions of an Address.
  std::map<const TileSite::Ahead*, ir::Emitter> later_;  ///< The same for later tiles.
  std::vector<ir::Emitter> emitters_;                    ///< One for each vector.
};

/// Emits `stores` at the point, or the vector of points, to which the axes of `emitter` are bound.
void emit_stores(ir::Builder& builder, ir::Emitter& emitter, const Memories& memories,
                 llvm::ArrayRef<Store> stores);

}  // namespace tvjit::host
