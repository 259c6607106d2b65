#include "compiler/support/fail.h"
#include "runtime/device/cuda/backend.h"
#include "runtime/io/dlpack/abi.h"
#include "tvjit/dlpack.h"

namespace tvjit {
namespace {

DType type_of(dl::Element element) {
  for (const DTypeInfo& info : kDTypes)
    if (dl::element_of(info.type) == element) return info.type;
  fail<TypeError>(
      "from_dlpack: tvjit has no element type with code {0}, {1} bits and {2} lanes; cast it first",
      static_cast<int>(element.code), int{element.bits}, element.lanes);
}

Device device_of(const dl::Array& array) {
  switch (array.place) {
    case dl::Place::Host:
    case dl::Place::CudaPinned: return Device::cpu();
    case dl::Place::Cuda: return Device::cuda(array.device_index);
    // DLPack sets the index of managed memory to 0, wherever that is.
    case dl::Place::CudaManaged:
      return Device::cuda(array.data ? gpu_of_memory(array.data) : array.device_index);
  }
  fail<DeviceError>(
      "from_dlpack: device type {0} is neither the host nor CUDA; move the tensor to one of them",
      static_cast<int>(array.place));
}

Shape shape_of(const dl::Array& array) {
  if (array.rank < 0 || array.rank > kMaxRank)
    fail("from_dlpack: the rank must be from 0 to {0}, but it is {1}", kMaxRank, array.rank);
  if (array.rank > 0 && !array.extents)
    fail("from_dlpack: the rank is {0}, but the shape is null", array.rank);
  const auto list = [&](const int64_t* values) { return Dims(std::span(values, array.rank)); };
  return array.strides ? Shape(list(array.extents), list(array.strides)) : Shape(list(array.extents));
}

Tensor borrow(const dl::Array& array, bool read_only, std::shared_ptr<void> owner) {
  void* first = array.data ? static_cast<std::byte*>(array.data) + array.byte_offset : nullptr;
  return Tensor::borrow(
      {first, type_of(array.element), shape_of(array), device_of(array), read_only, std::move(owner)});
}

template <class Managed>
std::shared_ptr<void> take_over(Managed* managed) {
  if (!managed) fail("from_dlpack: the pointer is null");
  return {managed, [](Managed* held) { release_dlpack(held); }};
}

template <class Managed>
void call_deleter(Managed* managed) {
  if (managed && managed->deleter) managed->deleter(managed);
}

}  // namespace

Tensor from_dlpack(DLManagedTensorVersioned* managed) {
  std::shared_ptr<void> owner = take_over(managed);
  const auto& versioned = *reinterpret_cast<const dl::Versioned*>(managed);
  if (versioned.major != dl::kMajor)
    fail("from_dlpack: the tensor has version {0}.{1}; ask its producer for version {2}", versioned.major,
         versioned.minor, dl::kMajor);
  return borrow(versioned.array, (versioned.flags & dl::kReadOnly) != 0, std::move(owner));
}

Tensor from_dlpack(DLManagedTensor* managed, bool read_only) {
  std::shared_ptr<void> owner = take_over(managed);
  return borrow(reinterpret_cast<const dl::Legacy*>(managed)->array, read_only, std::move(owner));
}

Tensor detail::borrow_dltensor(const void* tensor, bool read_only) {
  return borrow(*static_cast<const dl::Array*>(tensor), read_only, nullptr);
}

void release_dlpack(DLManagedTensorVersioned* managed) noexcept {
  call_deleter(reinterpret_cast<dl::Versioned*>(managed));
}

void release_dlpack(DLManagedTensor* managed) noexcept {
  call_deleter(reinterpret_cast<dl::Legacy*>(managed));
}

}  // namespace tvjit
