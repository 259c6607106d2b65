#include "compiler/fuse/folder.h"

#include "compiler/fuse/partition.h"

namespace tvjit {
namespace {

/// A fold this short is cheaper to work out again at each point that uses it than to keep.
constexpr int64_t kLongestRepeated = 4;
/// Many rows that are shorter than this are worth a kernel for just their length, with a lane for each row.
constexpr int64_t kShortRow = 16;
/// Rows longer than this are cut into blocks if there are too few to keep the device busy.
constexpr int64_t kLongRow = 1 << 15, kFewRowsOnHost = 8, kFewRowsOnGpu = 64;
/// The blocks into which a long row is cut.
constexpr int64_t kRowBlock = 1 << 13;
/// So are columns longer than this, if there are fewer than the second, with more terms than the third.
constexpr int64_t kLongColumn = 1 << 9, kFewColumns = 1 << 13, kManyTerms = 1 << 18;
/// The blocks into which a column is cut are this long, or longer for there to be no more than the second.
constexpr int64_t kColumnBlock = 1 << 6, kMostBlocks = 1 << 10;

using Way = Reading::Way;

}  // namespace

llvm::SmallSetVector<int, 16> Folder::beneath(llvm::ArrayRef<int> roots) const {
  llvm::SmallSetVector<int, 16> nodes(roots.begin(), roots.end());
  for (size_t k = 0; k < nodes.size(); ++k)
    if (!placements_.contains(nodes[k]) && !folding_.partials.contains(nodes[k]))
      nodes.insert(graph_[nodes[k]].inputs.begin(), graph_[nodes[k]].inputs.end());
  return nodes;
}

/// How far apart neighbouring terms are among the elements of the input.
int64_t Folder::step_of(int node) const {
  const Dims& shape = graph_[node].shape;
  return count_elements(shape.range(graph_[node].as<attribute::Reduce>().axes.back() + 1, shape.size()));
}

/// Whether it folds several axes, as pooling does. Unrolled, neighbouring results then share their loads.
bool Folder::is_window(int node) const {
  const Dims& source = graph_[graph_[node].inputs[0]].shape;
  return !folding_.partials.contains(node) &&
         llvm::count_if(graph_[node].as<attribute::Reduce>().axes,
                        [&](int64_t axis) { return source[axis] > 1; }) > 1;
}

/// Of equals, the last, which may need the others.
int Folder::largest_of(llvm::ArrayRef<int> nodes) const {
  return *std::ranges::max_element(
      nodes, {}, [&](int node) { return std::pair(elements_of(node) * length_of(node), node); });
}

/// `node`, and the `others` that can share its pass.
Folder::Nodes Folder::siblings_of(int node, llvm::ArrayRef<int> others) const {
  Nodes siblings{node};
  for (const int other : others) {
    const auto is_related = [&](int sibling) {
      return beneath(sibling).contains(other) || beneath(other).contains(sibling);
    };
    if (graph_[other].shape == graph_[node].shape && length_of(other) == length_of(node) &&
        siblings.size() < kOutputsPerKernel && llvm::none_of(siblings, is_related))
      siblings.push_back(other);
  }
  return siblings;
}

/// The last of the operations that use only `node` and numbers, such as the root of a variance. Storing that
/// spares each reader the work.
int Folder::top_of(int node) const {
  const auto reads = [&](const GraphNode& other) { return llvm::is_contained(other.inputs, node); };
  const auto user = llvm::find_if(graph_.nodes, reads);
  if (llvm::count_if(graph_.nodes, reads) != 1 ||
      llvm::any_of(graph_.outputs, [&](const Output& output) { return output.node == node; }))
    return node;
  const auto is_plain = [&](int input) {
    return input == node || (graph_[input].primitive == Primitive::Scalar && graph_[input].shape.empty());
  };
  const bool continues = (user->primitive == Primitive::Elementwise || user->primitive == Primitive::Cast) &&
                         llvm::all_of(user->inputs, is_plain);
  return continues ? top_of(static_cast<int>(user - graph_.nodes.begin())) : node;
}

NestBuilder Folder::new_nest(const Unrolled& unrolled, const Grid& grid) const {
  return {graph_, placements_, slots_, {folding_.partials, unrolled, grid}};
}

Placement Folder::new_scratch(DType type, const Dims& shape) {
  slots_.push_back({Slot::Role::Scratch, bytes_of(type, shape)});
  return {static_cast<int>(slots_.size()) - 1, Shape(shape)};
}

/// The terms of each block into which `node` is cut, or 0 if one kernel can take it whole.
int64_t Folder::block_for(int node, const Reading& reading) const {
  const int64_t results = reading.grid.results, length = reading.grid.length;
  // Partials are small, so that a few long folds of them cost less than one more kernel.
  const bool is_partial = folding_.partials.contains(node);
  if (reading.way == Way::Scattered) return length > reading.longest_unrolled ? reading.longest_unrolled : 0;
  if (reading.way == Way::Rows) {
    const bool is_few = reading.grid.rows() < (execution_ == Execution::Gpu ? kFewRowsOnGpu : kFewRowsOnHost);
    if (length <= (!is_few ? kLongestFold : is_partial ? 2 * kLongRow : kLongRow)) return 0;
    return reading.interleaved_blocks ? reading.interleaved_blocks->length : kRowBlock;
  }
  const bool is_few = results < kFewColumns && results * length > kManyTerms && !is_partial;
  if (length <= (is_few ? kLongColumn : kLongestColumn)) return 0;
  return std::clamp<int64_t>(llvm::PowerOf2Ceil(length) / kMostBlocks, kColumnBlock, kLongestColumn);
}

/// Folds the blocks of some siblings, if the first is too long for one kernel. Says whether it was.
bool Folder::shorten(llvm::ArrayRef<int> nodes) {
  const int64_t elements = elements_of(nodes[0]), length = length_of(nodes[0]);
  const Reading reading = reading_of(nodes[0]);
  const int64_t block = block_for(nodes[0], reading);
  if (block == 0) return false;
  std::optional<Grid> grid;
  if (reading.way != Way::Scattered) grid = reading.interleaved_blocks.value_or(reading.grid);
  std::vector<Copy> copies;
  for (const int node : nodes)
    copies.push_back({node, new_scratch(graph_[node].type, {ceil_div(length, block), elements})});
  add_kernel([&](NestBuilder& nest) { nest.add_partials(copies, block, grid); },
             elements * length / (grid ? 1 : block), "it folds the blocks of a long reduction");
  for (const auto& [node, destination] : copies) folding_.partials[node] = destination;
  return true;
}

/// Shortens or unrolls some of what a kernel of so many `points` is missing. Says whether it could. Only as a
/// last resort does it unroll columns, whose kernel would serve just one length, or what many points repeat.
bool Folder::simplify(llvm::ArrayRef<int> missing, int64_t points, Unrolled& unrolled, bool is_last_resort) {
  const size_t before = unrolled.size();
  for (const int node : llvm::SmallSetVector<int, 4>(missing.begin(), missing.end())) {
    if (shorten(siblings_of(node, missing))) return true;
    const int64_t length = length_of(node), copies = llvm::count(missing, node);
    const Reading reading = reading_of(node);
    const bool is_repeated = Wide{copies} * points > Wide{2} * elements_of(node);
    const bool loops =
        reading.way == Way::Rows || (reading.way == Way::Columns && !is_last_resort && !is_window(node));
    const int64_t longest = is_repeated ? (is_last_resort ? kLongestRepeated : 1)
                            : loops     ? kLongestUnrolledRow
                                        : kMostUnrolledTerms;
    if (length <= longest && copies * length <= reading.longest_unrolled) unrolled.insert(node);
  }
  return unrolled.size() > before;
}

void Folder::store(llvm::ArrayRef<int> nodes) {
  std::vector<Copy> copies;
  for (const int node : nodes) {
    const int top = top_of(node);
    copies.push_back({top, new_scratch(graph_[top].type, graph_[top].shape)});
  }
  add_copies(copies, "what reads this reduction does not run the same way");
  for (const auto& [node, destination] : copies) placements_[node] = destination;
}

/// Nothing may change the destination afterwards, which is contiguous.
void Folder::note_stored(const Copy& copy) {
  for (int node = copy.node; !placements_.contains(node); node = graph_[node].inputs[0]) {
    placements_[node] = {copy.destination.slot, Shape(graph_[node].shape), copy.destination.offset};
    if (graph_[node].primitive != Primitive::Reshape && graph_[node].primitive != Primitive::Copy) return;
  }
}

void Folder::store_reductions(llvm::ArrayRef<int> roots) {
  for (;;) {
    Nodes pending;
    for (const int node : beneath(roots))
      if (graph_[node].primitive == Primitive::Reduce && !placements_.contains(node) && elements_of(node) > 0)
        pending.push_back(node);
    if (pending.empty()) return;
    store(siblings_of(pending[0], pending));
  }
}

/// Supplies whatever the kernel is missing, and adds it. It gives up if that is the `leader` itself.
bool Folder::add_kernel(llvm::function_ref<void(NestBuilder&)> build, int64_t points, std::string_view reason,
                        int leader, const Grid& grid, Unrolled unrolled) {
  for (;;) {
    // Supplying another node may have stored or shortened the leader too.
    if (leader >= 0 && (placements_.contains(top_of(leader)) || length_of(leader) != grid.length))
      return false;
    NestBuilder nest = new_nest(unrolled, grid);
    build(nest);
    const llvm::ArrayRef<int> missing = nest.missing();
    // A slice may have avoided all that the grid was for.
    if (missing.empty() && leader >= 0 && !nest.has_folds()) return false;
    if (missing.empty()) return add_step_(nest, reason), true;
    if (llvm::is_contained(missing, leader)) return false;
    if (!simplify(missing, points, unrolled, /*is_last_resort=*/true))
      store(siblings_of(largest_of(missing), missing));
  }
}

/// Makes one kernel of the largest of the `missing` and the `copies` that fit its grid, and takes those out.
bool Folder::add_folds(std::vector<Copy>& copies, llvm::ArrayRef<int> missing, const Unrolled& unrolled,
                       std::string_view reason) {
  const int leader = largest_of(missing);
  const Reading reading = reading_of(leader);
  Grid grid = reading.grid;
  const bool fills_no_vector =
      reading.way == Way::Rows && grid.length < kShortRow && grid.results * grid.length > kManyTerms;
  grid.is_unrolled = (grid.length <= kLongestUnrolledRow || fills_no_vector) &&
                     grid.length * grid.strands.count <= reading.longest_unrolled;
  if (grid.length == 1 || reading.way == Way::Scattered) return false;
  // An element for each term is stored only where that runs the same way as the loads.
  const int64_t step = step_of(leader), terms = grid.results * grid.length;
  const bool stores_terms = reading.way == Way::Columns
                                ? grid.columns.pitch == 1 && step > 1
                                : step == 1 || (grid.strands.pitch == 1 && grid.strands.count == step);
  const auto fits = [&](const Copy& copy) {
    return graph_[copy.node].type != DType::C128 &&
           (elements_of(copy.node) == grid.results || (stores_terms && elements_of(copy.node) == terms));
  };
  const auto folds = [&](const Copy& copy) {
    return fits(copy) && llvm::any_of(beneath(copy.node), [&](int node) {
             return llvm::is_contained(missing, node) && elements_of(node) == grid.results &&
                    length_of(node) == grid.length && reading_of(node).way == reading.way;
           });
  };
  if (llvm::none_of(copies, folds)) return false;
  std::vector<Copy> members, others;
  for (const Copy& copy : copies)
    (folds(copy) || (fits(copy) && beneath(leader).contains(copy.node)) ? members : others).push_back(copy);
  if (!add_kernel([&](NestBuilder& nest) { nest.add_folds(members, step); }, terms, reason, leader, grid,
                  unrolled))
    return false;
  // The others read what they need of these from there.
  for (const Copy& member : llvm::ArrayRef(members).take_front(others.empty() ? 0 : SIZE_MAX))
    note_stored(member);
  copies = std::move(others);
  return true;
}

void Folder::add_copies(std::vector<Copy> copies, std::string_view reason) {
  for (Unrolled unrolled;;) {
    NestBuilder nest = new_nest(unrolled);
    int64_t points = 0;
    for (const auto& [node, destination] : copies) {
      const size_t known = nest.missing().size();
      nest.add_copy(node, destination);
      if (nest.missing().size() > known) points = std::max(points, elements_of(node));
    }
    const llvm::ArrayRef<int> missing = nest.missing();
    if (missing.empty()) return add_step_(nest, reason);
    if (simplify(missing, points, unrolled) || add_folds(copies, missing, unrolled, reason) ||
        simplify(missing, points, unrolled, /*is_last_resort=*/true))
      continue;
    // An attempt at folds may have stored it already.
    if (const int largest = largest_of(missing); !placements_.contains(top_of(largest)))
      store(siblings_of(largest, missing));
  }
}

}  // namespace tvjit
