#include "compiler/fuse/batch.h"

#include <map>

#include <llvm/ADT/StringExtras.h>

#include "compiler/fuse/partition.h"
#include "compiler/fuse/summary.h"
#include "compiler/index/value.h"
#include "compiler/nest/generalize.h"
#include "compiler/nest/traverse.h"
#include "compiler/support/fail.h"

namespace tvjit {
namespace {

constexpr std::string_view kRefusal = "the leading extent cannot be a run-time argument: ";

template <class... Values>
[[noreturn]] void refuse(const char* why, const Values&... values) {
  fail("{0}{1}", kRefusal, format(why, values...));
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
    Dims pairs;
    for (int axis = 0; axis < item.shape.size(); ++axis) pairs.append(Dims{0, 1});
    item.arguments = pack(attribute::Subscript{pairs});
    output.node = static_cast<int>(graph.nodes.size());
    graph.nodes.push_back(std::move(item));
  }
  return graph;
}

/// Puts the batch axis before the axes of a nest that was made for one item.
class BatchAdder : public NestVisitor {
 public:
  BatchAdder(Nest& nest, const llvm::DenseMap<int, int64_t>& strides, int64_t typical)
      : nest_(nest),
        strides_(strides),
        count_(nest.arena->parameter({1, INT32_MAX}, typical)),
        item_(nest.arena->axis(0, INT32_MAX)) {}

  void box(Box& box) override { box.extents.insert(box.extents.begin(), count_); }
  void store(Store& store) override { store_ = store; }

  void piece(Piece& piece) override {
    piece.lower.insert(piece.lower.begin(), nest_.arena->index(0));
    piece.upper.insert(piece.upper.begin(), count_);
  }

  void expr(Expr& expr, Field field, int /*axis*/) override {
    expr = moved_(expr);
    if (field == Field::Offset) expr = expr + start_of_item(store_.buffer, store_.value->type);
  }

  void extend(Buffer& buffer) const { buffer.end = buffer.end + (count_ - 1) * strides_.lookup(buffer.slot); }

 private:
  [[nodiscard]] Expr start_of_item(int64_t buffer, DType type) const {
    const int64_t bytes = buffer < 0 ? 0 : strides_.lookup(nest_.buffers[buffer].slot);
    if (bytes % size_of(type) != 0)
      refuse("its items are {0} bytes apart, which is no multiple of the {1} that is read from them", bytes,
             type);
    return item_ * (bytes / size_of(type));
  }

  Nest& nest_;
  const llvm::DenseMap<int, int64_t>& strides_;
  Expr count_, item_;
  Store store_;
  Rewrite moved_{[this](Expr node, llvm::MutableArrayRef<Expr> operands) {
    if (node->kind == Kind::Axis) return nest_.arena->axis(static_cast<int>(node->number) + 1, node->range);
    if (node->kind == Kind::Load) operands[0] = operands[0] + start_of_item(node->number, node->type);
    return rebuild(*nest_.arena, node, operands);
  }};
};

using Inputs = std::map<int, const GraphNode*>;

/// Every output's element and every index check, with the items along kBatchAxis.
llvm::SmallVector<Expr> values_by_item(Arena& arena, const Graph& graph, int64_t batch) {
  const Placements placements = input_placements(graph);
  Composer composer(graph, placements, arena, false);
  llvm::SmallVector<Expr> values;
  for (const Output& output : graph.outputs) {
    Point point = composer.every_point(graph[output.node].shape, graph[output.node].type);
    point.coordinates = item_coordinates(arena, graph[output.node].shape, batch);
    values.push_back(composer.element(output.node, point));
  }
  for (const Composer::Check& check : composer.checks()) values.push_back(check.lookup);
  return values;
}

/// The plan whose items are those of the input in the buffer `leader`.
BatchedPlan plan_along(const Graph& graph, const Inputs& inputs, int leader, BufferName name_of) {
  const int64_t batch = inputs.at(leader)->shape[0];
  const auto item_bytes = [&](int buffer) -> std::optional<int64_t> {
    const Shape layout = layout_of(*inputs.at(buffer));
    if (layout.rank() == 0 || layout.dims[0] % batch != 0 || layout.strides[0] < 0) return std::nullopt;
    return layout.dims[0] / batch * layout.strides[0] * size_of(inputs.at(buffer)->type);
  };
  Arena arena;
  const auto strides = batch_strides(values_by_item(arena, graph, batch), item_bytes, name_of);
  if (strides.lookup(leader) == 0) refuse("the result does not follow it");

  BatchedPlan result{
      .plan = make_plan(first_items(graph, batch), Execution::Gpu), .batch = batch, .strides = strides};
  if (result.plan.scratch_bytes > 0) refuse("the program needs more than one pass");
  for (const Placement& output : result.plan.outputs)
    result.strides[output.slot] = result.plan.slots[output.slot].bytes;
  for (Step& step : result.plan.steps) {
    step.nest.is_wide = true;
    // The inputs still span all the items of the graph.
    for (Buffer& buffer : step.nest.buffers)
      buffer.end = buffer.end - (batch - 1) * strides.lookup(buffer.slot);
    auto [nest, parameters] = at_first_sight(step.nest);
    BatchAdder adder(nest, result.strides, batch);
    traverse(nest, adder);
    for (Buffer& buffer : nest.buffers) adder.extend(buffer);
    step.nest = std::move(nest);
    result.parameters.push_back(std::move(parameters));
  }
  return result;
}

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

std::string batched_shape(const Dims& shape, int64_t batch) {
  return to_string(shape).replace(1, std::to_string(shape[0]).size(),
                                  shape[0] == batch ? "batch" : format("{0} * batch", shape[0] / batch));
}

llvm::DenseMap<int, int64_t> batch_strides(llvm::ArrayRef<Expr> values,
                                           llvm::function_ref<std::optional<int64_t>(int buffer)> item_bytes,
                                           BufferName name_of) {
  llvm::DenseMap<int, int64_t> strides;
  for (Expr node : nodes_under(values)) {
    if (llvm::any_of(node->operands.drop_front(node->kind == Kind::Load ? 1 : 0), has_batch_term))
      refuse("items are mixed or treated differently, as by a pad, roll, reshape or arange along that axis");
    if (node->kind != Kind::Load) continue;
    int64_t bytes = 0;
    for (Term term : terms_of(node[0]))
      if (has_batch_term(index_of(term.atom))) bytes = term.coefficient * size_of(node->type);
    const auto buffer = static_cast<int>(node->number);
    if (strides.try_emplace(buffer, bytes).first->second != bytes)
      refuse("{0} is read both item by item and across items", name_of(buffer));
    if (bytes != 0 && bytes != item_bytes(buffer))
      refuse("the items of the result do not come from those of {0}, one from each and in order",
             name_of(buffer));
  }
  if (llvm::all_of(strides, [](const auto& entry) { return entry.second == 0; }))
    refuse("the result does not follow the leading axis of any input");
  return strides;
}

BatchedPlan plan_any_batch(const Graph& graph, BufferName name_of) {
  for (const Split split : partition(graph, graph.outputs))
    if (split != Split::None) refuse("the program needs more than one pass, since {0}", explain(split));
  Inputs inputs;
  for (const auto& [node, placement] : input_placements(graph)) inputs[placement.slot] = &graph[node];
  std::vector<std::string> reasons;
  for (const auto& [buffer, input] : inputs) {
    if (input->shape.empty()) continue;
    try {
      return plan_along(graph, inputs, buffer, name_of);
    } catch (const ValueError& error) {
      llvm::StringRef why = error.what();
      if (!why.consume_front(kRefusal)) throw;
      reasons.push_back(format("for that of {0}, {1}", name_of(buffer), why));
    }
  }
  refuse("{0}", reasons.empty() ? "no input has a leading axis" : llvm::join(reasons, "; "));
}

}  // namespace tvjit
