#pragma once

#include <string>
#include <string_view>

#include "compiler/support/fail.h"

/// Text for messages and listings.
namespace tvjit::text {

/// `text` as valid UTF-8, with a space for each control character.
std::string printable(std::string_view text);

/// `printable(text)` in quotes, cut short if it is long.
std::string quote(std::string_view text);

/// As "1 input" or "2 inputs".
inline std::string counted(int64_t count, std::string_view noun) {
  return format("{0} {1}{2}", count, noun, count == 1 ? "" : "s");
}

struct Character {
  uint32_t code = 0;
  size_t length = 0;  ///< 0 if the bytes are not UTF-8.
};

Character first_character(llvm::StringRef text);

/// The length of the name with which `text` starts, or 0.
size_t name_length(llvm::StringRef text);

/// Whether Python, and so `.tv`, reserves `name`.
bool is_keyword(std::string_view name);

}  // namespace tvjit::text
