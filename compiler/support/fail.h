#pragma once

#include <string>
#include <utility>

#include <llvm/Support/FormatVariadic.h>

#include "tvjit/dims.h"
#include "tvjit/dtype.h"
#include "tvjit/error.h"

template <>
struct llvm::format_provider<tvjit::Dims> {
  static void format(const tvjit::Dims& dims, raw_ostream& out, StringRef /*style*/) {
    out << to_string(dims);
  }
};

template <>
struct llvm::format_provider<tvjit::DType> {
  static void format(const tvjit::DType& type, raw_ostream& out, StringRef /*style*/) {
    out << name_of(type);
  }
};

namespace tvjit {

/// Fills the places `{0}`, `{1}`, ... of `pattern`, as `llvm::formatv` does.
template <class... Values>
std::string format(const char* pattern, const Values&... values) {
  return llvm::formatv(pattern, values...).str();
}

/// Throws an error of the type `E` with a formatted message.
template <class E = ValueError, class... Values>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const char* pattern, const Values&... values) {
  throw E(tvjit::format(pattern, values...));
}

/// States what tvjit's own code relies on.
inline void invariant(bool holds, const char* what) {
  if (!holds) fail<InternalError>("internal error: {0}", what);
}

/// An axis in `[0, rank)`, from one that may count from the end.
inline int checked_axis(const char* operation, int64_t axis, int rank) {
  if (axis < -rank || axis >= rank)
    fail<AxisError>("{0}: axis {1} is out of range for a tensor of rank {2}", operation, axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

}  // namespace tvjit
