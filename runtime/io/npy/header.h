#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tvjit/dims.h"
#include "tvjit/dtype.h"

/// The start of a `.npy` file: a magic string, a version, a length, and a Python dictionary.
namespace tvjit::npy {

inline constexpr std::string_view kMagic = "\x93NUMPY";

struct Header {
  DType type = DType::U8;
  Dims shape;
  bool is_big_endian = false;
  bool is_fortran_order = false;
};

/// Reads the dictionary. See `read_npy` for `raw`.
Header parse_header(std::string_view dictionary, std::optional<DType> raw);

/// All that comes before the little-endian, row-major elements.
std::string print_header(DType type, const Dims& shape);

}  // namespace tvjit::npy
