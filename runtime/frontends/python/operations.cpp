// Sources, views, pieces and changes of type.
#include <nanobind/stl/string_view.h>

#include "runtime/frontends/python/bind.h"
#include "runtime/frontends/python/numbers.h"

namespace tvjit::python {
namespace {

using namespace nb::literals;
using X = const Tensor&;
using MaybeDims = const std::optional<Dims>&;

PadWidth width_of(nb::handle pair) {
  const Dims ends = to_dims(pair);
  if (ends.size() != 1 && ends.size() != 2)
    throw ValueError("pad: " + to_string(ends) + " is not a pair; give (before, after) for each axis");
  return {ends[0], ends.back()};
}

/// As in NumPy: a pair for each axis, or one pair or number for all.
std::vector<PadWidth> widths_of(nb::handle widths) {
  const auto is_sequence = [](nb::handle object) { return has_attribute(object, "__len__"); };
  if (!is_sequence(widths) || (nb::len(widths) > 0 && !is_sequence(widths[0]))) return {width_of(widths)};
  std::vector<PadWidth> result;
  for (const nb::handle pair : widths) result.push_back(width_of(pair));
  return result;
}

Tensor rearrange(X x, std::string_view pattern, const nb::kwargs& sizes) {
  std::vector<std::pair<std::string, int64_t>> extents;
  for (const auto [name, extent] : sizes) extents.emplace_back(nb::str(name).c_str(), to_integer(extent));
  return x.rearrange(pattern, extents);
}

Tensor roll(X x, const Dims& shift, MaybeDims axis) {
  if (!axis) return x.roll(shift);
  return axis->empty() ? x.astype(x.dtype()) : x.roll(shift, *axis);
}

Tensor concatenate(std::vector<Tensor> parts, std::optional<int> axis) {
  if (!axis)
    for (Tensor& part : parts) part = part.flatten();
  return concat(parts, axis.value_or(0));
}

void bind_sources(nb::module_& module) {
  module.def("_arange", nb::overload_cast<Scalar, Scalar, Scalar, DType>(arange))
      .def("_full", full)
      .def(
          "_constant",
          [](DType dtype, const Dims& shape, const nb::list& numbers) {
            std::vector<Scalar> values;
            for (const nb::handle number : numbers) values.push_back(to_scalar(number));
            return constant(dtype, shape, values);
          },
          nb::sig("def _constant(dtype: tvjit._dtypes.DType, shape: tvjit._types.Ints, "
                  "numbers: list[float], /) -> Tensor"))
      .def("_empty",
           [](DType dtype, const Dims& shape, Device device) {
             return run_on(device, [&] { return Tensor::empty(dtype, shape, device); });
           })
      .def("input", Tensor::input, "dtype"_a, "shape"_a, "device"_a = "cpu",
           "A shape and a type with no data, to `dump` or `prepare` with.");
}

void bind_shapes(TensorClass& tensor) {
  tensor
      .def(
          "reshape", [](X x, const nb::args& shape) { return x.reshape(to_dims(shape)); },
          nb::sig("def reshape(self, *shape: tvjit._types.Ints) -> Tensor"),
          "The same elements under other extents, one of which may be -1.")
      .def(
          "flatten", [](X x) { return x.flatten().astype(x.dtype()); },
          "The elements in row-major order, as a value. `reshape(-1)` gives a view where it can.")
      .def(
          "squeeze", [](X x, MaybeDims axis) { return axis ? x.squeeze(*axis) : x.squeeze(); },
          "axis"_a = nb::none(), "Drops the given axes of extent 1, or all of them.")
      .def(
          "unsqueeze", [](X x, const Dims& axis) { return x.unsqueeze(axis); }, "axis"_a,
          "Adds axes of extent 1, at these places of the result.")
      .def(
          "broadcast_to", [](X x, const nb::args& shape) { return x.broadcast_to(to_dims(shape)); },
          nb::sig("def broadcast_to(self, *shape: tvjit._types.Ints) -> Tensor"),
          "Stretches axes of extent 1, and adds leading ones.")
      .def("rearrange", rearrange,
           nb::sig("def rearrange(self, pattern: str, /, **sizes: typing.SupportsIndex) -> Tensor"),
           "An einops pattern, such as 'b (h p) w -> b h (w p)', with the extents that it cannot infer.");
}

void bind_axis_orders(TensorClass& tensor) {
  tensor
      .def(
          "permute", [](X x, const nb::args& axes) { return x.permute(to_dims(axes)); },
          nb::sig("def permute(self, *axes: tvjit._types.Ints) -> Tensor"), "Reorders all axes.")
      .def(
          "transpose",
          [](X x, const nb::args& axes, const nb::kwargs& named) {
            if (axes.size() == 2 && named.empty()) return x.transpose(to_axis(axes[0]), to_axis(axes[1]));
            if (axes.size() + named.size() != 2 || !named.contains("b") ||
                (axes.empty() && !named.contains("a")))
              throw TypeError("transpose(a, b) swaps two axes; to reorder more, use permute, T or mT");
            return x.transpose(to_axis(axes.empty() ? nb::object(named["a"]) : nb::borrow(axes[0])),
                               to_axis(named["b"]));
          },
          nb::sig("def transpose(self, a: typing.SupportsIndex, b: typing.SupportsIndex) -> Tensor"),
          "Swaps two axes.")
      .def_prop_ro("T", &Tensor::T, nb::rv_policy::move, "All axes in reverse order.")
      .def_prop_ro("mT", &Tensor::mT, nb::rv_policy::move, "The last two axes swapped.")
      .def(
          "moveaxis",
          [](X x, const Dims& source, const Dims& destination) { return x.moveaxis(source, destination); },
          "source"_a, "destination"_a, "Moves axes to new places. The others keep their order.");
}

void bind_walks(TensorClass& tensor) {
  tensor
      .def(
          "flip", [](X x, MaybeDims axis) { return axis ? x.flip(*axis) : x.flip(); }, "axis"_a = nb::none(),
          "Reverses the given axes, or all of them.")
      .def(
          "narrow",
          [](X x, Axis axis, const Operand& start, Integer length) { return x.narrow(axis, start, length); },
          "axis"_a, "start"_a, "length"_a,
          "`length` elements from `start`, which may be a run-time number. They must lie inside the axis.")
      .def(
          "diagonal", [](X x, Integer offset, Axis a, Axis b) { return x.diagonal(offset, a, b); },
          "offset"_a = 0, "axis1"_a = 0, "axis2"_a = 1, "The diagonal of two axes, as the last axis.")
      .def(
          "windows", [](X x, Axis axis, Integer size, Integer step) { return x.windows(axis, size, step); },
          "axis"_a, "size"_a, "step"_a = 1,
          "Sliding windows along `axis`. The position inside a window is a new last axis.")
      .def(
          "tile", [](X x, const nb::args& counts) { return x.tile(to_dims(counts)); },
          nb::sig("def tile(self, *counts: tvjit._types.Ints) -> Tensor"),
          "Repeats the whole tensor along each axis.")
      .def(
          "repeat", [](X x, const Dims& count, std::optional<int> axis) { return x.repeat(count, axis); },
          "count"_a, "axis"_a = nb::none(),
          "Repeats each element along `axis`, or along the flattened tensor. `count` may list one for each.")
      .def(
          "as_strided",
          [](X x, const Dims& shape, const Dims& strides, Integer offset) {
            return x.as_strided(shape, strides, offset);
          },
          "shape"_a, "strides"_a, "offset"_a = 0,
          "Strides and offset count elements of the row-major flattening, and must stay inside it.");
}

void bind_pieces(nb::module_& module, TensorClass& tensor) {
  tensor
      .def(
          "pad",
          [](X x, ArrayLike widths, std::string_view mode, Scalar value) {
            return x.pad(widths_of(widths), to_mode<PadMode>(mode, kPadModes), value);
          },
          "widths"_a, "mode"_a = "constant", "value"_a = 0,
          "Adds (before, after) elements to each axis. The modes are constant, edge, reflect, symmetric and "
          "wrap.")
      .def("roll", roll, "shift"_a, "axis"_a = nb::none(),
           "Shifts along the given axes, or along the flattened tensor. What leaves one end enters the "
           "other.");
  module
      .def("concat", concatenate, "parts"_a, "axis"_a.none() = 0,
           "Joins tensors along an axis that they have.")
      .def(
          "stack", [](const std::vector<Tensor>& parts, Axis axis) { return stack(parts, axis); }, "parts"_a,
          "axis"_a = 0, "Joins tensors of one shape along a new axis.");
}

}  // namespace

void bind_operations(nb::module_& module, TensorClass& tensor) {
  bind_sources(module);
  bind_shapes(tensor);
  bind_axis_orders(tensor);
  bind_walks(tensor);
  bind_pieces(module, tensor);
  tensor
      .def(
          "astype", [](X x, DType dtype) { return like(x, x.astype(dtype)); }, "dtype"_a,
          "Casts the elements. A float saturates when it becomes an integer, and NaN gives 0.")
      .def("bitcast", &Tensor::bitcast, "dtype"_a,
           "The same bytes as another type. A change of width rescales the last axis.");
}

}  // namespace tvjit::python
