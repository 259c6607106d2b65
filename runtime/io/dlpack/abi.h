#pragma once

#include <array>
#include <cstdint>

#include "tvjit/dtype.h"

/// The part of DLPack's binary interface that tvjit uses.
namespace tvjit::dl {

enum class Place : int32_t { Host = 1, Cuda = 2, CudaPinned = 3, CudaManaged = 13 };

enum class Code : uint8_t {
  Signed = 0,
  Unsigned = 1,
  Float = 2,
  BFloat = 4,
  Complex = 5,
  Bool = 6,
  F8E4M3 = 10,  ///< The kind with no infinity.
  F8E5M2 = 12,
};

struct Element {
  Code code;
  uint8_t bits;
  uint16_t lanes;
  bool operator==(const Element&) const = default;
};

/// `DLTensor`.
struct Array {
  void* data;
  Place place;
  int32_t device_index;
  int32_t rank;
  Element element;
  int64_t* extents;
  int64_t* strides;  ///< In elements. Null means row-major.
  uint64_t byte_offset;
};

/// `DLManagedTensor`.
struct Legacy {
  Array array;
  void* context;
  void (*deleter)(Legacy*);
};

/// `DLManagedTensorVersioned`. Another major version may change all that follows the deleter.
struct Versioned {
  uint32_t major;
  uint32_t minor;
  void* context;
  void (*deleter)(Versioned*);
  uint64_t flags;
  Array array;
};

/// The first version with 8-bit floats.
inline constexpr uint32_t kMajor = 1, kMinor = 1;
inline constexpr uint64_t kReadOnly = 1, kCopied = 2;

constexpr Code code_of(DType type) {
  if (type == DType::BF16) return Code::BFloat;
  if (type == DType::F8E4M3) return Code::F8E4M3;
  if (type == DType::F8E5M2) return Code::F8E5M2;
  constexpr std::array by_kind{Code::Bool, Code::Signed, Code::Unsigned, Code::Float, Code::Complex};
  return by_kind[static_cast<int>(kind_of(type))];
}

constexpr Element element_of(DType type) {
  return {code_of(type), static_cast<uint8_t>(8 * size_of(type)), 1};
}

}  // namespace tvjit::dl
