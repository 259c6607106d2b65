#include "compiler/fuse/reading.h"

#include <bit>
#include <numeric>

#include "compiler/index/rewrite.h"

namespace tvjit {
namespace {

/// An unrolled fold has at most so many operations, of which a function such as `exp` counts as the second.
constexpr int64_t kMostUnrolledOperations = 384, kMathsOperations = 16;
/// What a load counts as on a GPU, where all are in flight at once, and each takes registers.
constexpr int64_t kGpuLoadOperations = 4;
/// A load runs along rows if each aligned run of so many terms lies close together.
constexpr int64_t kRun = 16;
/// One that does not counts so many times its bytes against them, since it would load single elements.
constexpr double kCostOfStraying = 2;
/// Fewer columns would leave most lanes of a vector idle. They are strands if they interleave.
constexpr int64_t kLeastColumns = 8;
/// Rows that load the same elements of at least so many bytes are taken so many at a time.
constexpr int64_t kSharedBytes = 256 << 10, kSharingStrands = 4;
/// Interleaved rows are taken together if their loads have this part of the bytes, and blocks of this length.
constexpr double kInterleavedShare = 0.25;
constexpr int64_t kShortestInterleaved = 128;

/// The bytes that `read` fetches, if there are so many `points`.
double weight_of(const Composer::Read& read, int64_t points) {
  return static_cast<double>(std::min(read.placement.shape.num_elements(), points)) * size_of(read.type);
}

/// Each load votes with its bytes. Single gathered elements are no better off in one way than in the other.
bool runs_along_axis_1(llvm::ArrayRef<Composer::Read> reads, int64_t run, int64_t points) {
  double votes = 0;
  for (const Composer::Read& read : reads) {
    const Expr offset = read.load[0];
    const auto is_picked = [](Term part) {
      return part.atom->kind == Kind::Lookup && part.atom->depends_on(1) && std::abs(part.coefficient) == 1;
    };
    if (!offset->depends_on(1) || llvm::any_of(terms_of(offset), is_picked)) continue;
    const auto offset_at = [&](int64_t place) {
      return Substitution().set_axis(1, offset->arena->index(place))(offset);
    };
    const std::optional<int64_t> span = constant_of(offset_at(run - 1) - offset_at(0));
    votes += weight_of(read, points) *
             (span && std::abs(*span) < kLongestUnrolledRow * run ? 1 : -kCostOfStraying);
  }
  return votes >= 0;
}

int64_t longest_unrolled(Expr term, Execution execution) {
  int64_t operations = 1;
  for (const Expr part : nodes_under(term)) {
    if (!part->depends_on(1)) continue;
    if (part->kind == Kind::Load) operations += execution == Execution::Gpu ? kGpuLoadOperations : 1;
    if (part->kind == Kind::Apply)
      operations += info_of(static_cast<Op>(part->number)).cost == OpCost::Maths ? kMathsOperations : 1;
  }
  const auto longest = static_cast<int64_t>(std::bit_floor<uint64_t>(kMostUnrolledOperations / operations));
  return std::clamp<int64_t>(longest, 2, kMostUnrolledTerms);
}

/// The steps of the loads under a reduction, along each axis of its input.
class Steps {
 public:
  Steps(const Graph& graph, const GraphNode& reduce, Composer composer)
      : shape_(graph[reduce.inputs[0]].shape), kept_(reduce.shape) {
    composer.element(reduce.inputs[0], composer.every_point(shape_, reduce.type));
    for (const Composer::Read& read : composer.reads()) {
      Load& load = loads_.emplace_back(weight_of(read, count_elements(shape_)));
      for (int axis = 0; axis < shape_.size(); ++axis) {
        const std::optional<Expr> stride = stride_along(read.load[0], axis);
        load.steps.push_back(stride ? constant_of(*stride) : std::nullopt);
      }
    }
  }

  /// Makes the kept axes along which most bytes are neighbours the columns. Says whether there are enough.
  bool find_columns(Grid& grid) const {
    int best = -1;
    for (int axis = 0; axis < shape_.size(); ++axis)
      if (kept_[axis] > 1 && votes_for(axis) > (best < 0 ? 0 : votes_for(best))) best = axis;
    if (best < 0) return false;
    int64_t columns = kept_[best];
    for (int outer = best - 1; outer >= 0; columns *= kept_[outer--]) {
      const auto continues = [&](const Load& load) {
        return load.steps[best] && load.steps[outer] &&
               *load.steps[outer] == Wide{*load.steps[best]} * columns;
      };
      if (kept_[outer] > 1 && !llvm::all_of(loads_, continues)) break;
    }
    if (columns < kLeastColumns) return false;
    grid.columns = {columns, after(kept_, best)};
    return true;
  }

  /// Looks for a short axis whose coordinates take turns along the rows.
  void find_interleaving(Reading& reading) const {
    int last = shape_.size() - 1;
    while (last > 0 && shape_[last] == kept_[last]) --last;
    for (int axis = 0; axis < shape_.size(); ++axis) {
      const int64_t extent = shape_[axis];
      double votes = 0;
      for (const auto& [bytes, steps] : loads_) {
        const bool interleaves =
            std::abs(steps[axis].value_or(0)) == 1 && std::abs(steps[last].value_or(0)) == extent;
        votes += bytes * ((interleaves ? 1 : 0) - kInterleavedShare);
      }
      if (extent == 1 || extent >= kLeastColumns || votes <= 0) continue;
      const int64_t terms = after(shape_, axis) / after(kept_, axis), block = std::gcd(terms, kLongestColumn);
      if (kept_[axis] > 1)
        reading.grid.strands = {extent, after(kept_, axis)};
      else if (block >= kShortestInterleaved)
        reading.interleaved_blocks =
            Grid{.length = block, .strands = {extent, terms / block * reading.grid.results}};
    }
  }

  /// Looks for an axis along which one of the largest loads stays where it is, as the weights of a product
  /// do.
  void find_sharing(Grid& grid) const {
    if (grid.strands.count > 1) return;
    double least = kSharedBytes;
    for (const Load& load : loads_) least = std::max(least, load.bytes / 2);
    for (int axis = 0; axis < shape_.size(); ++axis) {
      const int64_t pitch = after(kept_, axis), extent = kept_[axis];
      const bool is_outside = pitch >= grid.columns.count * grid.columns.pitch;
      const auto stays = [&](const Load& load) { return load.bytes >= least && load.steps[axis] == 0; };
      if (llvm::none_of(loads_, stays) || (!is_outside && pitch >= grid.columns.pitch)) continue;
      int64_t count = extent < kLeastColumns ? extent : kSharingStrands;
      while (extent % count != 0) --count;
      if (count > grid.strands.count) grid.strands = {count, pitch / (is_outside ? grid.columns.count : 1)};
    }
  }

 private:
  struct Load {
    double bytes;
    llvm::SmallVector<std::optional<int64_t>> steps = {};
  };

  static int64_t after(const Dims& shape, int axis) {
    return count_elements(shape.range(axis + 1, shape.size()));
  }

  [[nodiscard]] double votes_for(int axis) const {
    double votes = 0;
    for (const auto& [bytes, steps] : loads_) {
      const auto step = static_cast<double>(std::abs(steps[axis].value_or(INT32_MAX)));
      if (step != 0) votes += step < kLongestUnrolledRow ? bytes / step : -kCostOfStraying * bytes;
    }
    return votes;
  }

  Dims shape_, kept_;
  std::vector<Load> loads_;
};

}  // namespace

Reading reading_of(const Graph& graph, int node, const Placements& placements, const Placements& partials,
                   Execution execution) {
  using Way = Reading::Way;
  Arena arena;
  Composer composer(graph, placements, arena);
  composer.folding.partials = partials;
  const Composer unused = composer;
  const Grid grid{count_elements(graph[node].shape), composer.folding.length_of(graph, node)};
  const int64_t run = std::min(grid.length, kRun);
  const Coordinates at = axes_over(arena, {ceil_div(grid.length, run), run, grid.results});
  const Expr term =
      composer.term(node, {unflatten(at[2], graph[node].shape), arena.truth(true)}, at[0] * run + at[1]);

  Reading reading{Way::Rows, grid, {}, longest_unrolled(term, execution)};
  if (partials.contains(node)) {
    if (grid.results >= kLeastColumns) reading.way = Way::Columns, reading.grid.columns.count = grid.results;
    return reading;
  }
  const Steps steps(graph, graph[node], unused);
  if (runs_along_axis_1(composer.reads(), run, grid.results * grid.length))
    steps.find_interleaving(reading);
  else
    reading.way = steps.find_columns(reading.grid) ? Way::Columns : Way::Scattered;
  if (grid.length > kLongestUnrolledRow) steps.find_sharing(reading.grid);
  return reading;
}

}  // namespace tvjit
