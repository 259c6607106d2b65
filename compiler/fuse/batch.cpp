#include "compiler/fuse/batch.h"

#include "compiler/fuse/generalize.h"
#include "compiler/fuse/partition.h"
#include "compiler/fuse/summary.h"
#include "compiler/index/value.h"
#include "compiler/support/fail.h"

namespace tvjit {
namespace {

template <class... Values>
[[noreturn]] void refuse(const char* why, const Values&... values) {
  fail("the leading extent cannot be a run-time argument: {0}", format(why, values...));
}

bool has_batch_term(Expr expr) {
  return expr->kind == Kind::Sum && llvm::any_of(expr->operands, [](Expr atom) {
           return atom->kind == Kind::Axis && atom->number == kBatchAxis;
         });
}

/// The graph whose outputs are the first items of those of `graph`.
Graph first_items(Graph graph, int64_t batch) {
  for (Output& output : graph.outputs) {
    GraphNode item{{Primitive::Subscript, graph[output.node].type, graph[output.node].shape}, {output.node}};
    item.shape[0] /= batch;
    for (int axis = 0; axis < item.shape.size(); ++axis) item.arguments.append(Dims{0, 1});
    output.node = static_cast<int>(graph.nodes.size());
    graph.nodes.push_back(std::move(item));
  }
  return graph;
}

/// Puts the batch axis before the axes of a nest that was made for one item.
class BatchAdder {
 public:
  BatchAdder(Nest& nest, const llvm::DenseMap<int, int64_t>& strides, int64_t typical)
      : nest_(nest),
        strides_(strides),
        count_(nest.arena->parameter({1, INT32_MAX}, typical)),
        item_(nest.arena->axis(0, INT32_MAX)) {}

  void run() {
    for (Box& box : nest_.boxes) {
      box.extents.insert(box.extents.begin(), count_);
      move(box.stores);
      for (Piece& piece : box.pieces) {
        piece.lower.insert(piece.lower.begin(), nest_.arena->index(0));
        piece.upper.insert(piece.upper.begin(), count_);
        piece.condition = moved(piece.condition);
        move(piece.stores);
      }
    }
    for (Buffer& buffer : nest_.buffers)
      buffer.end = buffer.end + (count_ - 1) * strides_.lookup(buffer.slot);
  }

 private:
  [[nodiscard]] Expr start_of_item(int64_t buffer, DType type) const {
    const int64_t bytes = buffer < 0 ? 0 : strides_.lookup(nest_.buffers[buffer].slot);
    if (bytes % size_of(type) != 0)
      refuse("its items are {0} bytes apart, which is no multiple of the {1} that is read from them", bytes,
             type);
    return item_ * (bytes / size_of(type));
  }

  void move(Stores& stores) {
    for (Store& store : stores)
      store = {store.kind, store.buffer, moved(store.offset) + start_of_item(store.buffer, store.value->type),
               moved(store.value), moved(store.condition)};
  }

  Expr moved(Expr root) {
    for (Expr node : nodes_under(root)) {
      if (moved_.contains(node)) continue;
      llvm::SmallVector<Expr, 8> operands;
      for (Expr operand : node->operands) operands.push_back(moved_.at(operand));
      if (node->kind == Kind::Load) operands[0] = operands[0] + start_of_item(node->number, node->type);
      moved_[node] = node->kind == Kind::Axis
                         ? nest_.arena->axis(static_cast<int>(node->number) + 1, node->range)
                         : rebuild(*nest_.arena, node, operands);
    }
    return moved_.at(root);
  }

  Nest& nest_;
  const llvm::DenseMap<int, int64_t>& strides_;
  Expr count_, item_;
  llvm::DenseMap<Expr, Expr> moved_;
};

}  // namespace

Coordinates item_coordinates(Arena& arena, const Dims& shape, int64_t batch) {
  if (batch < 2)
    refuse("it is {0}, which does not show what depends on it; write the program for 2 or more", batch);
  if (shape.empty() || shape[0] % batch != 0 || count_elements(shape) == 0)
    refuse("the result has the shape {0}, which does not start with a multiple of the {1} items", shape,
           batch);
  Coordinates coordinates = axes_over(arena, shape);
  coordinates[0] = arena.axis(kBatchAxis, batch) * (shape[0] / batch) + arena.axis(0, shape[0] / batch);
  return coordinates;
}

llvm::DenseMap<int, int64_t> batch_strides(
    llvm::ArrayRef<Expr> values, llvm::function_ref<std::optional<int64_t>(int buffer)> item_bytes) {
  llvm::DenseMap<int, int64_t> strides;
  for (Expr node : nodes_under(values)) {
    if (llvm::any_of(node->operands.drop_front(node->kind == Kind::Load ? 1 : 0), has_batch_term))
      refuse("items are treated differently, or mixed, in {0}, where i{1} is the item", to_string(node),
             kBatchAxis);
    if (node->kind != Kind::Load) continue;
    int64_t bytes = 0;
    for (Term term : terms_of(node[0]))
      if (has_batch_term(index_of(term.atom))) bytes = term.coefficient * size_of(node->type);
    const auto buffer = static_cast<int>(node->number);
    if (strides.try_emplace(buffer, bytes).first->second != bytes)
      refuse("input {0} is read both item by item and across items", buffer);
    if (bytes != 0 && bytes != item_bytes(buffer))
      refuse("the items of the result do not come from those of input {0}, one from each and in order",
             buffer);
  }
  if (llvm::all_of(strides, [](const auto& entry) { return entry.second == 0; }))
    refuse("the result does not follow the leading axis of any input");
  return strides;
}

BatchedPlan plan_any_batch(const Graph& graph) {
  for (const Split split : partition(graph, graph.outputs))
    if (split != Split::None) refuse("the program needs more than one pass, since {0}", explain(split));
  const Placements placements = input_placements(graph);
  llvm::DenseMap<int, const GraphNode*> inputs;
  for (const auto& [node, placement] : placements) inputs[placement.slot] = &graph[node];
  if (inputs.empty() || inputs[0]->shape.empty()) refuse("the first input has no leading axis");
  const int64_t batch = inputs[0]->shape[0];

  Arena arena;
  Composer composer(graph, placements, arena, false);
  llvm::SmallVector<Expr> values;
  for (const Output& output : graph.outputs) {
    Point point = composer.every_point(graph[output.node].shape, graph[output.node].type);
    point.coordinates = item_coordinates(arena, graph[output.node].shape, batch);
    values.push_back(composer.element(output.node, point));
  }
  llvm::append_range(values, composer.checks());

  BatchedPlan result{make_plan(first_items(graph, batch), Execution::Gpu)};
  result.strides = batch_strides(values, [&](int buffer) -> std::optional<int64_t> {
    const Shape layout = layout_of(*inputs[buffer]);
    if (layout.rank() == 0 || layout.dims[0] % batch != 0 || layout.strides[0] < 0) return std::nullopt;
    return layout.dims[0] / batch * layout.strides[0] * size_of(inputs[buffer]->type);
  });
  if (result.strides.lookup(0) == 0) refuse("the result does not follow the leading axis of the first input");
  if (result.plan.scratch_bytes > 0) refuse("the program needs more than one pass");
  for (const Placement& output : result.plan.outputs)
    result.strides[output.slot] = result.plan.slots[output.slot].bytes;
  for (Step& step : result.plan.steps) {
    step.nest.is_wide = true;
    auto [nest, parameters] = at_first_sight(step.nest);
    BatchAdder(nest, result.strides, batch).run();
    step.nest = std::move(nest);
    result.parameters.push_back(std::move(parameters));
  }
  return result;
}

}  // namespace tvjit
