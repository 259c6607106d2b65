#include "compiler/support/text.h"

#include <algorithm>

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/ConvertUTF.h>
#include <llvm/Support/JSON.h>
#include <llvm/Support/Unicode.h>

namespace tvjit::text {
namespace {

/// Leaves out the blocks of punctuation and signs, which come with text pasted from a document.
bool is_letter(llvm::UTF32 code) {
  const bool is_sign = code < 0xC0 || code == 0xD7 || code == 0xF7 || (code >= 0x2000 && code < 0x2C00) ||
                       (code >= 0x2E00 && code < 0x3040) || (code >= 0xFE00 && code < 0x10000);
  return !is_sign && llvm::sys::unicode::isPrintable(static_cast<int>(code));
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result = llvm::json::isUTF8(text) ? std::string(text) : llvm::json::fixUTF8(text);
  std::ranges::replace_if(result, [](unsigned char byte) { return byte < ' ' || byte == 0x7F; }, ' ');
  return result;
}

std::string quote(std::string_view text) {
  constexpr size_t kLongest = 100;
  return format("'{0}{1}'", printable(text.substr(0, kLongest)), text.size() > kLongest ? "..." : "");
}

Character first_character(llvm::StringRef text) {
  const llvm::UTF8* next = text.bytes_begin();
  llvm::UTF32 code = 0;
  if (llvm::convertUTF8Sequence(&next, text.bytes_end(), &code, llvm::strictConversion) != llvm::conversionOK)
    return {};
  return {code, static_cast<size_t>(next - text.bytes_begin())};
}

size_t name_length(llvm::StringRef text) {
  size_t length = 0;
  while (length < text.size()) {
    const char c = text[length];
    if (llvm::isAlpha(c) || c == '_' || (length > 0 && llvm::isDigit(c))) {
      ++length;
      continue;
    }
    const Character character = first_character(text.substr(length));
    if (!is_letter(character.code)) break;
    length += character.length;
  }
  return length;
}

bool is_keyword(std::string_view name) {
  constexpr std::string_view kKeywords[] = {
      "False", "None",     "True",  "and",    "as",   "assert", "async",  "await",    "break",
      "class", "continue", "def",   "del",    "elif", "else",   "except", "finally",  "for",
      "from",  "global",   "if",    "import", "in",   "is",     "lambda", "nonlocal", "not",
      "or",    "pass",     "raise", "return", "try",  "while",  "with",   "yield"};
  return llvm::is_contained(kKeywords, name);
}

}  // namespace tvjit::text
