#pragma once

#include <memory>

#include "compiler/host/tuning.h"
#include "compiler/schedule/access.h"
#include "compiler/schedule/footprint.h"

namespace tvjit::host {

/// An access with a typical step along every axis, even where it has no stride. It serves estimates alone.
struct Walk : Access {
  enum class Motion : uint8_t {
    None,
    Constant,
    Parameter,
    Irregular,  ///< Guarded, clamped or divided: known once the coordinate is.
    Loaded,     ///< Through an index in memory.
  };

  llvm::SmallVector<Motion, 8> motions;
  Dims steps;                       ///< In elements, and never negative.
  llvm::SmallVector<int, 8> order;  ///< The axes by increasing step.
  /// With these steps, but for the `picked` axes, along which each index leads somewhere else.
  Group course;
  AxisSet picked = 0;
  /// For a store, how many share its cache lines, and so may fill its gaps. It counts itself.
  int siblings = 1;

  /// Of the distinct elements in a block of points.
  [[nodiscard]] int64_t bytes(const Dims& block) const;
  /// How many vector loads or stores a register tile needs. `whole` has the axes that it spans.
  [[nodiscard]] int64_t moves(const Dims& tile, AxisSet whole, int vector_bytes) const;

  struct Runs {
    double count;
    double bytes;  ///< Of each.

    [[nodiscard]] double fetched() const { return count * std::max<double>(bytes, kLineBytes); }
  };
  /// The stretches of neighbouring cache lines that a block of points touches.
  [[nodiscard]] Runs runs(const Dims& block) const;
  /// Whether it loads less than a cache line for each index, within `extents`.
  [[nodiscard]] bool picks_elements(const Dims& extents) const;
  /// Whether the `scan` keeps its table in the cache.
  [[nodiscard]] bool table_fits(const Dims& block) const;
  /// Whether blocks that follow each other along `Scan::axis` do best to fetch their whole table, once.
  [[nodiscard]] bool scans(const Dims& block) const;

  /// A table that stays the same while the indices change along `axis`.
  struct Scan {
    int axis;
    int64_t extent;
    int64_t entries;
    std::shared_ptr<const Walk> table;  ///< With the entries along `axis`.
    int64_t most_bytes;                 ///< Of a table that stays in the cache.
  };
  std::optional<Scan> scan;
};

/// The longest of `extents` along which `walk` picks elements from one table.
std::optional<Walk::Scan> scan_of(const Walk& walk, const Dims& extents, int64_t most_bytes);

/// The accesses of `stores` between the coordinates `lower` and `upper`.
std::vector<Walk> walks_of(llvm::ArrayRef<Store> stores, llvm::ArrayRef<Expr> lower,
                           llvm::ArrayRef<Expr> upper);

}  // namespace tvjit::host
