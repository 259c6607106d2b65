#include "runtime/frontends/tv/advice.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "compiler/support/fail.h"
#include "tvjit/registry.h"

namespace tvjit::program {
namespace {

struct Foreign {
  std::string_view names;  ///< With spaces between.
  std::string_view ours;
};

constexpr Foreign kForeign[] = {
    {"bool_", "bool"},
    {"int8", "i8"},
    {"int16 short", "i16"},
    {"int32", "i32"},
    {"int64 long intp", "i64"},
    {"int", "i32 or i64"},
    {"uint8 byte", "u8"},
    {"uint16", "u16"},
    {"uint32", "u32"},
    {"uint64", "u64"},
    {"float16 half fp16", "f16"},
    {"bfloat16", "bf16"},
    {"float32 single fp32", "f32"},
    {"float64 double fp64", "f64"},
    {"float", "f32 or f64"},
    {"float8_e4m3fn", "f8e4m3"},
    {"float8_e5m2", "f8e5m2"},
    {"complex64 cfloat", "c64"},
    {"complex128 cdouble", "c128"},
    {"newaxis", "None"},
    {"true", "True"},
    {"false", "False"},
    {"pi", "3.141592653589793"},
    {"view", "x.reshape(*shape) for a shape, or x.bitcast(dtype) for a type"},
    {"view_as reshape_as", "x.reshape(y.shape)"},
    {"unflatten", "x.reshape(*shape)"},
    {"ravel", "x.flatten()"},
    {"transpose", "x.permute(*axes), or x.transpose(a, b) to swap two axes"},
    {"swapaxes swapdims", "x.transpose(a, b)"},
    {"t", "x.T"},
    {"movedim", "x.moveaxis(source, destination)"},
    {"expand expand_as", "x.broadcast_to(*shape)"},
    {"flipud", "x.flip(0)"},
    {"fliplr", "x.flip(1)"},
    {"rot90", "x.T.flip(0)"},
    {"diag", "x.diagonal()"},
    {"unfold sliding_window_view", "x.windows(axis, size, step)"},
    {"repeat_interleave", "x.repeat(count, axis)"},
    {"select chunk", "a subscript, such as x[:, 2:5]"},
    {"unbind", "x.unstack(axis)"},
    {"cat concatenate hstack vstack", "concat(parts, axis)"},
    {"index_select embedding", "x.take(index, axis)"},
    {"gather take_along_dim", "x.take_along_axis(index, axis)"},
    {"index_copy index_copy_ index_put index_put_ scatter scatter_ put_in_place",
     "x.put(index, values, axis)"},
    {"index_add index_add_ scatter_add scatter_add_ put_add_in_place", "x.put_add(index, values, axis)"},
    {"to type type_as", "x.astype(dtype)"},
    {"contiguous ascontiguousarray clone copy detach", "x alone: outputs are always row-major copies"},
    {"size numel len", "x.shape"},
    {"dim", "x.ndim"},
    {"clamp", "clip(x, low, high)"},
    {"relu", "maximum(x, 0)"},
    {"masked_fill", "where(mask, value, x)"},
    {"absolute fabs", "abs(x)"},
    {"rint around", "round(x)"},
    {"power", "x ** y"},
    {"amax", "x.max(axis)"},
    {"amin", "x.min(axis)"},
    {"average", "x.mean(axis)"},
    {"norm vector_norm", "sqrt((x * x).sum(axis))"},
    {"dot mm bmm mv", "x @ y"},
    {"inner", "x.tensordot(y, [-1, -1])"},
    {"outer", "x[:, None] * y"},
    {"trace", "x.diagonal().sum(-1)"},
    {"zeros zeros_like", "full(dtype, shape, 0)"},
    {"ones ones_like", "full(dtype, shape, 1)"},
    {"array asarray tensor", "constant(dtype, values)"},
    {"empty rand randn randint load", "input(dtype, shape)"},
    {"range", "arange(stop)"},
    {"print", "output(x)"},
};

bool lists(std::string_view words, std::string_view word) {
  return llvm::is_contained(llvm::split(words, ' '), llvm::StringRef(word));
}

/// Each name in the language, and how it is used.
std::vector<std::pair<std::string_view, std::string>> vocabulary() {
  std::vector<std::pair<std::string_view, std::string>> words{{"input", "input(dtype, shape)"},
                                                              {"output", "output(x)"},
                                                              {"inf", "inf"},
                                                              {"nan", "nan"},
                                                              {"shape", "x.shape"},
                                                              {"ndim", "x.ndim"},
                                                              {"dtype", "x.dtype"}};
  for (const registry::Entry& entry : registry::entries())
    if (entry.gives != registry::Gives::Nothing) words.emplace_back(entry.name, entry.usage);
  for (const DTypeInfo& row : kDTypes) words.emplace_back(row.name, row.name);
  return words;
}

}  // namespace

bool is_module(std::string_view name) {
  return lists("np numpy torch nn functional F jnp jax cp cupy einops math lib stride_tricks random tvjit",
               name);
}

std::string spelling_advice(std::string_view name, llvm::ArrayRef<llvm::StringRef> variables) {
  for (const Foreign& foreign : kForeign)
    if (lists(foreign.names, name)) return format("; use {0}", foreign.ours);

  constexpr size_t kLongest = 64;
  if (name.size() > kLongest) return "";
  auto words = vocabulary();
  for (const llvm::StringRef variable : variables) words.emplace_back(variable, variable);
  std::string advice;
  unsigned least = name.size() / 3 + 1;
  for (const auto& [word, usage] : words) {
    if (word == name) return format("; use {0}", usage);
    const unsigned distance = llvm::StringRef(word).edit_distance_insensitive(name, true, least);
    if (distance >= least) continue;
    least = distance;
    advice = format("; did you mean {0}?", usage);
  }
  return advice;
}

}  // namespace tvjit::program
