#pragma once

#include <string>
#include <string_view>

#include "compiler/support/fail.h"

/// The `.tv` text form, as docs/tv-format.md specifies it.
namespace tvjit::text {

/// A text under a name. A place in it is a part of `text`, and may be empty.
struct Source {
  std::string_view name;
  std::string_view text;

  /// `message` after `name:line:column`, then the line, with a caret under `place`.
  [[nodiscard]] std::string locate(std::string_view place, std::string_view message) const;

  template <class... Values>
  [[noreturn]] void fail_at(std::string_view place, const char* pattern, const Values&... values) const {
    throw ValueError(locate(place, tvjit::format(pattern, values...)));
  }
};

/// `text` as valid UTF-8, with a space for each control character.
std::string printable(std::string_view text);

/// `printable(text)` in quotes, cut short if it is long.
std::string quote(std::string_view text);

/// As "1 input" or "2 inputs".
inline std::string counted(int64_t count, std::string_view noun) {
  return format("{0} {1}{2}", count, noun, count == 1 ? "" : "s");
}

}  // namespace tvjit::text
