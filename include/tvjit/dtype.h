#pragma once

#include <array>
#include <complex>
#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

namespace tvjit {

/// An element type.
enum class DType : uint8_t {
  Bool,
  I8,
  I16,
  I32,
  I64,
  U8,
  U16,
  U32,
  U64,
  F16,
  BF16,
  F32,
  F64,
  F8E4M3,
  F8E5M2,
  C64,
  C128
};

enum class TypeKind : uint8_t { Bool, Signed, Unsigned, Float, Complex };

struct DTypeInfo {
  DType type;
  std::string_view name;  ///< As `.tv` spells it.
  TypeKind kind;
  int size;  ///< In bytes.
};

inline constexpr std::array<DTypeInfo, 17> kDTypes{{
    {DType::Bool, "bool", TypeKind::Bool, 1},
    {DType::I8, "i8", TypeKind::Signed, 1},
    {DType::I16, "i16", TypeKind::Signed, 2},
    {DType::I32, "i32", TypeKind::Signed, 4},
    {DType::I64, "i64", TypeKind::Signed, 8},
    {DType::U8, "u8", TypeKind::Unsigned, 1},
    {DType::U16, "u16", TypeKind::Unsigned, 2},
    {DType::U32, "u32", TypeKind::Unsigned, 4},
    {DType::U64, "u64", TypeKind::Unsigned, 8},
    {DType::F16, "f16", TypeKind::Float, 2},
    {DType::BF16, "bf16", TypeKind::Float, 2},
    {DType::F32, "f32", TypeKind::Float, 4},
    {DType::F64, "f64", TypeKind::Float, 8},
    {DType::F8E4M3, "f8e4m3", TypeKind::Float, 1},
    {DType::F8E5M2, "f8e5m2", TypeKind::Float, 1},
    {DType::C64, "c64", TypeKind::Complex, 8},
    {DType::C128, "c128", TypeKind::Complex, 16},
}};

constexpr std::string_view name_of(DType type) { return kDTypes[static_cast<int>(type)].name; }
constexpr TypeKind kind_of(DType type) { return kDTypes[static_cast<int>(type)].kind; }
constexpr int size_of(DType type) { return kDTypes[static_cast<int>(type)].size; }
constexpr bool is_float(DType type) { return kind_of(type) == TypeKind::Float; }
constexpr bool is_signed(DType type) { return kind_of(type) == TypeKind::Signed; }
constexpr bool is_integer(DType type) { return is_signed(type) || kind_of(type) == TypeKind::Unsigned; }
/// Complex numbers only move, and 8-bit floats only move and cast.
constexpr bool has_arithmetic(DType type) {
  return kind_of(type) != TypeKind::Complex && !(is_float(type) && size_of(type) == 1);
}

/// The type that `.tv` calls `name`.
constexpr std::optional<DType> find_dtype(std::string_view name) {
  for (const DTypeInfo& info : kDTypes)
    if (info.name == name) return info.type;
  return std::nullopt;
}

/// The first type of a kind and a size in bytes.
constexpr std::optional<DType> find_dtype(TypeKind kind, int size) {
  for (const DTypeInfo& info : kDTypes)
    if (info.kind == kind && info.size == size) return info.type;
  return std::nullopt;
}

/// The bits of an element type that C++ lacks.
template <DType Type>
struct Bits {
  static constexpr DType kType = Type;
  std::conditional_t<size_of(Type) == 1, uint8_t, uint16_t> bits;
  bool operator==(const Bits&) const = default;
};

/// The element type of the C++ type `T`.
template <class T>
inline constexpr DType dtype_of = [] {
  using U = std::remove_cv_t<T>;
  if constexpr (std::is_same_v<U, bool>)
    return DType::Bool;
  else if constexpr (std::is_integral_v<U>)
    return *find_dtype(std::is_signed_v<U> ? TypeKind::Signed : TypeKind::Unsigned, sizeof(U));
  else if constexpr (std::is_floating_point_v<U>)
    return *find_dtype(TypeKind::Float, sizeof(U));
  else if constexpr (std::is_same_v<U, std::complex<float>>)
    return DType::C64;
  else if constexpr (std::is_same_v<U, std::complex<double>>)
    return DType::C128;
  else
    return U::kType;
}();

}  // namespace tvjit
