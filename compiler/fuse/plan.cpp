#include "compiler/fuse/plan.h"

#include <bit>
#include <map>

#include <llvm/Support/MathExtras.h>

#include "compiler/fuse/folder.h"
#include "compiler/fuse/partition.h"
#include "compiler/fuse/summary.h"
#include "compiler/nest/join.h"
#include "compiler/support/fail.h"

namespace tvjit {
namespace {

constexpr int64_t kScratchAlignment = 256;
constexpr uint64_t kClaimBytes = 16;

/// Gives each scratch slot an offset, reusing that of one which no later step needs.
void lay_out_scratch(Plan& plan) {
  std::vector<int> last_use(plan.slots.size(), -1);
  for (int step = 0; step < std::ssize(plan.steps); ++step)
    for (const Buffer& buffer : plan.steps[step].nest.buffers) last_use[buffer.slot] = step;

  std::multimap<int64_t, int64_t> free_offsets_by_size;
  std::vector<int64_t> held(plan.slots.size());
  for (int step = 0; step < std::ssize(plan.steps); ++step) {
    const std::vector<Buffer>& buffers = plan.steps[step].nest.buffers;
    for (const Buffer& buffer : buffers) {
      Slot& slot = plan.slots[buffer.slot];
      if (slot.role != Slot::Role::Scratch || held[buffer.slot] != 0) continue;
      if (const auto free = free_offsets_by_size.lower_bound(slot.bytes);
          free != free_offsets_by_size.end()) {
        std::tie(held[buffer.slot], slot.offset) = *free;
        free_offsets_by_size.erase(free);
      } else {
        held[buffer.slot] = static_cast<int64_t>(llvm::alignTo(slot.bytes, kScratchAlignment));
        slot.offset = plan.scratch_bytes;
        plan.scratch_bytes = add_bytes(plan.scratch_bytes, held[buffer.slot]);
      }
    }
    for (const Buffer& buffer : buffers)
      if (held[buffer.slot] != 0 && last_use[buffer.slot] == step)
        free_offsets_by_size.emplace(held[buffer.slot], plan.slots[buffer.slot].offset);
  }
}

class Planner {
 public:
  Planner(const Graph& graph, Execution execution)
      : graph_(graph),
        execution_(execution),
        placements_(input_placements(graph)),
        is_write_(llvm::any_of(graph.outputs,
                               [](const Output& output) { return output.demand == Demand::Write; })) {
    for (const auto& [node, placement] : placements_)
      plan_.slots.resize(std::max<size_t>(plan_.slots.size(), placement.slot + 1));
  }

  Plan run() {
    const std::vector<Split> splits = partition(graph_, graph_.outputs);
    for (int node = 0; node < std::ssize(splits); ++node)
      if (splits[node] != Split::None && splits[node] != Split::Reduction && !is_scatter_in_place(node))
        materialize(node, splits[node]);
    if (is_write_)
      write_outputs();
    else
      produce_outputs();
    lay_out_scratch(plan_);
    return std::move(plan_);
  }

 private:
  NestBuilder new_nest() { return {graph_, placements_, plan_.slots}; }

  int new_slot(Slot::Role role, int64_t bytes) {
    plan_.slots.push_back({role, bytes});
    return static_cast<int>(plan_.slots.size()) - 1;
  }

  Placement new_placement(int node, Slot::Role role) {
    return {new_slot(role, bytes_of(graph_[node].type, graph_[node].shape)), Shape(graph_[node].shape)};
  }

  /// Appends a kernel. One that `changes_memory` of the caller's must not run after any bad index.
  void add_step(NestBuilder& nest, std::string_view reason, bool changes_memory = false,
                std::vector<int> cleared = {}) {
    if (execution_ == Execution::Gpu && is_write_ && (changes_memory ? verdict_ >= 0 : nest.can_fail())) {
      if (verdict_ < 0) cleared.push_back(verdict_ = new_slot(Slot::Role::Scratch, sizeof(uint32_t)));
      nest.use_verdict(verdict_, changes_memory);
    }
    // A check in a box of its own could read an index that another box has already overwritten.
    if (changes_memory) nest.omit_unused_checks();
    Step step = nest.finish();
    step.reason = reason;
    step.cleared = std::move(cleared);
    if (!plan_.steps.empty() && step.cleared.empty() && !changes_memory &&
        join(plan_.steps.back().nest, step.nest)) {
      std::vector<int>& nodes = plan_.steps.back().nodes;
      llvm::append_range(nodes, step.nodes);
      llvm::sort(nodes);
      nodes.erase(llvm::unique(nodes), nodes.end());
      return;
    }
    if (!step.nest.boxes.empty() || !step.cleared.empty()) plan_.steps.push_back(std::move(step));
  }

  void add_copy_step(int node, const Placement& destination, std::string_view reason) {
    folder_.add_copies({{node, destination}}, reason);
  }

  void store_in_scratch(int node, std::string_view reason) {
    const Placement placement = new_placement(node, Slot::Role::Scratch);
    add_copy_step(node, placement, reason);
    placements_[node] = placement;
  }

  void materialize(int index, Split split) {
    const GraphNode& node = graph_[index];
    if (const auto view = is_fusable(split) ? view_of(graph_, placements_, index) : std::nullopt) {
      placements_[index] = *view;
      return;
    }
    const Placement placement = new_placement(index, Slot::Role::Scratch);
    if (is_fusable(split)) {
      add_copy_step(index, placement, explain(split));
    } else if (split == Split::Scatter) {
      add_copy_step(node.inputs[0], placement, explain(split));
      scatter(index, placement, false);
    } else {
      const int64_t axis = node.as<attribute::Concat>().axis, words = node.type == DType::C128 ? 2 : 1;
      Placement part = placement;
      for (int input : node.inputs) {
        part.shape.dims = graph_[input].shape;
        add_copy_step(input, part, explain(split));
        part.offset += part.shape.dims[axis] * part.shape.strides[axis] * words;
      }
    }
    placements_[index] = placement;
    has_stored_ = true;
  }

  void scatter(int node, const Placement& destination, bool in_place) {
    const GraphNode& put = graph_[node];
    folder_.store_reductions(llvm::ArrayRef(put.inputs).drop_front());
    const bool collides = new_nest().may_collide(node);
    int claims = -1;
    if (collides && execution_ == Execution::Gpu && !put.as<attribute::Indexing>().adds) {
      const uint64_t updates = bytes_of(DType::U8, index_shape(graph_, put));  // Refuses what would overflow.
      claims = new_slot(Slot::Role::Scratch, static_cast<int64_t>(std::bit_ceil(2 * updates) * kClaimBytes));
      NestBuilder nest = new_nest();
      nest.add_claims(node, claims);
      add_step(nest, "it finds the last of each repeated index", false, {claims});
    }
    const auto build = [&](NestBuilder& nest) { nest.add_scatter(node, destination, claims); };
    if (in_place) check_first(build);
    NestBuilder nest = new_nest();
    build(nest);
    if (collides && execution_ == Execution::Host) nest.keep_order();
    add_step(nest, in_place ? "" : explain(Split::Scatter), in_place);
  }

  void check_first(llvm::function_ref<void(NestBuilder&)> build) {
    NestBuilder nest = new_nest();
    build(nest);
    if (!nest.can_fail()) return;
    nest.keep_only_checks();
    add_step(nest, "it checks the indices first, so that a bad one leaves the destination as it was");
  }

  [[nodiscard]] bool is_scatter_in_place(int node) const {
    const Output& output = graph_.outputs[0];
    return output.node == node && graph_[node].primitive == Primitive::Put &&
           graph_[node].inputs[0] == output.destination && graph_.outputs.size() == 1;
  }

  /// Its entry in `placements_` will not do: that says where it is read from, which may become scratch.
  [[nodiscard]] Placement destination_of(const Output& output) const {
    return placement_of(graph_[output.destination]);
  }

  /// Puts `node` in scratch if computing it reads what a write changes, other than each point's own element.
  void read_first(int node, const Placement* own) {
    NestBuilder nest = new_nest();
    nest.add_copy(node, own ? *own : Placement{-1, Shape(graph_[node].shape)});
    for (const Output& output : graph_.outputs)
      if (nest.reads_across(destination_of(output), graph_[output.destination].type))
        return store_in_scratch(node, "it reads memory that the write changes");
  }

  /// Whether the output has a reduction, and neither reads its destination nor may meet a bad index.
  [[nodiscard]] bool may_fold_in_place(const Output& output) const {
    const auto nodes = folder_.beneath(output.node);
    const auto is_risky = [&](int node) {
      return placements_.contains(node) ? placements_.at(node).slot == destination_of(output).slot
                                        : graph_[node].primitive == Primitive::Gather;
    };
    return verdict_ < 0 && llvm::none_of(nodes, is_risky) &&
           llvm::any_of(nodes, [&](int node) { return graph_[node].primitive == Primitive::Reduce; });
  }

  void write_outputs() {
    plan_.outputs.resize(graph_.outputs.size());
    if (const Output& output = graph_.outputs[0]; is_scatter_in_place(output.node)) {
      folder_.store_reductions(output.node);
      for (int input : llvm::drop_begin(graph_[output.node].inputs)) read_first(input, nullptr);
      return scatter(output.node, destination_of(output), true);
    }
    if (const Output& output = graph_.outputs[0]; graph_.outputs.size() == 1 && may_fold_in_place(output))
      return folder_.add_copies({{output.node, destination_of(output)}}, "");
    for (const Output& output : graph_.outputs) folder_.store_reductions(output.node);
    for (const Output& output : graph_.outputs) {
      const Placement destination = destination_of(output);
      read_first(output.node, &destination);
    }
    const auto add_outputs = [&](NestBuilder& nest, size_t first) {
      for (const Output& output :
           llvm::ArrayRef(graph_.outputs).drop_front(first).take_front(kOutputsPerKernel))
        nest.add_copy(output.node, destination_of(output));
    };
    for (size_t first = 0; first < graph_.outputs.size(); first += kOutputsPerKernel)
      check_first([&](NestBuilder& nest) { add_outputs(nest, first); });
    for (size_t first = 0; first < graph_.outputs.size(); first += kOutputsPerKernel) {
      NestBuilder nest = new_nest();
      add_outputs(nest, first);
      add_step(nest, "", true);
    }
  }

  /// Turns scratch into a result, if it holds just the elements of `node`, in order.
  std::optional<Placement> claim_scratch(int node) {
    if (!has_stored_) return std::nullopt;
    const auto view = placements_.contains(node) ? placements_.at(node) : view_of(graph_, placements_, node);
    if (!view || !view->shape.is_contiguous()) return std::nullopt;
    Slot& slot = plan_.slots[view->slot];
    if (slot.role != Slot::Role::Scratch || slot.bytes != bytes_of(graph_[node].type, graph_[node].shape))
      return std::nullopt;
    slot.role = Slot::Role::Result;
    return Placement{view->slot, Shape(graph_[node].shape)};
  }

  /// Where an output already lies, if that meets its demand.
  std::optional<Placement> existing_placement(const Output& output) {
    if (const auto claimed = claim_scratch(output.node)) return claimed;
    if (output.demand == Demand::Fresh || count_elements(graph_[output.node].shape) == 0) return std::nullopt;
    const auto view = view_of(graph_, placements_, output.node);
    const bool serves = view && plan_.slots[view->slot].role == Slot::Role::Given &&
                        (output.demand == Demand::Readable || view->shape.is_contiguous());
    return serves ? view : std::nullopt;
  }

  void produce_outputs() {
    for (size_t first = 0; first < graph_.outputs.size(); first += kOutputsPerKernel) {
      std::vector<Copy> copies;
      for (const Output& output :
           llvm::ArrayRef(graph_.outputs).drop_front(first).take_front(kOutputsPerKernel)) {
        const auto existing = existing_placement(output);
        plan_.outputs.push_back(existing ? *existing : new_placement(output.node, Slot::Role::Result));
        if (!existing) copies.push_back({output.node, plan_.outputs.back()});
      }
      folder_.add_copies(std::move(copies), "");
    }
  }

  const Graph& graph_;
  Execution execution_;
  Placements placements_;
  Plan plan_;
  Folder folder_{graph_, execution_, placements_, plan_.slots,
                 [this](NestBuilder& nest, std::string_view reason) { add_step(nest, reason); }};
  bool is_write_;
  bool has_stored_ = false;  ///< Whether any node has a kernel of its own.
  int verdict_ = -1;
};

}  // namespace

Plan make_plan(const Graph& graph, Execution execution) { return Planner(graph, execution).run(); }

}  // namespace tvjit
