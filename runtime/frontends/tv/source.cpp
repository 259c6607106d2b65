#include "runtime/frontends/tv/source.h"

#include <llvm/ADT/StringRef.h>
#include <llvm/Support/Unicode.h>

namespace tvjit::text {
namespace {

/// The bytes of a long line that are shown on each side of the caret.
constexpr size_t kContext = 100;

size_t count_characters(llvm::StringRef text) {
  return llvm::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

size_t width_on_screen(llvm::StringRef text) {
  const int width = llvm::sys::unicode::columnWidthUTF8(text);
  return width < 0 ? count_characters(text) : width;
}

}  // namespace

std::string Source::locate(std::string_view place, std::string_view message) const {
  llvm::StringRef before = text.substr(0, place.data() - text.data());
  llvm::StringRef after = text.substr(before.size());
  const size_t line = 1 + before.count('\n') + before.count('\r') - before.count("\r\n");
  before = before.substr(before.find_last_of("\r\n") + 1);
  before.consume_front("\xEF\xBB\xBF");
  after = after.take_front(after.find_first_of("\r\n"));

  const std::string left = (before.size() > kContext ? "..." : "") + printable(before.take_back(kContext));
  const std::string right = printable(after.take_front(kContext)) + (after.size() > kContext ? "..." : "");
  return format("{0}:{1}:{2}: {3}\n{4}{5}\n{6}^", printable(name), line, 1 + count_characters(before),
                message, left, right, std::string(width_on_screen(left), ' '));
}

}  // namespace tvjit::text
