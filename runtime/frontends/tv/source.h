#pragma once

#include <string>
#include <string_view>

#include "compiler/support/text.h"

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

}  // namespace tvjit::text
