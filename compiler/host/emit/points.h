#pragma once

#include <vector>

#include "compiler/host/plan.h"
#include "compiler/schedule/access.h"

namespace tvjit::host {

/// Where one point of a tile loads or stores: `base + step` elements into the buffer, if `condition` holds.
/// The expressions are in terms of `Region::origin`.
struct Address {
  Expr base;
  int64_t step;
  Expr condition;
};

/// The points of a tile, numbered in row-major order.
class Points {
 public:
  explicit Points(const Region& region);

  [[nodiscard]] int size() const { return size_; }
  /// The axes along which the tile has more than one point.
  [[nodiscard]] AxisSet axes() const { return axes_; }
  /// How far `point` is from the tile's origin along `axis`.
  [[nodiscard]] int64_t coordinate(int point, int axis) const {
    return point / pitches_[axis] % region_.tile[axis];
  }

  /// The points that are computed together. The lanes past `count` repeat the last one.
  struct Vector {
    int first, count, lanes;
    int step = 1;

    [[nodiscard]] int point(int lane) const { return first + std::min(lane, count - 1) * step; }
  };
  /// A vector holds a part of one row of the destination, or else whole rows, or a part of one plane.
  [[nodiscard]] std::vector<Vector> vectors() const;

  /// The address of each point, or none if they have too little in common to beat a gather or a scatter.
  [[nodiscard]] std::vector<Address> addresses(const Access& access) const;

 private:
  const Region& region_;
  Dims pitches_;
  int size_ = 1;
  AxisSet axes_ = 0;
};

}  // namespace tvjit::host
