#pragma once

#include <optional>

#include "compiler/index/index.h"
#include "tvjit/map_terms.h"

/// Exact questions about an index over the axes `0, 1, ...` of some extents, for what the rewrite rules leave
/// open. They are hard in general, so each has a fixed budget, past which the answer is "not known to be".
namespace tvjit {

/// Whether `index` is 0 at every point, or nothing if that could not be decided. The budget counts
/// evaluations of one node, and the default comes to two or three milliseconds.
std::optional<bool> is_zero(Expr index, const Dims& extents, int64_t budget = 600'000);

/// The stride map over `extents` themselves that equals `index`.
std::optional<StrideMap> as_view(Expr index, const Dims& extents);

/// The stride map with the fewest axes that gives the values of `index` in the same row-major order.
std::optional<StrideMap> as_strided(Expr index, const Dims& extents);

/// The coordinates of a row-major position.
Dims coordinates_at(int64_t position, const Dims& extents);

/// The coordinates in `from` of each point of `to`, which has as many, when both are walked in row-major
/// order.
Coordinates reshaped_coordinates(Arena& arena, llvm::ArrayRef<Expr> point, const Dims& to, const Dims& from);

}  // namespace tvjit
