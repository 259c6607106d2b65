#include "compiler/fuse/partition.h"

#include <numeric>

#include <llvm/ADT/STLExtras.h>

#include "compiler/index/range.h"
#include "compiler/nest/nest.h"
#include "compiler/support/hash.h"

namespace tvjit {
namespace {

/// The operations in one kernel. It bounds compile time, the parameters and the depth of every expression.
constexpr int kKernelSize = 192;
/// Rolls, pads and concatenations on one path. Each can add terms to all the indices beneath it, so the time
/// to compile grows faster than their square.
constexpr int kPiecewiseDepth = 12;
/// Work, in simple operations, that costs about as much as a trip through memory.
constexpr int kWorthStoring = 20;

/// A gather of runs shorter than a line, from more memory than this, misses the caches with each run.
constexpr int64_t kCachedBytes = 4 << 20;
/// Such a gather is stored if another takes this many times its elements from it. Fused, each of those would
/// miss once more.
constexpr double kManyPicks = 1.5;

/// One kernel's reading of a node through one chain of views.
struct Use {
  int kernel;
  uint64_t path;
  int piecewise_depth = 0;
  double picks = 0;  ///< How many elements a scattered gather takes along this path.
  bool operator==(const Use&) const = default;
};

struct KernelTally {
  int64_t points;
  int size = 0;
  bool folds = false;
};

bool keeps_coordinates(Primitive primitive) {
  return primitive == Primitive::Elementwise || primitive == Primitive::Cast || primitive == Primitive::Copy;
}

bool is_piecewise(Primitive primitive) {
  return primitive == Primitive::Roll || primitive == Primitive::Pad || primitive == Primitive::Concat;
}

/// Outputs of one shape share their points, and so their work, and so do the folds over that shape.
uint64_t path_of(const Dims& shape) {
  return std::accumulate(shape.begin(), shape.end(), uint64_t{0},
                         [](uint64_t path, int64_t extent) { return mix(path, extent); });
}

double elements_of(const GraphNode& node) { return static_cast<double>(count_elements(node.shape)); }

/// Not counting those that its views repeat, and 0 for an `arange`.
double distinct_elements(const Graph& graph, const GraphNode* node) {
  double count = elements_of(*node);
  while (is_linear_view(node->primitive) || node->primitive == Primitive::Reshape) {
    node = &graph[node->inputs[0]];
    count = std::min(count, elements_of(*node));
  }
  return node->primitive == Primitive::Arange ? 0 : count;
}

/// The node whose elements `node` only puts in another order. Storing them in that order suits their reader.
const GraphNode& beneath_views(const Graph& graph, const GraphNode* node) {
  while ((is_linear_view(node->primitive) || node->primitive == Primitive::Reshape) &&
         elements_of(graph[node->inputs[0]]) == elements_of(*node))
    node = &graph[node->inputs[0]];
  return *node;
}

/// Whether a node takes short runs from all over a long axis.
bool is_scattered(const Graph& graph, const GraphNode& node) {
  if (node.primitive != Primitive::Gather) return false;
  const int64_t per_line = kLineBytes / size_of(node.type);
  const Dims& source = graph[node.inputs[0]].shape;
  const auto indexing = node.as<attribute::Indexing>();
  for (int k = 0; k < indexing.count; ++k) {
    const int axis = indexing.axis + k;
    const int64_t run = std::min(count_elements(source.range(axis + 1, source.size())), per_line);
    if (Wide{source[axis]} * run * size_of(node.type) > kCachedBytes &&
        distinct_elements(graph, &graph[node.inputs[k + 1]]) * static_cast<double>(per_line) >
            elements_of(node))
      return true;
  }
  return false;
}

int own_cost(const GraphNode& node) {
  if (node.primitive != Primitive::Elementwise)
    return node.primitive == Primitive::Input || node.primitive == Primitive::Cast ? 1 : 0;
  return info_of(node.as<attribute::Elementwise>().op).cost == OpCost::Maths ? kWorthStoring : 1;
}

/// What one element of each node costs if all beneath it is fused.
std::vector<int> fused_costs(const Graph& graph) {
  std::vector<int> costs;
  std::vector<bool> is_per_row;
  for (const GraphNode& node : graph.nodes) {
    // A fold, and arithmetic on its result alone, is done once for a whole row.
    is_per_row.push_back(node.primitive == Primitive::Reduce ||
                         (keeps_coordinates(node.primitive) && llvm::any_of(node.inputs, [&](int input) {
                            return is_per_row[input] && graph[input].shape == node.shape;
                          })));
    int cost = own_cost(node);
    for (size_t k = 0; k < node.inputs.size(); ++k) {
      const int input = costs[node.inputs[k]];
      if (node.primitive == Primitive::Concat)
        cost = std::max(cost, input);
      else if (k == 0 || node.inputs[k] != node.inputs[k - 1])
        cost += input;
    }
    costs.push_back(node.primitive == Primitive::Put || is_per_row.back() ? 1 : std::min(cost, 1 << 16));
  }
  return costs;
}

class Partitioner {
 public:
  explicit Partitioner(const Graph& graph)
      : graph_(graph), costs_(fused_costs(graph)), uses_(graph.nodes.size()) {}

  std::vector<Split> run(llvm::ArrayRef<Output> outputs) {
    for (size_t k = 0; k < outputs.size(); ++k) {
      const int node = outputs[k].node;
      if (k % kOutputsPerKernel == 0) start_kernel(node);
      kernels_.back().points = std::max(kernels_.back().points, count_elements(graph_[node].shape));
      add_use(node, {static_cast<int>(kernels_.size()) - 1, path_of(graph_[node].shape)});
    }
    std::vector<Split> splits(graph_.nodes.size());
    for (int node = static_cast<int>(splits.size()) - 1; node >= 0; --node) {
      if (uses_[node].empty()) continue;
      splits[node] = decide(node);
      pass_on(node, splits[node]);
      if (splits[node] == Split::None && graph_[node].primitive == Primitive::Reduce)
        splits[node] = Split::Reduction;
    }
    return splits;
  }

 private:
  Use start_kernel(int node) {
    kernels_.push_back({count_elements(graph_[node].shape)});
    return {static_cast<int>(kernels_.size()) - 1, 0};
  }

  void add_use(int node, Use use) {
    if (graph_[node].inputs.empty()) {
      ++kernels_[use.kernel].size;
    } else if (!llvm::is_contained(uses_[node], use)) {
      ++kernels_[use.kernel].size;
      uses_[node].push_back(use);
    }
  }

  [[nodiscard]] Split decide(int index) const {
    const GraphNode& node = graph_[index];
    if (node.primitive == Primitive::Put) return Split::Scatter;
    if (node.primitive == Primitive::Concat && node.inputs.size() > kMaxFusedParts) return Split::ManyParts;

    Wide reads = 0;
    double picks = 0;
    int fullest = 0, depth = 0;
    for (const Use& use : uses_[index]) {
      reads += kernels_[use.kernel].points;
      picks += use.picks;
      fullest = std::max(fullest, kernels_[use.kernel].size);
      if (is_piecewise(node.primitive)) depth = std::max(depth, use.piecewise_depth + 1);
    }
    // A node of which little is read, or that only repeats its input, is not worth its memory.
    const Wide elements = count_elements(node.shape);
    const bool repeats =
        is_linear_view(node.primitive) && elements > count_elements(graph_[node.inputs[0]].shape);
    const bool is_wasteful = repeats || elements > 2 * reads;
    const int patience = is_wasteful ? 2 : 1;
    if (fullest > patience * kKernelSize || depth > patience * kPiecewiseDepth ||
        uses_[index].size() > kKernelSize)
      return Split::KernelFull;
    if (is_wasteful) return Split::None;
    if ((std::ssize(uses_[index]) - 1) * costs_[index] >= kWorthStoring) return Split::ReadOften;
    if (picks > kManyPicks * elements_of(node) && is_scattered(graph_, node)) return Split::Scattered;
    // Beneath a fold, no tile can share a gather among the rows that repeat it.
    const bool computes =
        beneath_views(graph_, &node).primitive == Primitive::Gather
            ? llvm::any_of(uses_[index], [&](const Use& use) { return kernels_[use.kernel].folds; })
            : node.primitive == Primitive::Elementwise && costs_[index] >= kWorthStoring;
    return computes && reads >= 8 * elements && reads >= 1 << 16 ? Split::Broadcast : Split::None;
  }

  void pass_on(int index, Split split) {
    const GraphNode& node = graph_[index];
    auto uses = std::move(uses_[index]);
    for (size_t k = 0; k < node.inputs.size(); ++k) {
      // Each part of a long concatenation has a kernel, and a scatter has one for its copy and one for its
      // writes.
      if (split == Split::ManyParts || (split == Split::Scatter && k < 2))
        uses = {start_kernel(node.inputs[k == 0 || split == Split::ManyParts ? k : node.inputs.size() - 1])};
      else if (split != Split::None && k == 0)
        uses = {start_kernel(index)};
      const bool picks_from_input = k == 0 && is_scattered(graph_, node);
      for (Use use : uses) {
        if (!keeps_coordinates(node.primitive)) use.path = mix(mix(use.path, index), k);
        if (node.primitive == Primitive::Reduce) {
          const Dims& source = graph_[node.inputs[0]].shape;
          use.path = path_of(source);
          kernels_[use.kernel].folds = true;
          kernels_[use.kernel].points = std::max(kernels_[use.kernel].points, count_elements(source));
        }
        if (is_piecewise(node.primitive)) ++use.piecewise_depth;
        if (picks_from_input)
          use.picks = std::min(elements_of(node), static_cast<double>(kernels_[use.kernel].points));
        if (node.primitive == Primitive::Concat && use.picks > 0)
          use.picks *= elements_of(graph_[node.inputs[k]]) / std::max(elements_of(node), 1.0);
        add_use(node.inputs[k], use);
      }
    }
  }

  const Graph& graph_;
  std::vector<int> costs_;
  std::vector<llvm::SmallVector<Use, 1>> uses_;
  std::vector<KernelTally> kernels_;
};

}  // namespace

std::vector<Split> partition(const Graph& graph, llvm::ArrayRef<Output> outputs) {
  return Partitioner(graph).run(outputs);
}

std::string_view explain(Split split) {
  switch (split) {
    case Split::None: return "";
    case Split::Scatter: return "a scatter needs its result in memory";
    case Split::ManyParts: return "a concatenation of many parts is filled part by part";
    case Split::ReadOften: return "it is read through several maps, and each would compute it again";
    case Split::Broadcast: return "it is costly, and each of its elements is read many times";
    case Split::Scattered:
      return "it gathers from all over a large tensor, and a larger gather picks from it";
    case Split::Reduction: return "it is a reduction";
    case Split::KernelFull: return "the kernel that reads it has as many operations as one may hold";
  }
  __builtin_unreachable();
}

}  // namespace tvjit
