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

bool is_number(const Operation& node) {
  return node.shape.empty() && (node.primitive == Primitive::Scalar || node.primitive == Primitive::Literal);
}

/// Whether a plain number, as the input `position` of `node`, would take the type that it has in the graph.
bool takes_number(const Graph& graph, const GraphNode& node, size_t position) {
  const bool is_last = position + 1 == node.inputs.size();
  switch (node.primitive) {
    case Primitive::Pad: return position == 1;
    case Primitive::Gather: return is_last && node.as<attribute::Indexing>().mode == IndexMode::Skip;
    case Primitive::Put: return is_last;
    case Primitive::Elementwise: {
      const size_t first = node.as<attribute::Elementwise>().op == Op::Where ? 1 : 0;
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
    switch (node_.primitive) {
      case Primitive::Input: return annotations_.constants.contains(index_) ? constant() : input();
      case Primitive::Scalar:
      case Primitive::Literal: return format("full({0}, {1}, {2})", node_.type, node_.shape, number(index_));
      case Primitive::Arange: return arange();
      case Primitive::Subscript: return subscript();
      case Primitive::Permute: return method("permute", spread(node_.as<attribute::Axes>().axes));
      case Primitive::Flip: {
        const Dims axes = node_.as<attribute::Axes>().axes;
        return method("flip", axes.size() == 1 ? spread(axes) : to_string(axes));
      }
      case Primitive::Broadcast: return method("broadcast_to", spread(node_.shape));
      case Primitive::Diagonal: {
        const auto [offset, axis1, axis2] = node_.as<attribute::Diagonal>();
        return method("diagonal", spread({offset, axis1, axis2}));
      }
      case Primitive::Windows: {
        const auto [axis, step] = node_.as<attribute::Windows>();
        return method("windows", spread({axis, node_.shape.back(), step}));
      }
      case Primitive::Reshape: return method("reshape", spread(node_.shape));
      case Primitive::AsStrided: {
        const auto [offset, strides] = node_.as<attribute::AsStrided>();
        return method("as_strided", format("{0}, {1}, {2}", node_.shape, Dims(strides), offset));
      }
      case Primitive::Copy: return name(0);
      case Primitive::Pad: return pad();
      case Primitive::Roll: return roll();
      case Primitive::Concat:
        return format("concat([{0}], {1})", commas(operands()), node_.as<attribute::Concat>().axis);
      case Primitive::Gather: return gather();
      case Primitive::Put: return put();
      case Primitive::Cast: return method("astype", name_of(node_.type));
      case Primitive::Bitcast: return method("bitcast", name_of(node_.type));
      case Primitive::Elementwise: return elementwise();
      case Primitive::Reduce: return reduce();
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
    if (node.primitive == Primitive::Scalar)
      return element_text(node.type, &annotations_.scalars[node.as<attribute::Scalar>().slot]);
    const int64_t value = node.as<attribute::Literal>().value;
    return element_text(is_integer(node.type) || node.type == DType::Bool ? node.type : DType::I64, &value);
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
    const int64_t offset = node_.as<attribute::Input>().offset;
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
    const auto [start, step] = node_.as<attribute::Arange>();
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
    node_.as<attribute::Subscript>().for_each_item([&](const auto& item) {
      items.push_back(item.from < 0 ? "None"
                      : item.to < 0
                          ? std::to_string(item.start)
                          : slice(item.start, item.step, node_.shape[item.to], source_shape()[item.from]));
    });
    while (!items.empty() && items.back() == ":") items.pop_back();
    return format("{0}[{1}]", name(0), items.empty() ? "..." : commas(items));
  }

  [[nodiscard]] std::string pad() const {
    const auto [mode, before] = node_.as<attribute::Pad>();
    Texts widths;
    for (int axis = 0; axis < node_.shape.size(); ++axis)
      widths.push_back(
          to_string(Dims{before[axis], node_.shape[axis] - source_shape()[axis] - before[axis]}));
    const std::string rest = node_.inputs.size() > 1
                                 ? "value=" + operands()[1]
                                 : format("mode=\"{0}\"", kPadModes[static_cast<int>(mode)]);
    return method("pad", format("[{0}], {1}", commas(widths), rest));
  }

  [[nodiscard]] std::string roll() const {
    Dims shifts, axes;
    for (auto [axis, shift] : llvm::enumerate(node_.as<attribute::Roll>().shifts)) {
      if (shift == 0) continue;
      shifts.push_back(shift);
      axes.push_back(static_cast<int64_t>(axis));
    }
    return axes.empty() ? name(0) : method("roll", format("{0}, {1}", shifts, axes));
  }

  [[nodiscard]] std::string gather() const {
    const auto gather = node_.as<attribute::Indexing>();
    const Texts texts = operands();
    if (gather.count != 1) {
      Texts items(gather.axis, ":");
      items.append(texts.begin() + 1, texts.begin() + 1 + gather.count);
      return format("{0}[{1}]", name(0), commas(items));
    }
    std::string mode;
    switch (gather.mode) {
      case IndexMode::Wrap: mode = R"(, mode="wrap")"; break;
      case IndexMode::Clip: mode = R"(, mode="clip")"; break;
      case IndexMode::Skip: mode = R"(, mode="fill", value=)" + texts.back(); break;
      default: break;
    }
    return method("take", format("{0}, {1}{2}", texts[1], gather.axis, mode));
  }

  [[nodiscard]] std::string put() const {
    const auto put = node_.as<attribute::Indexing>();
    const bool drops = put.mode == IndexMode::Skip;
    const auto call = [&](const std::string& index) {
      return format("{0}({1}, {2}, {3}{4}{5})", put.adds ? "put_add" : "put", index, operands().back(),
                    put.axis, drops ? R"(, mode="drop")" : "", put.unique ? ", unique=True" : "");
    };
    if (put.count == 1) return name(0) + "." + call(name(1));

    // `put` has one index, so the indexed axes are merged, and their positions looked up in a table.
    const Dims indexed = node_.shape.range(put.axis, put.axis + put.count);
    const int64_t size = count_elements(indexed);
    Texts indices;
    for (int k = 0; k < put.count; ++k)
      indices.push_back(
          drops ? format("arange({0}).take({1}, mode=\"fill\", value=-1)", indexed[k], name(1 + k))
                : name(1 + k));
    return format("{0}.{1}.reshape({2})", method("reshape", spread(indexed_shape(node_.shape, put, {size}))),
                  call(format("arange({0}).reshape({1}){2}[{3}]", size, spread(indexed),
                              drops ? ".pad([0, 1], value=-1)" : "", commas(indices))),
                  spread(node_.shape));
  }

  [[nodiscard]] std::string reduce() const {
    const auto [op, axes] = node_.as<attribute::Reduce>();
    const bool would_widen = is_integer(node_.type) && (op == Op::Add || op == Op::Multiply);
    return method(fold_name(op), format("{0}, keepdims=True{1}", Dims(axes),
                                        would_widen ? format(", dtype={0}", node_.type) : ""));
  }

  [[nodiscard]] std::string elementwise() const {
    const OpInfo& op = info_of(node_.as<attribute::Elementwise>().op);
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
    return std::pair(is_input(node) ? graph[node].as<attribute::Input>().buffer : INT64_MAX, node);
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
