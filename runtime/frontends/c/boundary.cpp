#include "runtime/frontends/c/boundary.h"

namespace tvjit::c {
namespace {

using enum DType;
// clang-format off
static_assert(agree<DType>({{TVJIT_BOOL, Bool}, {TVJIT_I8, I8}, {TVJIT_I16, I16}, {TVJIT_I32, I32},
                            {TVJIT_I64, I64}, {TVJIT_U8, U8}, {TVJIT_U16, U16}, {TVJIT_U32, U32},
                            {TVJIT_U64, U64}, {TVJIT_F16, F16}, {TVJIT_BF16, BF16}, {TVJIT_F32, F32},
                            {TVJIT_F64, F64}, {TVJIT_F8E4M3, F8E4M3}, {TVJIT_F8E5M2, F8E5M2},
                            {TVJIT_C64, C64}, {TVJIT_C128, C128}}, kDTypes.size()));
static_assert(agree<PadMode>({{TVJIT_PAD_CONSTANT, PadMode::Constant}, {TVJIT_PAD_EDGE, PadMode::Edge},
                              {TVJIT_PAD_REFLECT, PadMode::Reflect}, {TVJIT_PAD_WRAP, PadMode::Wrap},
                              {TVJIT_PAD_SYMMETRIC, PadMode::Symmetric}}, kPadModes.size()));
static_assert(agree<TakeMode>({{TVJIT_TAKE_RAISE, TakeMode::Raise}, {TVJIT_TAKE_WRAP, TakeMode::Wrap},
                               {TVJIT_TAKE_CLIP, TakeMode::Clip}, {TVJIT_TAKE_FILL, TakeMode::Fill}},
                              kTakeModes.size()));
static_assert(agree<PutMode>({{TVJIT_PUT_RAISE, PutMode::Raise}, {TVJIT_PUT_DROP, PutMode::Drop}},
                             kPutModes.size()));
// clang-format on

thread_local std::string last_error;
thread_local uint64_t failures = 0;

template <class... Kinds>
bool is_a(const std::exception& error) {
  return (dynamic_cast<const Kinds*>(&error) || ...);
}

tvjit_status status_of(const std::exception& error) {
  if (is_a<AxisError>(error)) return TVJIT_AXIS_ERROR;
  if (is_a<ValueError>(error)) return TVJIT_VALUE_ERROR;
  if (is_a<IndexError>(error)) return TVJIT_INDEX_ERROR;
  if (is_a<TypeError>(error)) return TVJIT_TYPE_ERROR;
  if (is_a<OverflowError>(error)) return TVJIT_OVERFLOW_ERROR;
  if (is_a<MemoryError, std::bad_alloc>(error)) return TVJIT_MEMORY_ERROR;
  if (is_a<DeviceError>(error)) return TVJIT_DEVICE_ERROR;
  return TVJIT_INTERNAL_ERROR;
}

tvjit_status describe_current(const char* function) {
  try {
    throw;
  } catch (const NullPointer& null) {
    last_error = format("{0}: {1} is null", function, null.what);
    return TVJIT_VALUE_ERROR;
  } catch (const CallbackFailure& failure) {
    if (!failure.has_message) last_error = format("{0}: the body returned {1}", function, failure.status);
    return failure.status;
  } catch (const std::exception& error) {
    last_error = error.what();
    return status_of(error);
  } catch (...) {
    last_error = format("{0}: a callback threw an exception", function);
    return TVJIT_INTERNAL_ERROR;
  }
}

}  // namespace

tvjit_status report(const char* function) noexcept {
  ++failures;
  try {
    return describe_current(function);
  } catch (const std::bad_alloc&) {
    last_error = "out of memory";  // Short enough to need none.
    return TVJIT_MEMORY_ERROR;
  }
}

uint64_t failure_count() { return failures; }

Dims in(tvjit_dims dims) {
  if (dims.size > kMaxRank) fail("a list of {0} axes is longer than the limit of {1}", dims.size, kMaxRank);
  return array(dims.data, dims.size);
}

Device in(tvjit_device device) {
  const auto kind = choice<int>(device.kind, TVJIT_CUDA + 1, "kind of device");
  return kind == TVJIT_CUDA ? Device::cuda(device.index) : Device::cpu();
}

Scalar number_in(const tvjit_operand& operand) {
  switch (choice<int>(operand.kind, TVJIT_IS_TENSOR + 1, "kind of operand")) {
    case TVJIT_IS_INT: return operand.integer;
    case TVJIT_IS_UINT: return static_cast<uint64_t>(operand.integer);
    case TVJIT_IS_BOOL: return operand.integer != 0;
    case TVJIT_IS_FLOAT: return operand.real;
    default: fail<TypeError>("this operand must be a number, not a tensor");
  }
}

Operand in(const tvjit_operand& operand) {
  return operand.kind == TVJIT_IS_TENSOR ? Operand(in(operand.tensor)) : Operand(number_in(operand));
}

Subscript in(const tvjit_subscript& subscript) {
  switch (choice<int>(subscript.kind, TVJIT_BY_TENSOR + 1, "kind of subscript")) {
    case TVJIT_BY_INDEX: return subscript.start;
    case TVJIT_BY_SLICE: return slice_in(subscript.start, subscript.stop, subscript.step);
    case TVJIT_BY_NEW_AXIS: return kNewAxis;
    case TVJIT_BY_ELLIPSIS: return kEllipsis;
    default: return in(subscript.tensor);
  }
}

int axis_in(int64_t axis) {
  if (axis != static_cast<int>(axis)) fail<AxisError>("axis {0} is out of range for any tensor", axis);
  return static_cast<int>(axis);
}

Slice slice_in(int64_t start, int64_t stop, int64_t step) {
  const auto bound = [](int64_t value) { return value == TVJIT_NONE ? std::nullopt : std::optional(value); };
  return {bound(start), bound(stop), bound(step).value_or(1)};
}

std::span<tvjit_tensor*> places_in(tvjit_tensor** results, size_t count, size_t needed) {
  if (count != needed) fail("there are {0} results, but places for {1}", needed, count);
  return array(results, count);
}

void give_all(std::span<tvjit_tensor*> places, const std::vector<Tensor>& tensors) {
  std::vector<std::unique_ptr<tvjit_tensor>> handles(tensors.size());
  for (auto [handle, tensor] : llvm::zip(handles, tensors))
    handle = std::make_unique<tvjit_tensor>(tvjit_tensor{tensor});
  for (auto [place, handle] : llvm::zip_equal(places, handles)) place = handle.release();
}

char* to_c(const std::string& text) {
  char* copy = new char[text.size() + 1];
  std::copy_n(text.c_str(), text.size() + 1, copy);
  return copy;
}

}  // namespace tvjit::c

const char* tvjit_last_error() { return tvjit::c::last_error.c_str(); }
const char* tvjit_version() { return TVJIT_VERSION; }
void tvjit_string_free(char* text) { delete[] text; }
