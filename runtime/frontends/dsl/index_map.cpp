#include "tvjit/index_map.h"

#include <llvm/ADT/StringExtras.h>

#include "compiler/map/questions.h"
#include "compiler/map/source.h"
#include "compiler/support/fail.h"
#include "runtime/lazy/extract.h"
#include "runtime/ops/indexing.h"
#include "tvjit/elementwise.h"

namespace tvjit {

/// Building in an arena changes it, so every question works on a copy in an arena of its own.
struct IndexMap::State {
  Arena arena;
  CaseMap map;
  /// They compose to `map`, outermost first. An inverse is often found only for these.
  std::vector<CaseMap> factors;
};

namespace {

/// More would cost more to search for an inverse than they could give.
constexpr size_t kMostFactors = 64;

template <class Make>
std::shared_ptr<const IndexMap::State> make_state(const Make& make) {
  auto state = std::make_shared<IndexMap::State>();
  make(*state);
  if (state->factors.empty() || state->factors.size() > kMostFactors) state->factors = {state->map};
  return state;
}

std::vector<CaseMap> copy_into(Arena& arena, llvm::ArrayRef<CaseMap> maps) {
  std::vector<CaseMap> copies;
  for (const CaseMap& map : maps) copies.push_back(copy_into(arena, map));
  return copies;
}

void check_reach(const char* operation, const IndexMap& map, const Dims& source) {
  const auto [span, is_exact] = map.span();
  if (span.first <= span.last && (span.first < 0 || span.last >= count_elements(source)))
    fail<IndexError>("{0}: the map {1} the offsets {2} to {3}, but {4} has {5} elements", operation,
                     is_exact ? "reaches" : "cannot be shown to stay inside, and may reach", span.first,
                     span.last, source, count_elements(source));
}

/// An index as arithmetic on `coordinates`, which the fuser folds back into the same index.
class TensorOfIndex {
 public:
  explicit TensorOfIndex(const Dims& shape) : shape_(shape), axes_(coordinates(shape)) {}

  Tensor operator()(Expr root) {
    for (Expr node : nodes_under(root))
      if (!tensors_.contains(node)) tensors_[node] = make(node);
    return tensors_.at(root).broadcast_to(shape_);
  }

 private:
  Tensor make(Expr node) {
    const auto operand = [&](size_t k) { return tensors_.at(node[k]); };
    if (node->kind == Kind::Axis) return axes_[node->number];
    if (node->kind != Kind::Sum) {
      const Op op = node->kind == Kind::Quotient  ? Op::FloorDivide
                    : node->kind == Kind::Minimum ? Op::Minimum
                                                  : static_cast<Op>(node->number);
      return tvjit::apply(op, std::array<Operand, 2>{operand(0), operand(1)});
    }
    Tensor sum = node->number != 0 || node->operands.empty() ? literal(DType::I64, node->number) : Tensor();
    for (size_t k = 0; k < node->operands.size(); ++k) {
      const Tensor term = node->coefficients[k] == 1 ? operand(k) : operand(k) * node->coefficients[k];
      sum = sum.defined() ? sum + term : term;
    }
    return sum;
  }

  const Dims& shape_;
  std::vector<Tensor> axes_;
  llvm::DenseMap<Expr, Tensor> tensors_;
};

}  // namespace

std::vector<Tensor> coordinates(const Dims& shape) {
  count_elements(shape);
  std::vector<Tensor> axes;
  for (int axis = 0; axis < shape.size(); ++axis) {
    Dims line = Dims::filled(shape.size(), 1);
    line[axis] = shape[axis];
    axes.push_back(arange(shape[axis]).reshape(line));
  }
  return axes;
}

IndexMap IndexMap::of(const Tensor& chain) {
  const Graph graph = extract_graph({&chain, 1}, Views::AsRecorded).graph;
  return IndexMap(make_state([&](State& state) {
    state.map = map_of_chain(state.arena, graph, graph.outputs[0].node);
    if (!state.map.cases.empty()) state.factors = factors_of_chain(state.arena, graph, graph.outputs[0].node);
  }));
}

IndexMap::IndexMap(const Shape& shape, int64_t offset)
    : state_(make_state([&](State& state) {
        state.map = map_of_strides(state.arena, Shape(shape.dims, shape.strides), offset);
      })) {}

IndexMap IndexMap::from_offsets(const Dims& shape, const Tensor& offsets, const Tensor& valid) {
  if (!is_integer(offsets.dtype()))
    fail<TypeError>("from_offsets: the offsets must be integers, not {0}", offsets.dtype());
  if (valid.defined() && valid.dtype() != DType::Bool)
    fail<TypeError>("from_offsets: the validity must be bool, not {0}", valid.dtype());
  std::vector outputs{offsets.broadcast_to(shape)};
  if (valid.defined()) outputs.push_back(valid.broadcast_to(shape));
  const Graph graph = extract_graph(outputs, Views::AsRecorded).graph;
  return IndexMap(make_state([&](State& state) {
    state.map = map_of_values(state.arena, graph, graph.outputs[0].node,
                              valid.defined() ? graph.outputs[1].node : -1);
  }));
}

const Dims& IndexMap::shape() const { return state_->map.shape; }

MapKind IndexMap::kind() const {
  Arena arena;
  return kind_of(copy_into(arena, state_->map));
}

std::optional<StrideMap> IndexMap::stride_map() const {
  Arena arena;
  return stride_map_of(copy_into(arena, state_->map));
}

MapExpressions IndexMap::expressions() const {
  Arena arena;
  return expressions_of(copy_into(arena, state_->map));
}

std::optional<int64_t> IndexMap::at(const Dims& coordinate) const {
  bool is_inside = coordinate.size() == shape().size();
  for (int axis = 0; is_inside && axis < coordinate.size(); ++axis)
    is_inside = coordinate[axis] >= 0 && coordinate[axis] < shape()[axis];
  if (!is_inside) fail<IndexError>("the coordinate {0} is outside the shape {1}", coordinate, shape());
  return MapEvaluator(state_->map)({coordinate.begin(), coordinate.end()});
}

IndexMap IndexMap::then(const IndexMap& inner) const {
  check_reach("then", *this, inner.shape());
  return IndexMap(make_state([&](State& state) {
    state.map = compose(copy_into(state.arena, state_->map), copy_into(state.arena, inner.state_->map));
    state.factors = copy_into(state.arena, state_->factors);
    llvm::append_range(state.factors, copy_into(state.arena, inner.state_->factors));
  }));
}

IndexMap IndexMap::inverse(const std::optional<Dims>& source) const {
  const Dims positions =
      source ? *source : Dims{std::max<int64_t>(std::min(span().value.last, INT64_MAX - 1) + 1, 0)};
  check_reach("inverse", *this, positions);
  return IndexMap(make_state([&](State& state) {
    const auto found =
        find_inverse(state.arena, copy_into(state.arena, state_->factors), count_elements(positions));
    if (!found && overlaps_itself() == Answer::Yes)
      fail("inverse: the map is not one to one, since two coordinates have the same offset");
    if (!found) fail("inverse: no formula for it was found within the budget");
    state.map = compose(map_of_strides(state.arena, Shape(positions)), *found);
    state.map.source = Shape(shape());
  }));
}

Answer IndexMap::equals(const IndexMap& other) const {
  Arena arena;
  const CaseMap own = copy_into(arena, state_->map);
  return same_meaning(own, copy_into(arena, other.state_->map));
}

Answer IndexMap::overlaps_itself() const {
  Arena arena;
  const CaseMap own = copy_into(arena, state_->map);
  return tvjit::overlaps_itself(arena, own, copy_into(arena, state_->factors));
}

Bounded<OffsetSpan> IndexMap::span() const {
  Arena arena;
  return span_of(copy_into(arena, state_->map));
}

Bounded<int> IndexMap::vector_width(int axis, int most) const {
  Arena arena;
  return tvjit::vector_width(copy_into(arena, state_->map),
                             checked_axis("vector_width", axis, shape().size()), most);
}

Tensor IndexMap::apply(const Tensor& source, Scalar fill) const {
  check_reach("apply", *this, source.shape());
  if (const auto strides = stride_map(); strides && strides->shape.dims == shape())
    return source.as_strided(shape(), strides->shape.strides, strides->offset);
  TensorOfIndex tensor_of(shape());
  Tensor result = full(source.dtype(), shape(), fill);
  for (const auto& [condition, offset] : state_->map.cases) {
    // Each guard indexes a new axis of one element, and is out of range just where it fails.
    Selection selection{source.flatten(), 0, {tensor_of(offset)}};
    Tensor valid;
    for (Expr guard : guards_of(condition)) {
      Dims repeated = selection.source.shape();
      repeated.push_back(1);
      selection.source = selection.source.reshape(repeated);
      selection.indices.push_back(minimum(tensor_of(guard), 0));
      valid = valid.defined() ? valid & (selection.indices.back() >= 0) : selection.indices.back() >= 0;
    }
    const Tensor part = record_gather(selection, IndexMode::Skip, fill);
    result = state_->map.cases.size() == 1 || !valid.defined() ? part : where(valid, part, result);
  }
  return result;
}

std::string IndexMap::source(Language language, const SourceOptions& options) const {
  Arena arena;
  return print_map(arena, copy_into(arena, state_->map), language, options);
}

std::string to_string(const IndexMap& map) {
  Arena arena;
  std::vector<std::string> cases;
  for (const auto& [condition, offset] : copy_into(arena, map.state_->map).cases)
    cases.push_back(is_true(condition) ? to_string(offset)
                                       : format("{0} if {1}", to_string(offset), to_string(condition)));
  return format("IndexMap({0}: {1})", map.shape(), cases.empty() ? "nothing" : llvm::join(cases, "; "));
}

}  // namespace tvjit
