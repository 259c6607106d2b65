#include <sstream>

#include <gtest/gtest.h>

#include "tvjit/bridges.h"

namespace tvjit {
namespace {

template <int N, class Index>
std::ostream& operator<<(std::ostream& out, const Coord<N, Index>& coord) {
  return out << Dims(std::vector<int64_t>(coord.data(), coord.data() + N));
}

void expect_text(int line, const std::string& text, const char* expected) {
  EXPECT_EQ(text, expected) << "docs/source-apis.md:" << line;
}

void expect_row(int line, const auto& value, const char* expected) {
  std::ostringstream text;
  text << std::boolalpha << value;
  expect_text(line, text.str(), expected);
}

// No row uses everything that its section sets up.
#pragma GCC diagnostic ignored "-Wunused"
#pragma GCC diagnostic ignored "-Wunused-variable"
#pragma GCC diagnostic ignored "-Wunused-but-set-variable"
#pragma GCC diagnostic ignored "-Wunused-local-typedefs"
#include "doc_rows.inc"

}  // namespace
}  // namespace tvjit
