// The calls by which elements come in and go out.
#include "runtime/frontends/c/boundary.h"
#include "tvjit/dlpack.h"
#include "tvjit/npy.h"

using namespace tvjit;
using namespace tvjit::c;

namespace {

/// What `tvjit_get_memory` gives, and what that points into.
struct HeldMemory : tvjit_memory {
  explicit HeldMemory(Memory found) : held(std::move(found)) {
    static_cast<tvjit_memory&>(*this) = {
        held.data,         to_c(held.dtype), to_c(held.shape.dims), to_c(held.shape.strides),
        to_c(held.device), held.read_only};
  }

  Memory held;
};

ExportOptions options_in(tvjit_export_options options) {
  static_assert(Copy{TVJIT_COPY_ALWAYS} == Copy::Always && Copy{TVJIT_COPY_NEVER} == Copy::Never);
  return {options.has_stream ? std::optional(options.stream) : std::nullopt,
          choice<Copy>(options.copy, TVJIT_COPY_NEVER + 1, "rule for copies"), options.read_only,
          options.negative_strides};
}

/// Takes over `managed` before `out` is checked, so that its deleter runs whatever fails.
template <class Managed, class... Options>
void import_into(tvjit_tensor** out, Managed* managed, Options... options) {
  Tensor tensor = from_dlpack(managed, options...);
  need(out, "the place for the result");
  *out = new tvjit_tensor{std::move(tensor)};
}

}  // namespace

tvjit_status tvjit_empty(tvjit_dtype dtype, tvjit_dims shape, tvjit_device device, tvjit_tensor** out) {
  return give(out, [&] { return Tensor::empty(dtype_in(dtype), in(shape), in(device)); });
}

tvjit_status tvjit_input(tvjit_dtype dtype, tvjit_dims shape, tvjit_device device, tvjit_tensor** out) {
  return give(out, [&] { return Tensor::input(dtype_in(dtype), in(shape), in(device)); });
}

tvjit_status tvjit_borrow(tvjit_memory memory, tvjit_release release, void* context, tvjit_tensor** out) {
  Context owner(release, context);
  return give(out, [&] {
    Shape shape =
        memory.strides.size > 0 ? Shape(in(memory.shape), in(memory.strides)) : Shape(in(memory.shape));
    return Tensor::borrow({memory.data, dtype_in(memory.dtype), std::move(shape), in(memory.device),
                           memory.read_only, release ? std::move(owner).share() : nullptr});
  });
}

tvjit_status tvjit_from_host(const void* data, tvjit_dtype dtype, tvjit_dims shape, tvjit_device device,
                             tvjit_tensor** out) {
  return give(out, [&] { return Tensor::from_host(data, dtype_in(dtype), in(shape), in(device)); });
}

tvjit_status tvjit_arange(int64_t start, int64_t stop, int64_t step, tvjit_dtype dtype, tvjit_tensor** out) {
  return give(out, [&] { return arange(start, stop, step, dtype_in(dtype)); });
}

tvjit_status tvjit_full(tvjit_dtype dtype, tvjit_dims shape, tvjit_operand number, tvjit_tensor** out) {
  return give(out, [&] { return full(dtype_in(dtype), in(shape), number_in(number)); });
}

tvjit_status tvjit_constant(tvjit_dtype dtype, tvjit_dims shape, const tvjit_operand* numbers, size_t count,
                            tvjit_tensor** out) {
  return give(out, [&] {
    std::vector<Scalar> values;
    for (const tvjit_operand& number : array(numbers, count)) values.push_back(number_in(number));
    return constant(dtype_in(dtype), in(shape), values);
  });
}

tvjit_status tvjit_load_npy(const char* path, tvjit_tensor** out) {
  return give(out, [&] { return load_npy(in(path)); });
}

tvjit_status tvjit_retain(const tvjit_tensor* x, tvjit_tensor** out) {
  return give(out, [&] { return in(x); });
}

void tvjit_tensor_free(tvjit_tensor* x) { delete x; }

tvjit_status tvjit_get_info(const tvjit_tensor* x, tvjit_info* out) {
  return give(out, [&] {
    const Tensor& tensor = in(x);
    return tvjit_info{to_c(tensor.dtype()), to_c(tensor.shape()), tensor.size(), to_c(tensor.device()),
                      tensor.is_evaluated()};
  });
}

tvjit_status tvjit_eval(tvjit_tensor* const* tensors, size_t count) {
  return guard([&] { eval(in(tensors, count)); });
}

tvjit_status tvjit_contiguous(const tvjit_tensor* x, tvjit_tensor** out) {
  return give(out, [&] { return in(x).contiguous(); });
}

tvjit_status tvjit_copy(const tvjit_tensor* x, tvjit_tensor** out) {
  return give(out, [&] { return in(x).copy(); });
}

tvjit_status tvjit_to(const tvjit_tensor* x, tvjit_device device, tvjit_tensor** out) {
  return give(out, [&] { return in(x).to(in(device)); });
}

tvjit_status tvjit_to_host(const tvjit_tensor* x, void* destination, size_t bytes) {
  return guard([&] {
    const Tensor& tensor = in(x);
    if (tensor.size() > bytes / size_of(tensor.dtype()))
      fail("to_host: {0} elements of {1} do not fit in {2} bytes", tensor.size(), tensor.dtype(), bytes);
    tensor.to_host(tensor.size() > 0 ? need(destination, "the destination") : destination);
  });
}

tvjit_status tvjit_save_npy(const char* path, const tvjit_tensor* x) {
  return guard([&] { save_npy(in(path), in(x)); });
}

tvjit_status tvjit_get_memory(const tvjit_tensor* x, bool writable, tvjit_memory** out) {
  return give(out, [&] { return new HeldMemory(in(x).memory(writable)); });
}

void tvjit_memory_free(tvjit_memory* memory) { delete static_cast<HeldMemory*>(memory); }

tvjit_status tvjit_from_dlpack(struct DLManagedTensorVersioned* managed, tvjit_tensor** out) {
  return guard([&] { import_into(out, managed); });
}

tvjit_status tvjit_from_legacy_dlpack(struct DLManagedTensor* managed, bool read_only, tvjit_tensor** out) {
  return guard([&] { import_into(out, managed, read_only); });
}

tvjit_status tvjit_from_dltensor(const void* dltensor, bool read_only, tvjit_tensor** out) {
  return give(out, [&] { return detail::borrow_dltensor(need(dltensor, "the DLTensor"), read_only); });
}

tvjit_status tvjit_to_dlpack(const tvjit_tensor* x, tvjit_export_options options,
                             struct DLManagedTensorVersioned** out) {
  return give(out, [&] { return to_dlpack(in(x), options_in(options)); });
}

tvjit_status tvjit_to_legacy_dlpack(const tvjit_tensor* x, tvjit_export_options options,
                                    struct DLManagedTensor** out) {
  return give(out, [&] { return to_legacy_dlpack(in(x), options_in(options)); });
}
