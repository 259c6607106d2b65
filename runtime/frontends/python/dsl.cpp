// Index maps and the caller's kernels.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "runtime/frontends/python/bind.h"
#include "tvjit/binding.h"
#include "tvjit/index_map.h"
#include "tvjit/kernel.h"

namespace tvjit::python {
namespace {

using namespace nb::literals;
using Ints = nb::typed<nb::tuple, int, nb::ellipsis>;

/// Runs a search, which may take long and go deep.
template <class Search>
auto search(const Search& body) {
  std::optional<decltype(body())> found;
  const WithoutGil released;
  with_ample_stack([&] { found.emplace(body()); });
  return std::move(*found);
}

Ints ints(const Dims& dims) { return Ints(to_python(dims)); }

std::optional<bool> truth_of(Answer answer) {
  return answer == Answer::Unknown ? std::nullopt : std::optional(answer == Answer::Yes);
}

Language to_language(std::string_view name) {
  const auto* found = std::ranges::find(kLanguages, name);
  if (found == kLanguages.end())
    throw ValueError("'" + std::string(name) + "' is not a language; use c, cuda or python");
  return static_cast<Language>(found - kLanguages.begin());
}

void bind_expressions(nb::handle scope) {
  using Node = MapExpressions::Node;
  using Case = MapExpressions::Case;
  using Box = MapExpressions::Box;
  nb::class_<Node>(scope, "Node",
                   "An operation on 64-bit integers, whose operands are the positions of earlier nodes.")
      .def_prop_ro(
          "kind", [](const Node& node) { return kMapNodeKinds[static_cast<int>(node.kind)]; },
          "One of axis, sum, quotient (rounded down), minimum, and, or and xor.")
      .def_ro("number", &Node::number, "Which axis, the constant of a sum, or a positive divisor.")
      .def_ro("operands", &Node::operands)
      .def_ro("coefficients", &Node::coefficients, "For a sum, one for each operand.");
  nb::class_<Case>(scope, "Case", "The node `offset` holds where none of the nodes `guards` is negative.")
      .def_ro("guards", &Case::guards)
      .def_ro("offset", &Case::offset);
  nb::class_<Box>(scope, "Box", "The points from `lower` up to `upper`. At most one case holds at each.")
      .def_prop_ro("lower", [](const Box& box) { return ints(box.lower); })
      .def_prop_ro("upper", [](const Box& box) { return ints(box.upper); })
      .def_ro("cases", &Box::cases);
}

void bind_making(nb::class_<IndexMap>& map) {
  map.def(
         "__init__",
         [](IndexMap* self, const Dims& shape, const std::optional<Dims>& strides, Integer offset) {
           new (self) IndexMap(strides ? Shape(shape, *strides) : Shape(shape), offset);
         },
         "shape"_a, "strides"_a = nb::none(), "offset"_a = 0, "A stride map, row-major by default.")
      .def_static(
          "of", [](const TensorLike& chain) { return search([&] { return IndexMap::of(chain); }); },
          "chain"_a,
          "The map of views, pads, rolls and concatenations of one tensor, which may be an `input`.")
      .def_static(
          "from_offsets",
          [](const Dims& shape, const TensorLike& offsets, const Tensor* valid) {
            return search([&] { return IndexMap::from_offsets(shape, offsets, valid ? *valid : Tensor()); });
          },
          "shape"_a, "offsets"_a, "valid"_a = nb::none(),
          "The map to `offsets` where `valid` holds. Both are arithmetic on `coordinates(shape)`.")
      .def(
          "then",
          [](const IndexMap& self, const IndexMap& inner) {
            return search([&] { return self.then(inner); });
          },
          "inner"_a, "This map, and then `inner` at the row-major position that the offset names.")
      .def(
          "inverse",
          [](const IndexMap& self, const std::optional<Dims>& source) {
            return search([&] { return self.inverse(source); });
          },
          "source"_a = nb::none(),
          "The map from the row-major positions of the shape `source` to those of this map's. Raises "
          "ValueError if there is none, or if no formula is found.");
}

void bind_questions(nb::class_<IndexMap>& map) {
  map.def_prop_ro("shape", [](const IndexMap& self) { return ints(self.shape()); })
      .def_prop_ro(
          "kind",
          [](const IndexMap& self) {
            return kMapKinds[static_cast<int>(search([&] { return self.kind(); }))];
          },
          "One of view, strided, piecewise and general.")
      .def(
          "stride_map",
          [](const IndexMap& self) -> std::optional<std::tuple<Ints, Ints, int64_t>> {
            const auto found = search([&] { return self.stride_map(); });
            if (!found) return std::nullopt;
            return std::tuple(ints(found->shape.dims), ints(found->shape.strides), found->offset);
          },
          "For the first two kinds, the extents, strides and offset that give the same in row-major order.")
      .def(
          "expressions",
          [](const IndexMap& self) {
            MapExpressions found = search([&] { return self.expressions(); });
            return std::pair(std::move(found.nodes), std::move(found.boxes));
          },
          "The nodes and the boxes of the simplified map.")
      .def(
          "at", [](const IndexMap& self, const nb::args& coordinate) { return self.at(to_dims(coordinate)); },
          nb::sig("def at(self, *coordinate: tvjit._types.Ints) -> int | None"),
          "The offset at a coordinate, or None where the map is invalid.")
      .def(
          "equals",
          [](const IndexMap& self, const IndexMap& other) {
            return truth_of(search([&] { return self.equals(other); }));
          },
          "other"_a, "Whether the two give the same everywhere, or None if that is not decided.")
      .def(
          "overlaps_itself",
          [](const IndexMap& self) { return truth_of(search([&] { return self.overlaps_itself(); })); },
          "Whether two coordinates have one offset, or None if that is not decided.")
      .def(
          "span",
          [](const IndexMap& self) {
            const auto [span, is_exact] = search([&] { return self.span(); });
            return std::tuple(span.first, span.last, is_exact);
          },
          "Bounds on the lowest and highest offset, and whether they are exact.")
      .def(
          "vector_width",
          [](const IndexMap& self, int axis, int most) {
            const auto [width, is_exact] = search([&] { return self.vector_width(axis, most); });
            return std::pair(width, is_exact);
          },
          "axis"_a, "most"_a = 16,
          "The elements of a safe, aligned vector along `axis`, and whether no wider one is safe.");
}

void bind_uses(nb::class_<IndexMap>& map) {
  map.def(
         "apply",
         [](const IndexMap& self, const TensorLike& source, Scalar fill) { return self.apply(source, fill); },
         "source"_a, "fill"_a = 0, "The lazy tensor that reads the flattened `source` through this map.")
      .def(
          "source",
          [](const IndexMap& self, std::string_view language, std::string name, bool any_batch) {
            return search([&] { return self.source(to_language(language), {std::move(name), any_batch}); });
          },
          "language"_a, "name"_a = SourceOptions().name, nb::kw_only(), "any_batch"_a = false,
          "A function from coordinates to an offset and a validity flag, in c, cuda or python.")
      .def("__repr__", [](const IndexMap& self) { return to_string(self); });
}

std::vector<KernelArgument> to_arguments(const nb::args& objects) {
  std::vector<KernelArgument> arguments;
  for (const nb::handle object : objects)
    arguments.push_back(nb::isinstance<KernelArgument>(object) ? nb::cast<KernelArgument>(object)
                                                               : KernelArgument(to_operand(object)));
  return arguments;
}

void launch(const Kernel& kernel, const nb::args& objects, const Dims& grid, const Dims& block,
            int shared_bytes) {
  const std::vector<KernelArgument> arguments = to_arguments(objects);
  Device device = Device::cuda();
  for (const KernelArgument& argument : arguments)
    if (const auto* tensor = std::get_if<Tensor>(&argument.value); tensor && tensor->device().is_cuda())
      device = tensor->device();
  run_on(device, [&] { kernel.launch({Extent3::of(grid), Extent3::of(block), shared_bytes}, arguments); });
}

void bind_kernel(nb::module_& module) {
  const nb::class_<KernelArgument> argument(module, "KernelArgument", "What `readable` and `writable` give.");
  module
      .def(
          "readable", [](const TensorLike& x) { return readable(x); }, "x"_a,
          "Passes `x` to a Kernel evaluated, as a `tvjit::FullTensorWrap<const T, N>`.")
      .def(
          "writable",
          [](ArrayLike x) {
            if (!is_array(x))
              throw TypeError("writable takes an array, since a write into a copy would be lost");
            return writable(to_tensor(x));
          },
          "x"_a, "Passes `x` to a Kernel as a `tvjit::FullTensorWrap<T, N>`.");
  nb::class_<Kernel>(module, "Kernel",
                     "CUDA C++ whose `__device__` function `entry` takes lazy tensors as inlined accessors.")
      .def(nb::init<std::string, std::string, std::string>(), "source"_a, "entry"_a,
           "file_name"_a = "kernel.cu")
      .def(
          "launch", launch, "args"_a, "grid"_a, "block"_a, "shared_bytes"_a = 0,
          nb::sig("def launch(self, *args: tvjit._types.ArrayLike | KernelArgument, grid: tvjit._types.Ints, "
                  "block: tvjit._types.Ints, shared_bytes: int = 0) -> None"),
          "Runs on the current stream, compiling first for arguments of a new structure.")
      .def(
          "source",
          [](const Kernel& self, const nb::args& objects) {
            const std::vector<KernelArgument> arguments = to_arguments(objects);
            return search([&] { return self.source(arguments); });
          },
          nb::sig("def source(self, *args: tvjit._types.ArrayLike | KernelArgument) -> str"),
          "All the CUDA C++ that a first launch with such arguments compiles. It needs no GPU.");
}

}  // namespace

void bind_dsl(nb::module_& module) {
  nb::class_<IndexMap> map(
      module, "IndexMap",
      "A function from the coordinates of a shape to an offset in elements, or to nothing.");
  bind_expressions(map);
  bind_making(map);
  bind_questions(map);
  bind_uses(map);
  module.def(
      "coordinates",
      [](const Dims& shape) {
        return nb::typed<nb::tuple, Tensor, nb::ellipsis>(to_python(coordinates(shape)));
      },
      "shape"_a, "For each axis, an `i64` tensor that counts along it and broadcasts against the others.");
  bind_kernel(module);
}

}  // namespace tvjit::python
