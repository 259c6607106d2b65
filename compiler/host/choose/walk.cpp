#include "compiler/host/choose/walk.h"

#include <llvm/ADT/Sequence.h>

#include "compiler/host/table.h"

namespace tvjit::host {
namespace {

using Motion = Walk::Motion;

bool is_loaded_along(Expr expr, int axis) {
  return llvm::any_of(nodes_under(expr, Kind::Load), [&](Expr load) { return load->depends_on(axis); });
}

Motion motion_along(const Access& access, int axis) {
  if (is_loaded_along(access.offset, axis) || is_loaded_along(access.condition, axis)) return Motion::Loaded;
  if (!access.strides[axis] || access.condition->depends_on(axis)) return Motion::Irregular;
  if (!access.constant_stride(axis)) return Motion::Parameter;
  return access.constant_stride(axis) == 0 ? Motion::None : Motion::Constant;
}

/// Works out what follows from the steps.
Walk with_course(Walk walk, const Dims& extents) {
  walk.order = llvm::to_vector<8>(llvm::seq<int>(walk.steps.size()));
  llvm::sort(walk.order,
             [&](int a, int b) { return std::pair(walk.steps[a], -a) < std::pair(walk.steps[b], -b); });
  Dims steps = walk.steps;
  for (int axis = 0; axis < steps.size(); ++axis) {
    if (walk.motions[axis] != Motion::Loaded || walk.strides[axis]) continue;
    walk.picked |= axis_bit(axis);
    steps[axis] = 0;
  }
  // As a load, since even a store fetches the lines between its elements.
  walk.course = with_offset({&kMemory, false, walk.buffer, size_of(walk.type), {}, 1, {Store{}}},
                            course_of(*walk.offset->arena, steps, extents));
  walk.course.is_rough = true;
  return walk;
}

/// All but the course.
Walk walk_of(Access access, const Dims& middle) {
  Walk walk{std::move(access)};
  walk.steps = usual_steps(walk.offset, middle);
  for (int axis = 0; axis < middle.size(); ++axis) walk.motions.push_back(motion_along(walk, axis));
  return walk;
}

Walk::Runs picked_runs(const Walk& walk, const Dims& block) {
  const Footprint footprint = footprint_of(walk.course, block);
  return {static_cast<double>(footprint.row_count) * static_cast<double>(product_over(block, walk.picked)),
          static_cast<double>(footprint.row_bytes)};
}

Walk::Runs whole_table(const Walk::Scan& scan, Dims block) {
  block[scan.axis] = scan.entries;
  return picked_runs(*scan.table, block);
}

/// The block's part of the table.
Walk::Runs scanned_runs(const Walk::Scan& scan, const Dims& block) {
  Walk::Runs runs = whole_table(scan, block);
  runs.count *= static_cast<double>(block[scan.axis]) / static_cast<double>(scan.extent);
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
  return scans(block) ? scanned_runs(*scan, block) : picked_runs(*this, block);
}

bool Walk::picks_elements(const Dims& extents) const {
  return !is_store() && offset->contains(Kind::Lookup) && llvm::is_contained(motions, Motion::Loaded) &&
         picked_runs(*this, extents).bytes < kLineBytes;
}

bool Walk::table_fits(const Dims& block) const {
  return whole_table(*scan, block).fetched() <= static_cast<double>(scan->most_bytes);
}

bool Walk::scans(const Dims& block) const {
  return scan && table_fits(block) &&
         scanned_runs(*scan, block).fetched() < picked_runs(*this, block).fetched();
}

std::optional<Walk::Scan> scan_of(const Walk& walk, const Dims& extents, int64_t most_bytes) {
  if (!walk.picks_elements(extents)) return std::nullopt;
  std::optional<Walk::Scan> longest;
  Dims middle = extents;
  for (int64_t& extent : middle) extent /= 2;
  for (int axis = 0; axis < extents.size(); ++axis) {
    const std::optional<Table> table = table_of(walk, axis_bit(axis));
    if (!table || table->first.offset->depends_on(axis) || (longest && longest->extent > extents[axis]))
      continue;
    Walk entries = walk_of(table->first, middle);
    entries.motions[axis] = Motion::Constant;
    entries.steps[axis] = std::abs(estimate(table->step));
    Dims sizes = extents;
    sizes[axis] = std::max<int64_t>(estimate(table->lookup[1]), 1);
    longest = {axis, extents[axis], sizes[axis], std::make_shared<Walk>(with_course(entries, sizes)),
               most_bytes};
  }
  return longest;
}

std::vector<Walk> walks_of(llvm::ArrayRef<Store> stores, llvm::ArrayRef<Expr> lower,
                           llvm::ArrayRef<Expr> upper) {
  const auto rank = static_cast<int>(lower.size());
  Dims middle;
  for (int axis = 0; axis < rank; ++axis) middle.push_back(estimate(lower[axis] + upper[axis]) / 2);

  std::vector<Walk> walks;
  for (Access& access : accesses_of(stores, rank)) {
    Walk& walk = walks.emplace_back(with_course(walk_of(std::move(access), middle), estimates_of(upper)));
    if (walk.is_store())
      walk.siblings = static_cast<int>(llvm::count_if(stores, [&](const Store& other) {
        return other.buffer == walk.buffer && variable_part(other.offset) == variable_part(walk.offset) &&
               std::abs(other.offset->number - walk.offset->number) * size_of(walk.type) < kLineBytes;
      }));
  }
  return walks;
}

}  // namespace tvjit::host
