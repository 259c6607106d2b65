// Compares tvjit's own statement of the binary interface with DLPack's header, where the build has found one.
#include "runtime/io/dlpack/abi.h"

#include <gtest/gtest.h>

#include "tvjit/dlpack.h"

#ifdef TVJIT_DLPACK_HEADER
#include TVJIT_DLPACK_HEADER
#endif

namespace tvjit {
namespace {

TEST(DLPackHeader, AgreesWithTheAbi) {
#if DLPACK_MAJOR_VERSION != 1 || DLPACK_MINOR_VERSION < 1
  GTEST_SKIP() << "set TVJIT_DLPACK_HEADER to a dlpack.h of version 1.1 or later";
#else
#define EXPECT_SAME_FIELD(Ours, ours, Theirs, theirs)        \
  EXPECT_EQ(sizeof(Ours), sizeof(Theirs));                   \
  EXPECT_EQ(offsetof(Ours, ours), offsetof(Theirs, theirs)); \
  EXPECT_EQ(sizeof(Ours::ours), sizeof(std::declval<Theirs>().theirs))
  EXPECT_SAME_FIELD(dl::Array, data, DLTensor, data);
  EXPECT_SAME_FIELD(dl::Array, place, DLTensor, device.device_type);
  EXPECT_SAME_FIELD(dl::Array, device_index, DLTensor, device.device_id);
  EXPECT_SAME_FIELD(dl::Array, rank, DLTensor, ndim);
  EXPECT_SAME_FIELD(dl::Array, element.code, DLTensor, dtype.code);
  EXPECT_SAME_FIELD(dl::Array, element.bits, DLTensor, dtype.bits);
  EXPECT_SAME_FIELD(dl::Array, element.lanes, DLTensor, dtype.lanes);
  EXPECT_SAME_FIELD(dl::Array, extents, DLTensor, shape);
  EXPECT_SAME_FIELD(dl::Array, strides, DLTensor, strides);
  EXPECT_SAME_FIELD(dl::Array, byte_offset, DLTensor, byte_offset);
  EXPECT_SAME_FIELD(dl::Legacy, array, DLManagedTensor, dl_tensor);
  EXPECT_SAME_FIELD(dl::Legacy, deleter, DLManagedTensor, deleter);
  EXPECT_SAME_FIELD(dl::Versioned, major, DLManagedTensorVersioned, version.major);
  EXPECT_SAME_FIELD(dl::Versioned, minor, DLManagedTensorVersioned, version.minor);
  EXPECT_SAME_FIELD(dl::Versioned, deleter, DLManagedTensorVersioned, deleter);
  EXPECT_SAME_FIELD(dl::Versioned, flags, DLManagedTensorVersioned, flags);
  EXPECT_SAME_FIELD(dl::Versioned, array, DLManagedTensorVersioned, dl_tensor);

  static_assert(dl::kReadOnly == DLPACK_FLAG_BITMASK_READ_ONLY &&
                dl::kCopied == DLPACK_FLAG_BITMASK_IS_COPIED);
  static_assert(dl::Place::Host == dl::Place{kDLCPU} && dl::Place::Cuda == dl::Place{kDLCUDA});
  static_assert(dl::Place::CudaPinned == dl::Place{kDLCUDAHost} &&
                dl::Place::CudaManaged == dl::Place{kDLCUDAManaged});

  using enum DType;
  for (const auto& [type, code] : {std::pair{Bool, kDLBool},
                                   {I16, kDLInt},
                                   {U64, kDLUInt},
                                   {F16, kDLFloat},
                                   {BF16, kDLBfloat},
                                   {F8E4M3, kDLFloat8_e4m3fn},
                                   {F8E5M2, kDLFloat8_e5m2},
                                   {C128, kDLComplex}}) {
    DLManagedTensorVersioned* managed = to_dlpack(Tensor::empty(type, {2}));
    EXPECT_EQ(managed->dl_tensor.dtype.code, code);
    EXPECT_EQ(managed->dl_tensor.dtype.bits, 8 * size_of(type));
    EXPECT_EQ(from_dlpack(managed->dl_tensor).dtype(), type);
    managed->deleter(managed);
  }
#endif
}

}  // namespace
}  // namespace tvjit
