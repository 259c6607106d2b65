// The calls that record an operation, or write.
#include "runtime/frontends/c/boundary.h"
#include "tvjit/elementwise.h"

using namespace tvjit;
using namespace tvjit::c;

namespace {

Op op_in(const char* text) {
  const std::string_view name = in(text);
  for (const OpInfo& info : kOps)
    if (info.name == name) return info.op;
  fail("'{0}' is not an elementwise operation; tvjit_op_at lists them", name);
}

std::optional<int> optional_axis_in(int64_t axis) {
  return axis == TVJIT_NONE ? std::nullopt : std::optional(axis_in(axis));
}

PutMode put_mode_in(int32_t mode) { return choice<PutMode>(mode, kPutModes.size(), "mode of put"); }

PutOptions options_in(tvjit_put_options options) {
  return {axis_in(options.axis), put_mode_in(options.mode), options.unique};
}

std::vector<PadWidth> widths_in(tvjit_dims before, tvjit_dims after) {
  if (before.size != after.size)
    fail("pad: there are {0} widths before, but {1} after", before.size, after.size);
  std::vector<PadWidth> widths;
  for (const auto [first, last] : llvm::zip(in(before), in(after))) widths.push_back({first, last});
  return widths;
}

std::vector<std::pair<std::string, int64_t>> extents_in(const char* const* names, tvjit_dims extents) {
  std::vector<std::pair<std::string, int64_t>> named;
  for (const auto [extent, name] : llvm::zip(in(extents), array(names, extents.size)))
    named.emplace_back(in(name), extent);
  return named;
}

}  // namespace

tvjit_status tvjit_index(const tvjit_tensor* x, const tvjit_subscript* subscripts, size_t count,
                         tvjit_tensor** out) {
  return give(out, [&] { return in(x)[in(subscripts, count)]; });
}

tvjit_status tvjit_slice(const tvjit_tensor* x, int64_t axis, int64_t start, int64_t stop, int64_t step,
                         tvjit_tensor** out) {
  return give(out, [&] { return in(x).slice(axis_in(axis), slice_in(start, stop, step)); });
}

tvjit_status tvjit_narrow(const tvjit_tensor* x, int64_t axis, tvjit_operand start, int64_t length,
                          tvjit_tensor** out) {
  return give(out, [&] { return in(x).narrow(axis_in(axis), in(start), length); });
}

tvjit_status tvjit_reshape(const tvjit_tensor* x, tvjit_dims shape, tvjit_tensor** out) {
  return give(out, [&] { return in(x).reshape(in(shape)); });
}

tvjit_status tvjit_flatten(const tvjit_tensor* x, tvjit_tensor** out) {
  return give(out, [&] { return in(x).flatten(); });
}

tvjit_status tvjit_permute(const tvjit_tensor* x, tvjit_dims axes, tvjit_tensor** out) {
  return give(out, [&] { return in(x).permute(in(axes)); });
}

tvjit_status tvjit_transpose(const tvjit_tensor* x, int64_t a, int64_t b, tvjit_tensor** out) {
  return give(out, [&] { return in(x).transpose(axis_in(a), axis_in(b)); });
}

tvjit_status tvjit_T(const tvjit_tensor* x, tvjit_tensor** out) {
  return give(out, [&] { return in(x).T(); });
}

tvjit_status tvjit_mT(const tvjit_tensor* x, tvjit_tensor** out) {
  return give(out, [&] { return in(x).mT(); });
}

tvjit_status tvjit_moveaxis(const tvjit_tensor* x, tvjit_dims source, tvjit_dims destination,
                            tvjit_tensor** out) {
  return give(out, [&] { return in(x).moveaxis(in(source), in(destination)); });
}

tvjit_status tvjit_squeeze(const tvjit_tensor* x, tvjit_dims axes, tvjit_tensor** out) {
  return give(out, [&] { return in(x).squeeze(in(axes)); });
}

tvjit_status tvjit_squeeze_all(const tvjit_tensor* x, tvjit_tensor** out) {
  return give(out, [&] { return in(x).squeeze(); });
}

tvjit_status tvjit_unsqueeze(const tvjit_tensor* x, tvjit_dims axes, tvjit_tensor** out) {
  return give(out, [&] { return in(x).unsqueeze(in(axes)); });
}

tvjit_status tvjit_broadcast_to(const tvjit_tensor* x, tvjit_dims shape, tvjit_tensor** out) {
  return give(out, [&] { return in(x).broadcast_to(in(shape)); });
}

tvjit_status tvjit_flip(const tvjit_tensor* x, tvjit_dims axes, tvjit_tensor** out) {
  return give(out, [&] { return in(x).flip(in(axes)); });
}

tvjit_status tvjit_flip_all(const tvjit_tensor* x, tvjit_tensor** out) {
  return give(out, [&] { return in(x).flip(); });
}

tvjit_status tvjit_diagonal(const tvjit_tensor* x, int64_t offset, int64_t axis1, int64_t axis2,
                            tvjit_tensor** out) {
  return give(out, [&] { return in(x).diagonal(offset, axis_in(axis1), axis_in(axis2)); });
}

tvjit_status tvjit_windows(const tvjit_tensor* x, int64_t axis, int64_t size, int64_t step,
                           tvjit_tensor** out) {
  return give(out, [&] { return in(x).windows(axis_in(axis), size, step); });
}

tvjit_status tvjit_tile(const tvjit_tensor* x, tvjit_dims counts, tvjit_tensor** out) {
  return give(out, [&] { return in(x).tile(in(counts)); });
}

tvjit_status tvjit_repeat(const tvjit_tensor* x, int64_t count, int64_t axis, tvjit_tensor** out) {
  return give(out, [&] { return in(x).repeat(count, optional_axis_in(axis)); });
}

tvjit_status tvjit_as_strided(const tvjit_tensor* x, tvjit_dims shape, tvjit_dims strides, int64_t offset,
                              tvjit_tensor** out) {
  return give(out, [&] { return in(x).as_strided(in(shape), in(strides), offset); });
}

tvjit_status tvjit_rearrange(const tvjit_tensor* x, const char* pattern, const char* const* names,
                             tvjit_dims extents, tvjit_tensor** out) {
  return give(out, [&] { return in(x).rearrange(in(pattern), extents_in(names, extents)); });
}

tvjit_status tvjit_pad(const tvjit_tensor* x, tvjit_dims before, tvjit_dims after, int32_t mode,
                       tvjit_operand number, tvjit_tensor** out) {
  return give(out, [&] {
    return in(x).pad(widths_in(before, after), choice<PadMode>(mode, kPadModes.size(), "mode of pad"),
                     number_in(number));
  });
}

tvjit_status tvjit_roll(const tvjit_tensor* x, tvjit_dims shifts, tvjit_dims axes, tvjit_tensor** out) {
  return give(out, [&] { return in(x).roll(in(shifts), in(axes)); });
}

tvjit_status tvjit_concat(tvjit_tensor* const* parts, size_t count, int64_t axis, tvjit_tensor** out) {
  return give(out, [&] { return concat(in(parts, count), axis_in(axis)); });
}

tvjit_status tvjit_stack(tvjit_tensor* const* parts, size_t count, int64_t axis, tvjit_tensor** out) {
  return give(out, [&] { return stack(in(parts, count), axis_in(axis)); });
}

tvjit_status tvjit_take(const tvjit_tensor* x, const tvjit_tensor* index, int64_t axis, int32_t mode,
                        tvjit_operand fill, tvjit_tensor** out) {
  return give(out, [&] {
    return in(x).take(in(index), optional_axis_in(axis),
                      choice<TakeMode>(mode, kTakeModes.size(), "mode of take"), number_in(fill));
  });
}

tvjit_status tvjit_take_along_axis(const tvjit_tensor* x, const tvjit_tensor* index, int64_t axis,
                                   tvjit_tensor** out) {
  return give(out, [&] { return in(x).take_along_axis(in(index), axis_in(axis)); });
}

tvjit_status tvjit_put(const tvjit_tensor* x, const tvjit_tensor* index, tvjit_operand values,
                       tvjit_put_options options, tvjit_tensor** out) {
  const auto put = options.add ? &Tensor::put_add : &Tensor::put;
  return give(out, [&] { return (in(x).*put)(in(index), in(values), options_in(options)); });
}

tvjit_status tvjit_apply(const char* op, const tvjit_operand* operands, size_t count, tvjit_tensor** out) {
  return give(out, [&] { return tvjit::apply(op_in(op), in(operands, count)); });
}

size_t tvjit_op_count() { return kOps.size(); }

tvjit_status tvjit_op_at(size_t position, const char** name, size_t* arity) {
  return guard([&] {
    if (position >= kOps.size())
      fail<IndexError>("there is no operation {0}, since there are {1}", position, kOps.size());
    need(name, "the place for the name");
    *need(arity, "the place for the arity") = kOps[position].arity;
    *name = kOps[position].name.data();
  });
}

tvjit_status tvjit_clip(tvjit_operand x, tvjit_operand low, tvjit_operand high, tvjit_tensor** out) {
  return give(out, [&] { return clip(in(x), in(low), in(high)); });
}

tvjit_status tvjit_astype(const tvjit_tensor* x, tvjit_dtype dtype, tvjit_tensor** out) {
  return give(out, [&] { return in(x).astype(dtype_in(dtype)); });
}

tvjit_status tvjit_bitcast(const tvjit_tensor* x, tvjit_dtype dtype, tvjit_tensor** out) {
  return give(out, [&] { return in(x).bitcast(dtype_in(dtype)); });
}

tvjit_status tvjit_promote(tvjit_dtype a, tvjit_dtype b, tvjit_dtype* out) {
  return give(out, [&] { return to_c(promote(dtype_in(a), dtype_in(b))); });
}

tvjit_status tvjit_assign(tvjit_tensor* x, tvjit_operand values) {
  return guard([&] { in(x).assign(in(values)); });
}

tvjit_status tvjit_assign_at(tvjit_tensor* x, const tvjit_subscript* subscripts, size_t count,
                             tvjit_operand values, int32_t mode, bool unique) {
  return guard([&] { in(x).assign(in(subscripts, count), in(values), put_mode_in(mode), unique); });
}

tvjit_status tvjit_put_in_place(tvjit_tensor* x, const tvjit_tensor* index, tvjit_operand values,
                                tvjit_put_options options) {
  const auto put = options.add ? &Tensor::put_add_in_place : &Tensor::put_in_place;
  return guard([&] { (in(x).*put)(in(index), in(values), options_in(options)); });
}

tvjit_status tvjit_update(tvjit_tensor* x, const char* op, tvjit_operand y) {
  return guard([&] { update(in(x), op_in(op), in(y)); });
}
