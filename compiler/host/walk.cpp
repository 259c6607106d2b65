#include "compiler/host/walk.h"

#include <llvm/ADT/Sequence.h>

#include "compiler/host/table.h"

namespace tvjit::host {
namespace {

using Motion = Walk::Motion;

/// Past this step, picking elements out of vectors costs more than loading them one by one.
constexpr int64_t kLongestShuffledStep = 8;

bool is_loaded_along(Expr expr, int axis) {
  return llvm::any_of(nodes_under(expr, Kind::Load), [&](Expr load) { return load->depends_on(axis); });
}

Motion motion_along(const Access& access, int axis) {
  if (is_loaded_along(access.offset, axis) || is_loaded_along(access.condition, axis)) return Motion::Loaded;
  if (!access.strides[axis] || access.condition->depends_on(axis)) return Motion::Irregular;
  if (!access.constant_stride(axis)) return Motion::Parameter;
  return access.constant_stride(axis) == 0 ? Motion::None : Motion::Constant;
}

void sort_axes(Walk& walk) {
  walk.order = llvm::to_vector<8>(llvm::seq<int>(walk.steps.size()));
  llvm::sort(walk.order,
             [&](int a, int b) { return std::pair(walk.steps[a], -a) < std::pair(walk.steps[b], -b); });
}

Walk walk_of(Access access, llvm::ArrayRef<int64_t> middle) {
  Walk walk{std::move(access)};
  for (int axis = 0; axis < middle.size(); ++axis) {
    const std::optional<Expr> stride = walk.strides[axis];
    walk.motions.push_back(motion_along(walk, axis));
    walk.steps.push_back(stride ? std::abs(estimate(*stride)) : middle_step(walk.offset, axis, middle));
  }
  sort_axes(walk);
  return walk;
}

/// The runs if each index leads somewhere else.
Walk::Runs picked_runs(const Walk& walk, const Dims& block) {
  const auto size = static_cast<double>(size_of(walk.type));
  Walk::Runs runs{1, size};
  for (const int axis : walk.order) {
    const double step = static_cast<double>(walk.steps[axis]) * size;
    const bool is_near = step <= kLineBytes || step <= runs.bytes * walk.siblings;
    if (is_near && (walk.motions[axis] != Motion::Loaded || walk.strides[axis]))
      runs.bytes += step * static_cast<double>(block[axis] - 1);
    else
      runs.count *= static_cast<double>(block[axis]);
  }
  return runs;
}

Walk::Runs whole_table(const Walk::Sweep& sweep, Dims block) {
  block[sweep.axis] = sweep.entries;
  return picked_runs(*sweep.table, block);
}

/// The block's part of the table.
Walk::Runs swept_runs(const Walk::Sweep& sweep, const Dims& block) {
  Walk::Runs runs = whole_table(sweep, block);
  runs.count *= static_cast<double>(block[sweep.axis]) / static_cast<double>(sweep.extent);
  return runs;
}

}  // namespace

int64_t Walk::bytes(const Dims& block) const {
  int64_t total = size_of(type);
  for (const int axis : order) total *= motions[axis] == Motion::None ? 1 : block[axis];
  return total;
}

int64_t Walk::moves(const Dims& tile, AxisSet whole, int vector_bytes) const {
  const int64_t lanes = vector_bytes / size_of(type);
  int64_t count = 1;
  int64_t span = 1;
  for (const int axis : order) {
    if (tile[axis] == 1 || motions[axis] == Motion::None) continue;
    const int64_t step = steps[axis];
    const bool is_known = motions[axis] == Motion::Constant ||
                          (motions[axis] == Motion::Irregular && (whole & axis_bit(axis)) != 0);
    const bool is_near = is_store() ? step <= span * siblings
                                    : step <= span || step <= std::min(kLongestShuffledStep, lanes / 2);
    const bool is_masked = !is_known && axis == tile.size() - 1 && constant_stride(axis) == 1;
    if (is_masked) count *= 2;
    if (is_near && (is_known || is_masked))
      span += step * (tile[axis] - 1);
    else
      count *= tile[axis];
  }
  return count * ceil_div(span, lanes);
}

Walk::Runs Walk::runs(const Dims& block) const {
  return sweeps(block) ? swept_runs(*sweep, block) : picked_runs(*this, block);
}

bool Walk::picks_elements(const Dims& extents) const {
  return !is_store() && offset->contains(Kind::Lookup) && llvm::is_contained(motions, Motion::Loaded) &&
         picked_runs(*this, extents).bytes < kLineBytes;
}

bool Walk::table_fits(const Dims& block) const {
  return whole_table(*sweep, block).footprint() <= static_cast<double>(sweep->most_bytes);
}

bool Walk::sweeps(const Dims& block) const {
  return sweep && table_fits(block) &&
         swept_runs(*sweep, block).footprint() < picked_runs(*this, block).footprint();
}

std::optional<Walk::Sweep> sweep_of(const Walk& walk, const Dims& extents, int64_t most_bytes) {
  if (!walk.picks_elements(extents)) return std::nullopt;
  std::optional<Walk::Sweep> longest;
  llvm::SmallVector<int64_t, 8> middle(extents.begin(), extents.end());
  for (int64_t& extent : middle) extent /= 2;
  for (int axis = 0; axis < extents.size(); ++axis) {
    const std::optional<Table> table = table_of(walk, axis_bit(axis));
    if (!table || table->first.offset->depends_on(axis) || (longest && longest->extent > extents[axis]))
      continue;
    Walk entries = walk_of(table->first, middle);
    entries.motions[axis] = Motion::Constant;
    entries.steps[axis] = std::abs(estimate(table->step));
    sort_axes(entries);
    longest = {axis, extents[axis], estimate(table->lookup[1]), std::make_shared<Walk>(entries), most_bytes};
  }
  return longest;
}

std::vector<Walk> walks_of(llvm::ArrayRef<Store> stores, llvm::ArrayRef<Expr> lower,
                           llvm::ArrayRef<Expr> upper) {
  const auto rank = static_cast<int>(lower.size());
  llvm::SmallVector<int64_t, 8> middle;
  for (int axis = 0; axis < rank; ++axis) middle.push_back(estimate(lower[axis] + upper[axis]) / 2);

  std::vector<Walk> walks;
  for (Access& access : accesses_of(stores, rank)) {
    Walk& walk = walks.emplace_back(walk_of(std::move(access), middle));
    if (walk.is_store())
      walk.siblings = static_cast<int>(llvm::count_if(stores, [&](const Store& other) {
        return other.buffer == walk.buffer && variable_part(other.offset) == variable_part(walk.offset) &&
               std::abs(other.offset->number - walk.offset->number) * size_of(walk.type) < kLineBytes;
      }));
  }
  return walks;
}

}  // namespace tvjit::host
