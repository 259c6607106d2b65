#pragma once

#include <charconv>
#include <cmath>
#include <cstring>
#include <string>

#include <llvm/ADT/APFloat.h>
#include <llvm/ADT/StringExtras.h>

#include "tvjit/dtype.h"

/// Elements as text. All is inline, since the tools use it as well as the library.
namespace tvjit::text {

/// Of a float type, or of each half of a complex one.
inline const llvm::fltSemantics& semantics_of(DType type) {
  switch (type) {
    case DType::F16: return llvm::APFloat::IEEEhalf();
    case DType::BF16: return llvm::APFloat::BFloat();
    case DType::F8E4M3: return llvm::APFloat::Float8E4M3FN();
    case DType::F8E5M2: return llvm::APFloat::Float8E5M2();
    case DType::F32:
    case DType::C64: return llvm::APFloat::IEEEsingle();
    default: return llvm::APFloat::IEEEdouble();
  }
}

/// The shortest text that gives `value` back.
template <class Float>
std::string shortest_text(Float value) {
  if (std::isnan(value)) return "nan";
  char buffer[32];
  const std::string digits(buffer, std::to_chars(buffer, std::end(buffer), value).ptr);
  return digits.find_first_of(".ei") == std::string::npos ? digits + ".0" : digits;
}

/// The element at `data` as a `.tv` number. Of a complex one, that is the real part.
inline std::string element_text(DType type, const void* data) {
  const int size = size_of(type) / (kind_of(type) == TypeKind::Complex ? 2 : 1);
  uint64_t word = 0;
  std::memcpy(&word, data, size);
  const llvm::APInt bits(8 * size, word);
  if (type == DType::Bool) return word != 0 ? "True" : "False";
  if (is_integer(type)) return llvm::toString(bits, 10, is_signed(type));

  const double value = llvm::APFloat(semantics_of(type), bits).convertToDouble();
  if (size == 8) return shortest_text(value);
  // A number is read as an f64 first, and for a very few f32 the two roundings miss.
  const std::string digits = shortest_text(static_cast<float>(value));
  double read = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), read);
  return static_cast<float>(read) == value ? digits : shortest_text(value);
}

}  // namespace tvjit::text
