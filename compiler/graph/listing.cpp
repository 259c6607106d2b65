#include "compiler/graph/listing.h"

#include <algorithm>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringMap.h>

#include "compiler/index/range.h"
#include "compiler/support/element_text.h"
#include "compiler/support/text.h"

namespace tvjit::text {
namespace {

using Texts = llvm::SmallVector<std::string, 8>;

std::string commas(const Texts& items) { return llvm::join(items, ", "); }

/// As "2, 3", or "[]" for none, which a function of `*shape` takes too.
std::string spread(const Dims& dims) {
  const std::string list = to_string(dims);
  return dims.empty() ? list : list.substr(1, list.size() - 2);
}

Dims arguments_from(const Operation& operation, int first) {
  return operation.arguments.range(first, operation.arguments.size());
}

bool is_number(const Operation& node) {
  return node.shape.empty() && (node.primitive == Primitive::Scalar || node.primitive == Primitive::Literal);
}

/// Whether a plain number, as the input `position` of `node`, would take the type that it has in the graph.
bool takes_number(const Graph& graph, const GraphNode& node, size_t position) {
  const bool is_last = position + 1 == node.inputs.size();
  switch (node.primitive) {
    case Primitive::Pad: return position == 1;
    case Primitive::Gather: return is_last && static_cast<IndexMode>(node.arguments[2]) == IndexMode::Skip;
    case Primitive::Put: return is_last;
    case Primitive::Elementwise: {
      const size_t first = static_cast<Op>(node.arguments[0]) == Op::Where ? 1 : 0;
      if (position < first || node.inputs.size() - first != 2) return false;
      return is_last || !is_number(graph[node.inputs.back()]);
    }
    default: return false;
  }
}

/// Which nodes need a statement of their own.
std::vector<bool> nodes_to_name(const Graph& graph) {
  std::vector<bool> named;
  for (const GraphNode& node : graph.nodes) {
    named.push_back(!is_number(node));
    for (auto [position, input] : llvm::enumerate(node.inputs))
      if (!takes_number(graph, node, position)) named[input] = true;
  }
  for (const Output& output : graph.outputs) named[output.node] = true;
  return named;
}

/// Hands out identifiers that differ from each other and from those that a listing calls.
class Namer {
 public:
  Namer() {
    for (const char* name : {"input", "output", "full", "arange", "constant", "concat", "inf", "nan"})
      uses_[name] = 1;
    for (const DTypeInfo& type : kDTypes) uses_[type.name] = 1;
    for (const OpInfo& op : kOps) uses_[op.name] = 1;
  }

  std::string operator()(std::string wish) {
    if (name_length(wish) != wish.size()) {
      std::ranges::replace_if(wish, [](char c) { return !llvm::isAlnum(c); }, '_');
      if (llvm::isDigit(wish[0])) wish.insert(0, "_");
    }
    std::string name = wish;
    while (uses_.contains(name) || is_keyword(name)) name = format("{0}_{1}", wish, ++uses_[wish]);
    uses_[name] = 1;
    return name;
  }

 private:
  llvm::StringMap<int> uses_;
};

/// Spells one node, given the statements of those before it.
class Speller {
 public:
  Speller(const Graph& graph, const Annotations& annotations, llvm::ArrayRef<Statement> statements, int index)
      : graph_(graph),
        annotations_(annotations),
        statements_(statements),
        index_(index),
        node_(graph[index]) {}

  [[nodiscard]] std::string expression() const {
    const Dims& given = node_.arguments;
    switch (node_.primitive) {
      case Primitive::Input: return annotations_.constants.contains(index_) ? constant() : input();
      case Primitive::Scalar:
      case Primitive::Literal: return format("full({0}, {1}, {2})", node_.type, node_.shape, number(index_));
      case Primitive::Arange: return arange();
      case Primitive::Subscript: return subscript();
      case Primitive::Permute: return method("permute", spread(given));
      case Primitive::Flip: return method("flip", given.size() == 1 ? spread(given) : to_string(given));
      case Primitive::Broadcast: return method("broadcast_to", spread(node_.shape));
      case Primitive::Diagonal: return method("diagonal", spread(given));
      case Primitive::Windows: return method("windows", spread({given[0], node_.shape.back(), given[1]}));
      case Primitive::Reshape: return method("reshape", spread(node_.shape));
      case Primitive::AsStrided:
        return method("as_strided", format("{0}, {1}, {2}", node_.shape, arguments_from(node_, 1), given[0]));
      case Primitive::Copy: return name(0);
      case Primitive::Pad: return pad();
      case Primitive::Roll: return roll();
      case Primitive::Concat: return format("concat([{0}], {1})", commas(operands()), given[0]);
      case Primitive::Gather: return gather();
      case Primitive::Put: return put();
      case Primitive::Cast: return method("astype", name_of(node_.type));
      case Primitive::Bitcast: return method("bitcast", name_of(node_.type));
      case Primitive::Elementwise: return elementwise();
    }
    llvm_unreachable("every primitive has a spelling");
  }

 private:
  [[nodiscard]] const Dims& source_shape() const { return graph_[node_.inputs[0]].shape; }
  [[nodiscard]] const std::string& name(size_t position) const {
    return statements_[node_.inputs[position]].name;
  }

  [[nodiscard]] std::string method(std::string_view called, std::string_view arguments) const {
    return format("{0}.{1}({2})", name(0), called, arguments);
  }

  [[nodiscard]] std::string number(int index) const {
    const GraphNode& node = graph_[index];
    const int64_t argument = node.arguments[0];
    if (node.primitive == Primitive::Scalar) return element_text(node.type, &annotations_.scalars[argument]);
    return element_text(is_integer(node.type) || node.type == DType::Bool ? node.type : DType::I64,
                        &argument);
  }

  [[nodiscard]] Texts operands() const {
    Texts texts;
    for (auto [position, input] : llvm::enumerate(node_.inputs))
      texts.push_back(is_number(graph_[input]) && takes_number(graph_, node_, position) ? number(input)
                                                                                        : name(position));
    return texts;
  }

  [[nodiscard]] std::string input() const {
    const Shape layout = layout_of(node_);
    const int64_t offset = node_.arguments[1];
    if (annotations_.keeps_layouts && layout.num_elements() > 0 && (offset != 0 || !layout.is_contiguous()))
      return format("input({0}, [{1}]).as_strided({2}, {3}, {4})", node_.type,
                    offset + layout.span().last + 1, layout.dims, layout.strides, offset);
    const std::string values = annotations_.values.lookup(index_);
    return format("input({0}, {1}{2}{3})", node_.type, node_.shape,
                  values.empty() ? "" : ", values=", values);
  }

  [[nodiscard]] std::string constant() const {
    const std::string& bytes = annotations_.constants.at(index_);
    Texts elements;
    for (size_t at = 0; at < bytes.size(); at += size_of(node_.type))
      elements.push_back(element_text(node_.type, &bytes[at]));
    if (node_.shape.empty()) return format("constant({0}, {1})", node_.type, elements[0]);
    const std::string flat = format("constant({0}, [{1}])", node_.type, commas(elements));
    return node_.shape.size() == 1 ? flat : format("{0}.reshape({1})", flat, spread(node_.shape));
  }

  /// The nearest bound that gives `count` steps, which cannot overflow.
  static int64_t stop_of(int64_t start, int64_t step, int64_t count) {
    return count == 0 ? start : static_cast<int64_t>(start + Wide{step} * (count - 1) + (step > 0 ? 1 : -1));
  }

  [[nodiscard]] std::string arange() const {
    const int64_t start = node_.arguments[0], step = node_.arguments[1];
    const int64_t stop = stop_of(start, step, node_.shape[0]);
    const Dims bounds = step != 1 ? Dims{start, stop, step} : start != 0 ? Dims{start, stop} : Dims{stop};
    return format("arange({0}{1})", spread(bounds),
                  node_.type == DType::I64 ? "" : format(", dtype={0}", node_.type));
  }

  static std::string slice(int64_t start, int64_t step, int64_t count, int64_t extent) {
    if (count == 0) return extent == 0 ? ":" : ":0";
    const int64_t stop = stop_of(start, step, count);
    const Wide next = start + Wide{step} * count;
    return format("{0}:{1}{2}", start == (step > 0 ? 0 : extent - 1) ? "" : std::to_string(start),
                  next < 0 || next >= extent ? "" : std::to_string(stop),
                  step == 1 ? "" : format(":{0}", step));
  }

  [[nodiscard]] std::string subscript() const {
    Texts items;
    int from = 0, to = 0;
    for (int at = 0; at < node_.arguments.size(); at += 2) {
      const int64_t start = node_.arguments[at], step = node_.arguments[at + 1];
      const bool is_new = step == 0 && start == -1;
      items.push_back(is_new      ? "None"
                      : step == 0 ? std::to_string(start)
                                  : slice(start, step, node_.shape[to], source_shape()[from]));
      from += is_new ? 0 : 1;
      to += is_new || step != 0 ? 1 : 0;
    }
    while (!items.empty() && items.back() == ":") items.pop_back();
    return format("{0}[{1}]", name(0), items.empty() ? "..." : commas(items));
  }

  [[nodiscard]] std::string pad() const {
    Texts widths;
    for (int axis = 0; axis < node_.shape.size(); ++axis) {
      const int64_t before = node_.arguments[1 + axis];
      widths.push_back(to_string(Dims{before, node_.shape[axis] - source_shape()[axis] - before}));
    }
    const std::string rest = node_.inputs.size() > 1 ? "value=" + operands()[1]
                                                     : format("mode=\"{0}\"", kPadModes[node_.arguments[0]]);
    return method("pad", format("[{0}], {1}", commas(widths), rest));
  }

  [[nodiscard]] std::string roll() const {
    Dims shifts, axes;
    for (auto [axis, shift] : llvm::enumerate(node_.arguments)) {
      if (shift == 0) continue;
      shifts.push_back(shift);
      axes.push_back(static_cast<int64_t>(axis));
    }
    return axes.empty() ? name(0) : method("roll", format("{0}, {1}", shifts, axes));
  }

  [[nodiscard]] std::string gather() const {
    const int64_t axis = node_.arguments[0], count = node_.arguments[1];
    const Texts texts = operands();
    if (count != 1) {
      Texts items(axis, ":");
      items.append(texts.begin() + 1, texts.begin() + 1 + count);
      return format("{0}[{1}]", name(0), commas(items));
    }
    std::string mode;
    switch (static_cast<IndexMode>(node_.arguments[2])) {
      case IndexMode::Wrap: mode = R"(, mode="wrap")"; break;
      case IndexMode::Clip: mode = R"(, mode="clip")"; break;
      case IndexMode::Skip: mode = R"(, mode="fill", value=)" + texts.back(); break;
      default: break;
    }
    return method("take", format("{0}, {1}{2}", texts[1], axis, mode));
  }

  [[nodiscard]] std::string put() const {
    const int axis = static_cast<int>(node_.arguments[0]), count = static_cast<int>(node_.arguments[1]);
    const bool drops = static_cast<IndexMode>(node_.arguments[2]) == IndexMode::Skip;
    const auto call = [&](const std::string& index) {
      return format("{0}({1}, {2}, {3}{4}{5})", node_.arguments[3] != 0 ? "put_add" : "put", index,
                    operands().back(), axis, drops ? R"(, mode="drop")" : "",
                    node_.arguments[4] != 0 ? ", unique=True" : "");
    };
    if (count == 1) return name(0) + "." + call(name(1));

    // `put` has one index, so the indexed axes are merged, and their positions looked up in a table.
    const Dims indexed = node_.shape.range(axis, axis + count);
    const int64_t size = count_elements(indexed);
    Texts indices;
    for (int k = 0; k < count; ++k)
      indices.push_back(
          drops ? format("arange({0}).take({1}, mode=\"fill\", value=-1)", indexed[k], name(1 + k))
                : name(1 + k));
    return format("{0}.{1}.reshape({2})",
                  method("reshape", spread(indexed_shape(node_.shape, axis, count, {size}))),
                  call(format("arange({0}).reshape({1}){2}[{3}]", size, spread(indexed),
                              drops ? ".pad([0, 1], value=-1)" : "", commas(indices))),
                  spread(node_.shape));
  }

  [[nodiscard]] std::string elementwise() const {
    const OpInfo& op = info_of(static_cast<Op>(node_.arguments[0]));
    const Texts texts = operands();
    if (op.symbol.empty() || (op.op == Op::Pow && texts[0].starts_with('-')))
      return format("{0}({1})", op.name, commas(texts));
    return op.arity == 1 ? format("{0}{1}", op.symbol, texts[0])
                         : format("{0} {1} {2}", texts[0], op.symbol, texts[1]);
  }

  const Graph& graph_;
  const Annotations& annotations_;
  llvm::ArrayRef<Statement> statements_;
  int index_;
  const GraphNode& node_;
};

}  // namespace

Listing::Listing(const Graph& graph, const Annotations& annotations)
    : graph_(graph), statements_(graph.nodes.size()) {
  const auto is_input = [&](int node) {
    return graph[node].primitive == Primitive::Input && !annotations.constants.contains(node);
  };
  for (auto [node, is_named] : llvm::enumerate(nodes_to_name(graph)))
    if (is_named) order_.push_back(static_cast<int>(node));
  std::ranges::sort(order_, {}, [&](int node) {
    return std::pair(is_input(node) ? graph[node].arguments[0] : INT64_MAX, node);
  });

  Namer namer;
  for (const int node : order_)
    if (std::string wish = annotations.names.lookup(node); !wish.empty())
      statements_[node].name = namer(std::move(wish));
  int inputs = 0, others = 0;
  for (const int node : order_) {
    Statement& statement = statements_[node];
    if (statement.name.empty())
      statement.name = namer(is_input(node) ? format("x{0}", inputs++) : format("v{0}", others++));
    statement.expression = Speller(graph, annotations, statements_, node).expression();
  }
}

std::string Listing::program() const {
  std::vector<std::pair<std::string, std::string>> rows;
  rows.reserve(order_.size());
  for (const int node : order_)
    rows.emplace_back(statements_[node].name + " = " + statements_[node].expression,
                      graph_[node].primitive == Primitive::Input ? "" : "# " + type_text(graph_[node]));
  Texts outputs;
  for (const Output& output : graph_.outputs) {
    outputs.push_back(statements_[output.node].name);
    if (output.demand == Demand::Write)
      rows.emplace_back(
          format("# {0} is written into {1}", outputs.back(), statements_[output.destination].name), "");
  }
  return format("{0}output({1})\n", two_columns(rows), commas(outputs));
}

std::string type_text(const Operation& operation) {
  return format("{0} {1}", operation.type, operation.shape);
}

std::string two_columns(llvm::ArrayRef<std::pair<std::string, std::string>> rows) {
  constexpr size_t kWidest = 60;
  size_t width = 0;
  for (const auto& [left, right] : rows)
    if (!right.empty() && left.size() <= kWidest) width = std::max(width, left.size());
  std::string lines;
  for (const auto& [left, right] : rows) {
    lines += left;
    if (!right.empty()) lines.append(2 + width - std::min(width, left.size()), ' ').append(right);
    lines += '\n';
  }
  return lines;
}

}  // namespace tvjit::text
