#pragma once

#include <cstdint>

namespace tvjit {

/// What an index outside `[0, extent)` means.
enum class IndexMode : uint8_t {
  Raise,   ///< One from `-extent` counts from the end; any other is an error.
  Wrap,    ///< Its remainder.
  Clip,    ///< The nearest end.
  Skip,    ///< A gather gives the fill value, and a scatter drops the write.
  Strict,  ///< An error.
  Proven,  ///< It cannot occur.
};

}  // namespace tvjit
