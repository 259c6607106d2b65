#include "runtime/frontends/tv/builtins.h"

#include <limits>

#include "compiler/support/fail.h"
#include "tvjit/elementwise.h"

namespace tvjit::program {
namespace {

template <class Mode, size_t N>
Mode mode_of(const Argument& argument, const std::array<std::string_view, N>& names) {
  return static_cast<Mode>(argument.choice({names.data(), N}));
}

PadWidth width_of(const Argument& pair) {
  const Dims ends = pair.integers();
  if (ends.size() != 1 && ends.size() != 2)
    fail("pad: {0} is not a pair; give (before, after) for each axis, from the first", ends);
  return {ends[0], ends.back()};
}

/// As in NumPy: a pair for each axis, or one pair or number for all.
std::vector<PadWidth> widths_of(const Argument& widths) {
  const Sequence* list = widths.value.list();
  if (!list || (!list->items.empty() && !list->items[0].list())) return {width_of(widths)};
  std::vector<PadWidth> result;
  for (const Argument& pair : widths.items()) result.push_back(width_of(pair));
  return result;
}

PutOptions put_options(const Arguments& a) {
  return {a[2].axis(), mode_of<PutMode>(a[3], kPutModes), a[4].flag()};
}

std::vector<Tensor> parts_of(const Argument& list) {
  std::vector<Tensor> parts;
  for (const Argument& part : list.items()) parts.push_back(part.tensor());
  return parts;
}

Tensor call_roll(const Tensor& x, const Arguments& a) {
  if (a[1].is_none()) return x.roll(a[0].integers());
  return a[1].integers().empty() ? x : x.roll(a[0].integers(), a[1].integers());
}

Tensor call_rearrange(const Tensor& x, const Arguments& a) {
  std::vector<std::pair<std::string, int64_t>> extents;
  for (const Argument& extent : a.keywords()) extents.emplace_back(extent.role, extent.integer());
  return x.rearrange(a[0].string(), extents);
}

Tensor call_arange(const Arguments& a) {
  std::vector<Scalar> bounds;
  for (const Argument& bound : a[0].items()) bounds.push_back(bound.scalar());
  if (bounds.empty() || bounds.size() > 3)
    fail<TypeError>("arange: give stop, or start and stop, or start, stop and step");
  if (bounds.size() == 1) bounds.insert(bounds.begin(), 0);
  return arange(bounds[0], bounds[1], bounds.size() == 3 ? bounds[2] : 1, a[1].dtype());
}

Tensor call_concat(const Arguments& a) {
  std::vector<Tensor> parts = parts_of(a[0]);
  if (a[1].is_none())
    for (Tensor& part : parts) part = part.flatten();
  return concat(parts, a[1].optional_axis().value_or(0));
}

Tensor call_clip(const Arguments& a) {
  if (!a[1].is_none() && !a[2].is_none()) return clip(a[0].tensor(), a[1].operand(), a[2].operand());
  if (!a[1].is_none()) return maximum(a[0].tensor(), a[1].operand());
  return a[2].is_none() ? a[0].tensor() : minimum(a[0].tensor(), a[2].operand());
}

Value shape_of(const Tensor& x) {
  std::vector<Value> extents;
  for (const int64_t extent : x.shape()) extents.emplace_back(Wide{extent});
  return make_sequence(Sequence::Kind::Tuple, std::move(extents));
}

using X = const Tensor&;
using A = const Arguments&;

constexpr std::string_view kPutSignature = R"(index, values, axis=0, mode="raise", unique=False)";

constexpr Method kMethods[] = {
    {"reshape", "*shape", [](X x, A a) { return x.reshape(a[0].integers()); }},
    {"flatten", "", [](X x, A) { return x.flatten(); }},
    {"permute", "*axes", [](X x, A a) { return x.permute(a[0].integers()); }},
    {"transpose", "a, b", [](X x, A a) { return x.transpose(a[0].axis(), a[1].axis()); }},
    {"moveaxis", "source, destination",
     [](X x, A a) { return x.moveaxis(a[0].integers(), a[1].integers()); }},
    {"squeeze", "axis=None",
     [](X x, A a) { return a[0].is_none() ? x.squeeze() : x.squeeze(a[0].integers()); }},
    {"unsqueeze", "axis", [](X x, A a) { return x.unsqueeze(a[0].integers()); }},
    {"broadcast_to", "*shape", [](X x, A a) { return x.broadcast_to(a[0].integers()); }},
    {"flip", "axis=None", [](X x, A a) { return a[0].is_none() ? x.flip() : x.flip(a[0].integers()); }},
    {"diagonal", "offset=0, axis1=0, axis2=1",
     [](X x, A a) { return x.diagonal(a[0].integer(), a[1].axis(), a[2].axis()); }},
    {"windows", "axis, size, step=1",
     [](X x, A a) { return x.windows(a[0].axis(), a[1].integer(), a[2].integer()); }},
    {"tile", "*counts", [](X x, A a) { return x.tile(a[0].integers()); }},
    {"repeat", "count, axis=None", [](X x, A a) { return x.repeat(a[0].integers(), a[1].optional_axis()); }},
    {"as_strided", "shape, strides, offset=0",
     [](X x, A a) { return x.as_strided(a[0].integers(), a[1].integers(), a[2].integer()); }},
    {"rearrange", "pattern, **sizes", call_rearrange},
    {"pad", R"(widths, mode="constant", value=0)",
     [](X x, A a) { return x.pad(widths_of(a[0]), mode_of<PadMode>(a[1], kPadModes), a[2].scalar()); }},
    {"roll", "shift, axis=None", call_roll},
    {"take", R"(index, axis=None, mode="raise", value=0)",
     [](X x, A a) {
       return x.take(a[0].tensor(), a[1].optional_axis(), mode_of<TakeMode>(a[2], kTakeModes), a[3].scalar());
     }},
    {"take_along_axis", "index, axis=-1",
     [](X x, A a) {
       return (a[1].is_none() ? x.flatten() : x)
           .take_along_axis(a[0].tensor(), a[1].optional_axis().value_or(0));
     }},
    {"put", kPutSignature, [](X x, A a) { return x.put(a[0].tensor(), a[1].operand(), put_options(a)); }},
    {"put_add", kPutSignature,
     [](X x, A a) { return x.put_add(a[0].tensor(), a[1].operand(), put_options(a)); }},
    {"astype", "dtype", [](X x, A a) { return x.astype(a[0].dtype()); }},
    {"bitcast", "dtype", [](X x, A a) { return x.bitcast(a[0].dtype()); }},
};

constexpr Attribute kAttributes[] = {
    {"shape", shape_of},
    {"ndim", [](X x) { return Value(Wide{x.rank()}); }},
    {"dtype", [](X x) { return Value(x.dtype()); }},
    {"T", [](X x) { return Value(x.T()); }},
    {"mT", [](X x) { return Value(x.mT()); }},
};

constexpr Builtin kBuiltins[] = {
    {"arange", "*bounds, dtype=i64", call_arange},
    {"full", "dtype, shape, value", [](A a) { return full(a[0].dtype(), a[1].integers(), a[2].scalar()); }},
    {"constant", "dtype, values", [](A a) { return a[1].constant(a[0].dtype()); }},
    {"concat", "parts, axis=0", call_concat},
    {"stack", "parts, axis=0", [](A a) { return stack(parts_of(a[0]), a[1].axis()); }},
    {"clip", "x, low, high", call_clip},
};

}  // namespace

llvm::ArrayRef<Method> methods() { return kMethods; }
llvm::ArrayRef<Attribute> attributes() { return kAttributes; }
llvm::ArrayRef<Builtin> builtins() { return kBuiltins; }

std::string_view signature_of(const OpInfo& op) {
  constexpr std::string_view kByArity[] = {"x", "x, y", "condition, x, y"};
  return kByArity[op.arity - 1];
}

std::optional<Value> predefined(std::string_view name) {
  if (const std::optional<DType> type = find_dtype(name)) return *type;
  if (name == "True" || name == "False") return name == "True";
  if (name == "inf") return std::numeric_limits<double>::infinity();
  if (name == "nan") return std::numeric_limits<double>::quiet_NaN();
  return std::nullopt;
}

}  // namespace tvjit::program
