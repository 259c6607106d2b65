#include "compiler/fuse/folder.h"

#include <bit>

#include "compiler/fuse/partition.h"
#include "compiler/index/rewrite.h"

namespace tvjit {
namespace {

/// An unrolled fold has at most so many terms, which are as many streams of memory, and so many operations.
constexpr int64_t kMostUnrolledTerms = 32, kMostUnrolledOperations = 384, kMathsOperations = 16;
/// What a load counts as on a GPU, where all are in flight at once, and each takes registers.
constexpr int64_t kGpuLoadOperations = 4;
/// Along memory, a longer fold does better with a row's lanes than with a shuffle for each term.
constexpr int64_t kLongestUnrolledRow = 8;
/// A fold this short is cheaper to work out again at each point that uses it than to keep.
constexpr int64_t kLongestRepeated = 4;
/// Rows longer than this are cut into blocks if there are too few to keep the device busy.
constexpr int64_t kLongRow = 1 << 15, kFewRowsOnHost = 8, kFewRowsOnGpu = 64;
/// The blocks into which a long row is cut.
constexpr int64_t kRowBlock = 1 << 13;
/// A load runs along rows if each aligned run of so many terms lies close together.
constexpr int64_t kRun = 16;
/// One that does not counts so many times its bytes against rows, since it would load single elements.
constexpr double kCostOfStraying = 2;

}  // namespace

llvm::SmallSetVector<int, 16> Folder::beneath(llvm::ArrayRef<int> roots) const {
  llvm::SmallSetVector<int, 16> nodes(roots.begin(), roots.end());
  for (size_t k = 0; k < nodes.size(); ++k)
    if (!placements_.contains(nodes[k]) && !folding_.partials.contains(nodes[k]))
      nodes.insert(graph_[nodes[k]].inputs.begin(), graph_[nodes[k]].inputs.end());
  return nodes;
}

Folder::Reading Folder::reading_of(int node) const {
  Arena arena;
  Composer composer(graph_, placements_, arena);
  composer.folding = folding_;
  const int64_t length = length_of(node), run = std::min(length, kRun);
  const Coordinates at = axes_over(arena, {ceil_div(length, run), run, elements_of(node)});
  const Expr term =
      composer.term(node, {unflatten(at[2], graph_[node].shape), arena.truth(true)}, at[0] * run + at[1]);

  // Each load votes with its bytes. Single gathered elements are no better off in one way than in the other.
  double along_rows = 0;
  for (const auto& [placement, type, load] : composer.reads()) {
    const auto is_picked = [](Term part) {
      return part.atom->kind == Kind::Lookup && part.atom->depends_on(1) && std::abs(part.coefficient) == 1;
    };
    if (!load[0]->depends_on(1) || llvm::any_of(terms_of(load[0]), is_picked)) continue;
    const auto offset_at = [&](int64_t place) {
      return Substitution().set_axis(1, arena.index(place))(load[0]);
    };
    const std::optional<int64_t> span = constant_of(offset_at(run - 1) - offset_at(0));
    const auto bytes =
        static_cast<double>(std::min(placement.shape.num_elements(), elements_of(node) * length)) *
        size_of(type);
    along_rows += span && std::abs(*span) < kLongestUnrolledRow * run ? bytes : -kCostOfStraying * bytes;
  }
  int64_t operations = 1;
  for (const Expr part : nodes_under(term)) {
    const bool is_maths =
        part->kind == Kind::Apply && info_of(static_cast<Op>(part->number)).cost == OpCost::Maths;
    if (part->depends_on(1) && (part->kind == Kind::Apply || part->kind == Kind::Load))
      operations += is_maths                                                   ? kMathsOperations
                    : part->kind == Kind::Load && execution_ == Execution::Gpu ? kGpuLoadOperations
                                                                               : 1;
  }
  const auto longest = static_cast<int64_t>(std::bit_floor<uint64_t>(kMostUnrolledOperations / operations));
  return {along_rows >= 0, std::clamp<int64_t>(longest, 2, kMostUnrolledTerms)};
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

/// With a `leader`, the nest folds along its rows.
NestBuilder Folder::new_nest(const Unrolled& unrolled, int leader) const {
  return {graph_,
          placements_,
          slots_,
          {folding_.partials, unrolled, leader < 0 ? 0 : elements_of(leader),
           leader < 0 ? 0 : length_of(leader)}};
}

Placement Folder::new_scratch(DType type, const Dims& shape) {
  slots_.push_back({Slot::Role::Scratch, bytes_of(type, shape)});
  return {static_cast<int>(slots_.size()) - 1, Shape(shape)};
}

/// Folds the blocks of some siblings, if the first is too long for one kernel. Says whether it was.
bool Folder::shorten(llvm::ArrayRef<int> nodes) {
  const int64_t elements = elements_of(nodes[0]), length = length_of(nodes[0]);
  const Reading whole = reading_of(nodes[0]);
  const bool is_few = elements < (execution_ == Execution::Gpu ? kFewRowsOnGpu : kFewRowsOnHost);
  // Partials are few, so that a row of them costs less than one more kernel, however it lies.
  const bool is_row = whole.is_along_rows || folding_.partials.contains(nodes[0]);
  if (length <= (!is_row ? whole.longest_unrolled : is_few ? kLongRow : kLongestFold)) return false;

  const bool unrolls = !is_row;
  const int64_t block = unrolls ? whole.longest_unrolled : kRowBlock;
  std::vector<Copy> copies;
  for (const int node : nodes)
    copies.push_back({node, new_scratch(graph_[node].type, {ceil_div(length, block), elements})});
  add_kernel([&](NestBuilder& nest) { nest.add_partials(copies, block, unrolls); },
             elements * length / (unrolls ? block : 1), "it folds the blocks of a long reduction");
  for (const auto& [node, destination] : copies) folding_.partials[node] = destination;
  return true;
}

/// Shortens or unrolls some of what a kernel of so many `points` is missing. Says whether it could.
bool Folder::simplify(llvm::ArrayRef<int> missing, int64_t points, Unrolled& unrolled) {
  const size_t before = unrolled.size();
  for (const int node : llvm::SmallSetVector<int, 4>(missing.begin(), missing.end())) {
    if (shorten(siblings_of(node, missing))) return true;
    const int64_t length = length_of(node), copies = llvm::count(missing, node);
    const Reading reading = reading_of(node);
    const bool is_repeated = Wide{copies} * points > Wide{2} * elements_of(node);
    const int64_t longest = is_repeated             ? kLongestRepeated
                            : reading.is_along_rows ? kLongestUnrolledRow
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
  add_copies(copies, "what reads this reduction does not run along its rows");
  for (const auto& [node, destination] : copies) placements_[node] = destination;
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
                        int leader, Unrolled unrolled) {
  const int64_t length = leader < 0 ? 0 : length_of(leader);
  for (;;) {
    // Supplying another node may have stored or shortened the leader too.
    if (leader >= 0 && (placements_.contains(top_of(leader)) || length_of(leader) != length)) return false;
    NestBuilder nest = new_nest(unrolled, leader);
    build(nest);
    const llvm::ArrayRef<int> missing = nest.missing();
    // A slice may have avoided all that the rows were for.
    if (missing.empty() && leader >= 0 && !nest.has_folds()) return false;
    if (missing.empty()) return add_step_(nest, reason), true;
    if (llvm::is_contained(missing, leader)) return false;
    if (!simplify(missing, points, unrolled)) store(siblings_of(largest_of(missing), missing));
  }
}

/// Makes one kernel of the largest of the `missing` and the `copies` that fit its rows, and takes those out.
bool Folder::add_rows(std::vector<Copy>& copies, llvm::ArrayRef<int> missing, const Unrolled& unrolled,
                      std::string_view reason) {
  const int leader = largest_of(missing);
  const int64_t rows = elements_of(leader), length = length_of(leader);
  const Reading reading = reading_of(leader);
  if (length == 1 || (!reading.is_along_rows && length <= reading.longest_unrolled)) return false;
  const auto fits = [&](const Copy& copy) {
    return graph_[copy.node].type != DType::C128 &&
           (elements_of(copy.node) == rows || elements_of(copy.node) == rows * length);
  };
  const auto folds = [&](const Copy& copy) {
    return fits(copy) && llvm::any_of(beneath(copy.node), [&](int node) {
             return llvm::is_contained(missing, node) && elements_of(node) == rows &&
                    length_of(node) == length &&
                    (node == leader || folding_.partials.contains(node) || reading_of(node).is_along_rows);
           });
  };
  if (llvm::none_of(copies, folds)) return false;
  std::vector<Copy> members, others;
  for (const Copy& copy : copies)
    (folds(copy) || (fits(copy) && beneath(leader).contains(copy.node)) ? members : others).push_back(copy);
  if (!add_kernel([&](NestBuilder& nest) { nest.add_rows(members); }, rows * length, reason, leader,
                  unrolled))
    return false;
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
    if (simplify(missing, points, unrolled) || add_rows(copies, missing, unrolled, reason)) continue;
    // An attempt at rows may have stored it already.
    if (const int largest = largest_of(missing); !placements_.contains(top_of(largest)))
      store(siblings_of(largest, missing));
  }
}

}  // namespace tvjit
