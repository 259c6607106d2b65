#include "compiler/graph/graph.h"

#include "compiler/support/fail.h"

namespace tvjit {

LinearView linear_view(const Operation& view, const Dims& source) {
  const int rank = view.shape.size();
  LinearView result{.origin = Dims::filled(source.size(), 0)};
  auto& [origin, steps] = result;
  switch (view.primitive) {
    case Primitive::Subscript:
      view.as<attribute::Subscript>().for_each_item([&](const auto& item) {
        if (item.step != 0) result.steps.push_back({item.to, item.from, item.step});
        if (item.from >= 0) result.origin[item.from] = item.start;
      });
      break;
    case Primitive::Permute:
      for (int64_t from : view.as<attribute::Axes>().axes)
        steps.push_back({static_cast<int>(steps.size()), static_cast<int>(from), 1});
      break;
    case Primitive::Flip:
      for (int axis = 0; axis < rank; ++axis) steps.push_back({axis, axis, 1});
      for (int64_t axis : view.as<attribute::Axes>().axes) {
        origin[axis] = source[axis] - 1;
        steps[axis].step = -1;
      }
      break;
    case Primitive::Broadcast:
      for (int from = 0; from < source.size(); ++from)
        if (source[from] != 1) steps.push_back({from + rank - source.size(), from, 1});
      break;
    case Primitive::Diagonal: {
      const auto [offset, axis1, axis2] = view.as<attribute::Diagonal>();
      for (int from = 0, to = 0; from < source.size(); ++from)
        steps.push_back({from == axis1 || from == axis2 ? rank - 1 : to++, from, 1});
      origin[offset < 0 ? axis1 : axis2] = std::abs(offset);
      break;
    }
    case Primitive::Windows: {
      const auto [along, step] = view.as<attribute::Windows>();
      for (int axis = 0; axis < source.size(); ++axis)
        steps.push_back({axis, axis, axis == along ? step : 1});
      steps.push_back({rank - 1, along, 1});
      break;
    }
    case Primitive::AsStrided: {
      const auto [offset, strides] = view.as<attribute::AsStrided>();
      origin[0] = offset;
      for (int axis = 0; axis < rank; ++axis) steps.push_back({axis, 0, strides[axis]});
      break;
    }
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

Shape layout_of(const Operation& input) { return {input.shape, input.as<attribute::Input>().strides}; }

Dims index_shape(const Graph& graph, const GraphNode& node) {
  Dims shape;
  for (int k = 1; k <= node.as<attribute::Indexing>().count; ++k)
    shape = broadcast_shapes("index", shape, graph[node.inputs[k]].shape);
  return shape;
}

Dims indexed_shape(const Dims& source, const attribute::Indexing& indexing, const Dims& index) {
  Dims shape = source.range(0, indexing.axis);
  shape.append(index);
  shape.append(source.range(indexing.axis + indexing.count, source.size()));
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
