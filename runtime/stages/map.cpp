#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "compiler/support/element_text.h"
#include "compiler/support/fail.h"
#include "compiler/support/text.h"
#include "runtime/stages/subject.h"

namespace tvjit::inspect {
namespace {

/// Each node's map is simplified afresh, so showing all of them costs the square of their number.
constexpr size_t kMostNodesInDetail = 500;
constexpr size_t kLongestExpression = 2000;
constexpr size_t kLongestStep = 160;

std::string_view kind_text(const MapSummary& map) { return kMapKinds[static_cast<int>(map.kind)]; }

/// The expression, with the program's names for buffers and values for scalars.
std::string expression_text(const Subject& subject, Expr value) {
  llvm::DenseMap<int64_t, DType> scalar_types;
  for (const Expr scalar : nodes_under(value, Kind::Scalar)) scalar_types[scalar->number] = scalar->type;

  const std::string plain = to_string(value);
  std::string named;
  for (llvm::StringRef rest = plain; !rest.empty();) {
    const llvm::StringRef word = rest.take_front(
        std::max<size_t>(1, rest.find_if_not([](char c) { return llvm::isAlnum(c) || c == '_'; })));
    rest = rest.substr(word.size());
    int64_t number = 0;
    const char letter = word.drop_front().getAsInteger(10, number) ? ' ' : word[0];
    if (letter == 'b')
      named += subject.buffer_name(number);
    else if (letter == 's' && scalar_types.contains(number))
      named += text::element_text(scalar_types[number], &subject.annotations.scalars[number]);
    else
      named += word;
  }
  return abridge(named, kLongestExpression);
}

std::string element_text(const Subject& subject, int node) {
  const MapSummary& map = subject.map_of(node);
  if (!map.value) return "no elements";
  llvm::SmallVector<std::string, 8> axes;
  for (int axis = 0; axis < subject.recorded[node].shape.size(); ++axis) axes.push_back(format("i{0}", axis));
  return format("{0}[{1}] = {2}", subject.listing[node].name, axes.empty() ? "()" : llvm::join(axes, ", "),
                expression_text(subject, map.value));
}

bool has_strides(const MapSummary& map) {
  return (map.kind == MapKind::View || map.kind == MapKind::Strided) && map.value;
}

/// Which axis of a reshape would need two strides.
std::string broken_axis(const Shape& source, const Dims& result) {
  const Shape runs = source.coalesce();
  int64_t run = 1;
  for (int k = runs.rank() - 1; k > 0; --k) {
    run *= runs.dims[k];
    int64_t inner = 1;
    for (int axis = result.size() - 1; axis >= 0 && inner < run; inner *= result[axis--])
      if (run < inner * result[axis])
        return format(
            "its axis {0} joins an axis of stride {1} to one of stride {2}, so no one stride walks it", axis,
            runs.strides[k - 1], runs.strides[k]);
  }
  return "its axes do not line up with the strides beneath";
}

std::string obstacle(const Subject& subject, const GraphNode& node) {
  switch (node.primitive) {
    case Primitive::Scalar:
    case Primitive::Literal:
    case Primitive::Arange: return "its elements are not in memory";
    case Primitive::Reshape: return broken_axis(subject.map_of(node.inputs[0]).shape, node.shape);
    case Primitive::Pad: return "its border does not continue the strides of its interior";
    case Primitive::Roll: return "it wraps round at the end of an axis";
    case Primitive::Concat: return "its parts do not follow one another in memory";
    case Primitive::Gather: return "its indices do not advance in even steps that are known ahead";
    case Primitive::Put: return "it changes some of the elements";
    case Primitive::Bitcast: return "it regroups the bytes of the elements";
    case Primitive::Cast:
    case Primitive::Reduce:
    case Primitive::Elementwise: return "it computes new elements";
    default: return "its steps are uneven in the memory beneath";
  }
}

}  // namespace

std::string map_text(const Subject& subject, int node) {
  const MapSummary& map = subject.map_of(node);
  if (!has_strides(map)) return element_text(subject, node);
  return format("{0} at offset {1}, {2}", subject.buffer_name(map.buffer), map.offset, to_string(map.shape));
}

std::string why_not_a_view(const Subject& subject, int node) {
  const Graph& graph = subject.recorded;
  const auto is_view = [&](int other) { return subject.map_of(other).kind == MapKind::View; };
  if (graph.nodes.size() > kMostNodesInDetail || is_view(node)) return "";
  // An earlier obstacle that a later operation removed is not the reason.
  const auto passes_on = [&](const GraphNode& step) {
    return !step.inputs.empty() && !is_view(step.inputs[0]) &&
           graph[step.inputs[0]].primitive >= Primitive::Subscript;
  };
  while (passes_on(graph[node])) node = graph[node].inputs[0];
  const GraphNode& culprit = graph[node];
  const bool is_made_up =
      !culprit.inputs.empty() && !is_view(culprit.inputs[0]) && culprit.primitive < Primitive::Pad;
  return format("not a view, because of {0}:\n  {1}", subject.statement(node),
                obstacle(subject, is_made_up ? graph[culprit.inputs[0]] : culprit));
}

std::string map_stage(const Subject& subject) {
  const Graph& graph = subject.recorded;
  std::string text;
  if (graph.nodes.size() > kMostNodesInDetail) {
    text += format("The graph has {0} nodes; the map after each is shown for up to {1}.\n",
                   graph.nodes.size(), kMostNodesInDetail);
  } else {
    for (const int node : subject.listing.order())
      text += format("{0}\n    {1,-9}  {2}\n", subject.statement(node), kind_text(subject.map_of(node)),
                     abridge(map_text(subject, node), kLongestStep));
  }

  for (auto [position, output] : llvm::enumerate(graph.outputs)) {
    const MapSummary& map = subject.map_of(output.node);
    text += format("\noutput {0}: {1}, {2}, {3}\n", position, subject.listing[output.node].name,
                   text::type_text(graph[output.node]), kind_text(map));
    if (has_strides(map)) text += indent(map_text(subject, output.node), "    ");
    text += indent(element_text(subject, output.node), "    ") +
            indent(why_not_a_view(subject, output.node), "    ");
  }

  const Plan plan = make_plan(subject.evaluated, Execution::Gpu);
  text += format("\nRow-major outputs take {0} on a GPU.\n", text::counted(plan.steps.size(), "kernel"));
  for (auto [position, step] : llvm::enumerate(plan.steps))
    if (!step.reason.empty()) text += format("    kernel {0} is split off: {1}\n", position + 1, step.reason);
  return text;
}

}  // namespace tvjit::inspect
