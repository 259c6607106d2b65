// Every operation that can be called by name: its spellings, its function and its documentation.
#include "compiler/support/fail.h"
#include "runtime/ops/row.h"
#include "tvjit/elementwise.h"
#include "tvjit/reductions.h"

namespace tvjit::registry {
namespace {

using X = const Tensor&;
using Axis = std::optional<int>;
using Axes = const std::optional<Dims>&;

std::vector<Row> shapes() {
  return {
      {"x.reshape(*shape)", &Tensor::reshape,
       "The same elements under other extents, one of which may be -1."},
      {"x.flatten()", &Tensor::flatten,
       "The elements in row-major order. In Python it is a value, where `reshape(-1)` gives a view if it "
       "can.",
       "to join some of the axes, use reshape"},
      {"x.squeeze(axis=None) | squeeze", [](X x, Axes axes) { return axes ? x.squeeze(*axes) : x.squeeze(); },
       "Drops the given axes of extent 1, or all of them."},
      {"x.unsqueeze(axis) | expand_dims(x, axis=0)", [](X x, const Dims& axes) { return x.unsqueeze(axes); },
       "Adds axes of extent 1, at these places of the result."},
      {"x.broadcast_to(*shape) | broadcast_to(x, shape)", &Tensor::broadcast_to,
       "Stretches axes of extent 1, and adds leading ones."},
      {"broadcast_arrays(*arrays)", broadcast_arrays, "Each of `arrays`, broadcast to their common shape."},
  };
}

std::vector<Row> orders() {
  return {
      {"x.permute(*axes) | permute_dims(x, axes)", &Tensor::permute, "Reorders all axes."},
      {"x.transpose(a, b)", &Tensor::transpose, "Swaps two axes.",
       "it swaps two axes, so to reorder more, use permute, T or mT"},
      {"x.T", &Tensor::T, "All axes in reverse order."},
      {"x.mT | matrix_transpose(x)", &Tensor::mT, "The last two axes swapped."},
      {"x.moveaxis(source, destination) | moveaxis",
       [](X x, const Dims& source, const Dims& destination) { return x.moveaxis(source, destination); },
       "Moves axes to new places. The others keep their order."},
      {"x.flip(axis=None) | flip", [](X x, Axes axes) { return axes ? x.flip(*axes) : x.flip(); },
       "Reverses the given axes, or all of them.", "for several axes, give a list"},
      {"x.rearrange(pattern, **sizes)", &Tensor::rearrange,
       "An einops pattern, such as `'b (h p) w -> b h (w p)'`, with the extents that it cannot infer."},
  };
}

std::vector<Row> other_views() {
  return {
      {"x.narrow(axis, start, length)", &Tensor::narrow,
       "`length` elements from `start`, which may be a tensor of rank 0. They must lie inside the axis."},
      {"x.split(indices_or_sections, axis=0) | split",
       [](X x, const Counts& cuts, int axis) {
         return std::visit([&](const auto& at) { return x.split(at, axis); }, cuts);
       },
       "Views of a number of equal parts of `axis`, or of the parts between a list of positions.",
       "it is NumPy's, where PyTorch's takes the lengths of the parts"},
      {"x.diagonal(offset=0, axis1=0, axis2=1)", &Tensor::diagonal,
       "The diagonal of two axes, as the last axis."},
      {"x.windows(axis, size, step=1)", &Tensor::windows,
       "Sliding windows along `axis`. The position inside a window is a new last axis."},
      {"x.as_strided(shape, strides, offset=0)", &Tensor::as_strided,
       "Strides and offset count elements of the row-major flattening, and must stay inside it."},
  };
}

Tensor repeat(X x, const Counts& counts, Axis axis) {
  return std::visit([&](const auto& given) { return x.repeat(given, axis); }, counts);
}

Tensor pad(X x, const std::vector<Dims>& pairs, PadMode mode, Scalar value) {
  std::vector<PadWidth> widths;
  for (const Dims& pair : pairs) {
    if (pair.size() != 1 && pair.size() != 2)
      fail("pad: {0} is not a pair; give (before, after) for each axis, from the first", pair);
    widths.push_back({pair[0], pair.back()});
  }
  return x.pad(widths, mode, value);
}

Tensor roll(X x, const Dims& shifts, Axes axes) {
  if (!axes) return x.roll(shifts);
  return axes->empty() ? x.astype(x.dtype()) : x.roll(shifts, *axes);
}

Tensor concatenate(std::vector<Tensor> parts, Axis axis) {
  if (!axis)
    for (Tensor& part : parts) part = part.flatten();
  return concat(parts, axis.value_or(0));
}

std::vector<Row> joins() {
  return {
      {"x.tile(*counts) | tile(x, counts)", &Tensor::tile, "Repeats the whole tensor along each axis."},
      {"x.repeat(count, axis=None) | repeat", repeat,
       "Repeats each element along `axis`, or along the flattened tensor. `count` may list one for each.",
       "it is NumPy's, and PyTorch's repeat is tile"},
      {R"(x.pad(widths, mode="constant", value=0))", pad,
       "Adds `(before, after)` elements to each axis. One pair or number serves for all. The modes are "
       "constant, edge, reflect, symmetric and wrap."},
      {"x.roll(shift, axis=None) | roll", roll,
       "Shifts along the given axes, or along the flattened tensor. What leaves one end enters the other."},
      {"concat(parts, axis=0)", concatenate,
       "Joins tensors along an axis that they have, or with None their flattenings."},
      {"stack(parts, axis=0)", stack, "Joins tensors of one shape along a new axis."},
  };
}

Tensor take_along_axis(X x, const Index& index, Axis axis) {
  if (!axis && index.rank() == 1 && is_integer(index.dtype())) return x.take(index);
  return (axis ? x : x.flatten()).take_along_axis(index, axis.value_or(0));
}

std::vector<Row> selections() {
  return {
      {"x.unstack(axis=0) | unstack", &Tensor::unstack,
       "A view for each position along `axis`, without that axis."},
      {R"(x.take(index, axis=None, mode="raise", value=0) | take)",
       [](X x, const Index& index, Axis axis, TakeMode mode, Scalar fill) {
         return x.take(index, axis, mode, fill);
       },
       "The slices `index` along `axis`, or elements of the flattened tensor. The modes are raise, wrap, "
       "clip, "
       "and fill, which gives `value` for an index outside [0, n)."},
      {"x.take_along_axis(index, axis=-1) | take_along_axis", take_along_axis,
       "One element for each of `index`, which gives its place along `axis`."},
  };
}

template <auto Put>
Row scatter(const char* name, const char* doc) {
  return {format(R"(x.{0}(index, values, axis=0, mode="raise", unique=False))", name),
          [](X x, const Index& index, const Values& values, int axis, PutMode mode, bool unique) {
            return (x.*Put)(index, values, {axis, mode, unique});
          },
          doc};
}

std::vector<Row> scatters() {
  return {
      scatter<&Tensor::put>(
          "put",
          "A copy whose slices `index` along `axis` are `values`. The last duplicate wins, unless "
          "`unique` promises that there is none. The mode drop skips an index outside [0, n)."),
      scatter<&Tensor::put_add>("put_add",
                                "A copy with `values` added to the slices `index`. All duplicates count."),
      scatter<&Tensor::put_in_place>(
          "put_in_place",
          "Writes `values` into the slices `index` along `axis`. The last duplicate wins, "
          "unless `unique` promises that there is none. The mode drop skips an index "
          "outside [0, n)."),
      scatter<&Tensor::put_add_in_place>("put_add_in_place",
                                         "As `put_in_place`, but adds `values`. All duplicates count."),
  };
}

std::vector<Row> types() {
  return {
      {"x.astype(dtype)", &Tensor::astype,
       "Casts the elements. A float saturates when it becomes an integer, and NaN gives 0."},
      {"x.bitcast(dtype)", &Tensor::bitcast,
       "The same bytes as another type. A change of width rescales the last axis."},
  };
}

Row elementwise(const OpInfo& info) {
  constexpr std::string_view kByArity[] = {"x", "x, y", "condition, x, y"};
  Row row{format("{0}({1})", info.name, kByArity[info.arity - 1]),
          {},
          format("Elementwise, as `numpy.{0}`.", info.name)};
  if (info.op == Op::Rsqrt) row.doc = "`1 / sqrt(x)`, elementwise.";
  if (info.op == Op::Sigmoid) row.doc = "`1 / (1 + exp(-x))`, elementwise and without overflow.";
  if (info.op == Op::Erf) row.doc = "The error function, elementwise.";
  if (!info.symbol.empty()) row.doc += format(" Its operator is `{0}`.", info.symbol);
  row.definition.op = info.op;
  row.definition.parameters.assign(info.arity, Typed<Operand>::parameter());
  row.definition.run = [op = info.op](std::span<Argument> arguments) -> Results {
    llvm::SmallVector<Operand, 3> operands;
    for (Argument& argument : arguments) operands.push_back(Typed<Operand>::from(argument));
    return tvjit::apply(op, operands);
  };
  return row;
}

std::vector<Row> arithmetic() {
  std::vector<Row> rows;
  llvm::transform(kOps, std::back_inserter(rows), elementwise);
  rows.push_back(
      {"clip(x, low, high)", clip, "`minimum(maximum(x, low), high)`. A bound that is None does not bind."});
  return rows;
}

std::vector<Row> folds() {
  constexpr std::string_view kNoSecondOperand =
      "for the elementwise one of two tensors, use minimum or maximum";
  return {
      {"x.sum(axis=None, keepdims=False, dtype=None) | sum", &Tensor::sum,
       "Adds the elements along the given axes, or all of them, after a cast to `dtype`. Without one, "
       "booleans "
       "and integers widen to 64 bits."},
      {"x.prod(axis=None, keepdims=False, dtype=None) | prod", &Tensor::prod, "As `sum`, but multiplies."},
      {"x.min(axis=None, keepdims=False) | min", &Tensor::min, "The least element. NaN wins.",
       kNoSecondOperand},
      {"x.max(axis=None, keepdims=False) | max", &Tensor::max, "The greatest element. NaN wins.",
       kNoSecondOperand},
      {"x.argmin(axis=None, keepdims=False) | argmin", &Tensor::argmin,
       "The position of the first least element or NaN, in the row-major flattening of the axes."},
      {"x.argmax(axis=None, keepdims=False) | argmax", &Tensor::argmax,
       "The position of the first greatest element or NaN, in the row-major flattening of the axes."},
      {"x.any(axis=None, keepdims=False) | any", &Tensor::any, "Whether some element is not zero."},
      {"x.all(axis=None, keepdims=False) | all", &Tensor::all, "Whether no element is zero."},
      {"x.count_nonzero(axis=None, keepdims=False) | count_nonzero", &Tensor::count_nonzero,
       "How many elements are not zero."},
  };
}

std::vector<Row> statistics() {
  constexpr std::string_view kNoDdof = "NumPy's ddof is correction, and is 0 by default where PyTorch's is 1";
  return {
      {"x.mean(axis=None, keepdims=False) | mean", &Tensor::mean,
       "The sum divided by the number of elements. Booleans and integers give `f64`, in all of this group."},
      {"x.var(axis=None, keepdims=False, correction=0) | var", &Tensor::var,
       "The sum of the squared distances from the mean, divided by their number less `correction`.", kNoDdof},
      {"x.std(axis=None, keepdims=False, correction=0) | std", &Tensor::std, "The square root of `var`.",
       kNoDdof},
      {"x.logsumexp(axis=None, keepdims=False) | logsumexp", &Tensor::logsumexp,
       "`log(sum(exp(x)))`, without overflow."},
      {"x.softmax(axis=-1) | softmax", &Tensor::softmax, "`exp(x - max)`, divided by its sum."},
      {"x.log_softmax(axis=-1) | log_softmax", &Tensor::log_softmax,
       "The logarithm of `softmax`, without underflow."},
  };
}

Tensor contract_axes(X x, X y, const std::vector<Dims>& axes) {
  if (axes.size() == 2) return x.tensordot(y, axes[0], axes[1]);
  if (axes.size() == 1 && axes[0].size() == 1) return x.tensordot(y, axes[0][0]);
  if (axes.size() == 1 && axes[0].size() == 2) return x.tensordot(y, {axes[0][0]}, {axes[0][1]});
  fail("tensordot: `axes` must be a number of axes, or a pair with the axes of each operand");
}

std::vector<Row> products() {
  return {
      {"x.matmul(y) | matmul", &Tensor::matmul,
       "The matrix product. Leading axes broadcast, and an operand of rank 1 is a vector. Its operator is "
       "`@`."},
      {"x.vecdot(y, axis=-1) | vecdot", &Tensor::vecdot,
       "Dot products along `axis` of each. The other axes broadcast."},
      {"x.tensordot(y, axes=2) | tensordot", contract_axes,
       "Contracts the last `axes` axes of `x` with the first of `y`, or a pair of lists of axes."},
      {"einsum(subscripts, *operands)", einsum,
       "A sum of products in Einstein's notation, such as `'bij,bj->bi'`. The operands are contracted from "
       "left "
       "to right."},
  };
}

Tensor range(std::vector<Scalar> bounds, DType dtype) {
  if (bounds.empty() || bounds.size() > 3)
    fail<TypeError>("arange: give stop, or start and stop, or start, stop and step");
  if (bounds.size() == 1) bounds.insert(bounds.begin(), 0);
  return arange(bounds[0], bounds[1], bounds.size() == 3 ? bounds[2] : 1, dtype);
}

std::vector<Row> sources() {
  return {
      {"arange(*bounds, dtype=i64)", range,
       "The numbers from a start up to a stop, in steps. Fractions need a float type. Takes no memory."},
      {"full(dtype, shape, value)", full, "One value everywhere. Takes no memory."},
      {"constant(dtype, values)", [](DType, const Constant& values) -> Tensor { return values; },
       "The numbers of nested lists, as `dtype`."},
  };
}

}  // namespace

std::vector<Group> table() {
  return {{"Shape", shapes()},
          {"Order", orders()},
          {"Other views", other_views()},
          {"Repeats, borders and joins", joins()},
          {"Selections", selections(), /*gives_elements=*/true},
          {"Scatters", scatters()},
          {"Types", types()},
          {"Elementwise", arithmetic(), /*gives_elements=*/true},
          {"Reductions", folds(), /*gives_elements=*/true},
          {"Statistics", statistics(), /*gives_elements=*/true},
          {"Products", products(), /*gives_elements=*/true},
          {"Sources", sources()}};
}

}  // namespace tvjit::registry
