#pragma once

#include <charconv>
#include <cmath>
#include <cstring>
#include <string>

#include <llvm/ADT/StringExtras.h>

#include "compiler/support/float_format.h"

/// Elements as text. All is inline, since the tools use it as well as the library.
namespace tvjit::text {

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
