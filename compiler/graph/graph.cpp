#include "compiler/graph/graph.h"

#include "compiler/support/fail.h"

namespace tvjit {

LinearView linear_view(const Operation& view, const Dims& source) {
  const Dims& arguments = view.arguments;
  const int rank = view.shape.size();
  LinearView result{.origin = Dims::filled(source.size(), 0)};
  auto& [origin, steps] = result;
  switch (view.primitive) {
    case Primitive::Subscript:
      for (int item = 0, to = 0, from = 0; item < arguments.size(); item += 2) {
        const int64_t start = arguments[item], step = arguments[item + 1];
        if (step != 0) steps.push_back({to, from, step});
        if (step != 0 || start < 0) ++to;
        if (start >= 0) origin[from++] = start;
      }
      break;
    case Primitive::Permute:
      for (int to = 0; to < rank; ++to) steps.push_back({to, static_cast<int>(arguments[to]), 1});
      break;
    case Primitive::Flip:
      for (int axis = 0; axis < rank; ++axis) steps.push_back({axis, axis, 1});
      for (int64_t axis : arguments) {
        origin[axis] = source[axis] - 1;
        steps[axis].step = -1;
      }
      break;
    case Primitive::Broadcast:
      for (int from = 0; from < source.size(); ++from)
        if (source[from] != 1) steps.push_back({from + rank - source.size(), from, 1});
      break;
    case Primitive::Diagonal:
      for (int from = 0, to = 0; from < source.size(); ++from)
        steps.push_back({from == arguments[1] || from == arguments[2] ? rank - 1 : to++, from, 1});
      origin[arguments[arguments[0] < 0 ? 1 : 2]] = std::abs(arguments[0]);
      break;
    case Primitive::Windows:
      for (int axis = 0; axis < source.size(); ++axis)
        steps.push_back({axis, axis, axis == arguments[0] ? arguments[1] : 1});
      steps.push_back({rank - 1, static_cast<int>(arguments[0]), 1});
      break;
    case Primitive::AsStrided:
      origin[0] = arguments[0];
      for (int axis = 0; axis < rank; ++axis) steps.push_back({axis, 0, arguments[axis + 1]});
      break;
    default: invariant(false, "only a linear view has steps");
  }
  return result;
}

int64_t bytes_of(DType type, const Dims& shape) {
  const int64_t count = count_elements(shape);
  if (count >= int64_t{1} << 52)
    fail<MemoryError>("a tensor of {0} {1} is too large for any memory", type, shape);
  return count * size_of(type);
}

Shape layout_of(const Operation& input) {
  return {input.shape, input.arguments.range(2, input.arguments.size())};
}

Dims index_shape(const Graph& graph, const GraphNode& node) {
  Dims shape;
  for (int k = 1; k <= node.arguments[1]; ++k)
    shape = broadcast_shapes("index", shape, graph[node.inputs[k]].shape);
  return shape;
}

Dims indexed_shape(const Dims& source, int axis, int count, const Dims& index) {
  Dims shape = source.range(0, axis);
  shape.append(index);
  shape.append(source.range(axis + count, source.size()));
  return shape;
}

Dims broadcast_shapes(std::string_view operation, const Dims& a, const Dims& b) {
  const Dims& shorter = a.size() < b.size() ? a : b;
  Dims shape = a.size() < b.size() ? b : a;
  for (int k = 0; k < shorter.size(); ++k) {
    int64_t& extent = shape[shape.size() - shorter.size() + k];
    if (extent == 1)
      extent = shorter[k];
    else if (shorter[k] != 1 && shorter[k] != extent)
      fail("{0}: the shapes {1} and {2} do not broadcast, since {3} is neither {4} nor 1", operation, a, b,
           shorter[k], extent);
  }
  return shape;
}

}  // namespace tvjit
