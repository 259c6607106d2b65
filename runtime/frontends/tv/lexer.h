#pragma once

#include <cstdint>
#include <string_view>
#include <variant>

#include "compiler/index/range.h"
#include "runtime/frontends/tv/source.h"

namespace tvjit::text {

struct Token {
  enum class Kind : uint8_t { Name, Number, String, Symbol, Newline, End };

  Kind kind = Kind::End;
  std::string_view text;  ///< A place in the source. That of a String is between its quotes.

  [[nodiscard]] bool is(std::string_view symbol) const { return kind == Kind::Symbol && text == symbol; }
};

/// Cuts text into Python's tokens. Indentation means nothing, and neither does a line break inside brackets.
class Lexer {
 public:
  explicit Lexer(const Source& source);

  /// Throws ValueError for text that is no token.
  Token next();

 private:
  void skip_blanks();
  Token take(Token::Kind kind, size_t length);
  Token take_string();
  Token take_symbol();

  Source source_;
  llvm::StringRef rest_;
  int open_brackets_ = 0;
};

using Number = std::variant<Wide, double>;

/// The value of a Number token. Throws ValueError if it is ill-formed.
Number number_of(const Source& source, std::string_view token);

}  // namespace tvjit::text
