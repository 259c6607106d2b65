#include "runtime/frontends/tv/lexer.h"

#include <algorithm>
#include <string>

#include <llvm/ADT/APFloat.h>
#include <llvm/ADT/APInt.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/ConvertUTF.h>
#include <llvm/Support/Error.h>

namespace tvjit::text {
namespace {

using Kind = Token::Kind;

/// Longer symbols come before those that they start with.
constexpr std::string_view kSymbols[] = {"(",   ")",  "[",   "]",   ",",   ":",   ";",  "{",  "}",
                                         "...", ".",  "**=", "//=", "<<=", ">>=", "**", "//", "<<",
                                         ">>",  "<=", ">=",  "==",  "!=",  "+=",  "-=", "*=", "/=",
                                         "%=",  "&=", "|=",  "^=",  "@=",  "=",   "+",  "-",  "*",
                                         "/",   "%",  "&",   "|",   "^",   "~",   "<",  ">",  "@"};

constexpr size_t kMaxNumberLength = 400;

size_t line_break_length(llvm::StringRef text) {
  return text.starts_with("\r\n") ? 2 : text.starts_with("\n") || text.starts_with("\r") ? 1 : 0;
}

/// Takes all that may belong to a number, so that `1x` is one bad token.
size_t number_length(llvm::StringRef text) {
  const bool is_hex = text.starts_with_insensitive("0x");
  size_t length = 1;
  for (; length < text.size(); ++length) {
    const char c = text[length];
    const bool is_exponent_sign = (c == '+' || c == '-') && !is_hex && llvm::toLower(text[length - 1]) == 'e';
    if (!llvm::isAlnum(c) && c != '_' && c != '.' && !is_exponent_sign) break;
  }
  return length;
}

}  // namespace

Lexer::Lexer(const Source& source) : source_(source), rest_(source.text) {
  if (llvm::hasUTF16ByteOrderMark({rest_.data(), rest_.size()}))
    fail("{0}: the text is in UTF-16; save it as UTF-8", source.name);
  if (rest_.starts_with("\x93NUMPY"))
    fail("{0}: this is a .npy file, where a program was expected", source.name);
  rest_.consume_front("\xEF\xBB\xBF");
}

Token Lexer::next() {
  skip_blanks();
  if (rest_.empty()) return take(Kind::End, 0);
  if (const size_t length = line_break_length(rest_)) return take(Kind::Newline, length);
  if (const size_t length = name_length(rest_)) return take(Kind::Name, length);
  if (llvm::isDigit(rest_[0]) || (rest_.size() > 1 && rest_[0] == '.' && llvm::isDigit(rest_[1])))
    return take(Kind::Number, number_length(rest_));
  return rest_[0] == '"' || rest_[0] == '\'' ? take_string() : take_symbol();
}

void Lexer::skip_blanks() {
  while (true) {
    rest_ = rest_.ltrim(open_brackets_ > 0 ? " \t\f\r\n" : " \t\f");
    if (rest_.starts_with("#"))
      rest_ = rest_.substr(rest_.find_first_of("\r\n"));
    else if (rest_.starts_with("\\") && line_break_length(rest_.substr(1)) > 0)
      rest_ = rest_.substr(1 + line_break_length(rest_.substr(1)));
    else
      return;
  }
}

Token Lexer::take(Kind kind, size_t length) {
  const Token token{kind, rest_.take_front(length)};
  rest_ = rest_.substr(length);
  return token;
}

Token Lexer::take_string() {
  const bool is_long = rest_.starts_with("'''") || rest_.starts_with(R"(""")");
  const llvm::StringRef quotes = take(Kind::Symbol, is_long ? 3 : 1).text;
  const Token token = take(Kind::String, rest_.find(quotes));
  if (!rest_.consume_front(quotes) ||
      (!is_long && token.text.find_first_of("\r\n") != std::string_view::npos))
    source_.fail_at(quotes, "this string is never closed");
  return token;
}

Token Lexer::take_symbol() {
  for (const std::string_view symbol : kSymbols) {
    if (!rest_.starts_with(symbol)) continue;
    if (symbol == "(" || symbol == "[" || symbol == "{") ++open_brackets_;
    if (symbol == ")" || symbol == "]" || symbol == "}") --open_brackets_;
    return take(Kind::Symbol, symbol.size());
  }
  const Character character = first_character(rest_);
  if (character.length == 0) source_.fail_at(rest_, "this is not UTF-8; save the text as UTF-8");
  source_.fail_at(rest_, "unexpected character {0} (U+{1:X-4}){2}", quote(rest_.take_front(character.length)),
                  character.code, character.length > 1 ? "; type it again in ASCII" : "");
}

Number number_of(const Source& source, std::string_view token) {
  if (token.size() > kMaxNumberLength)
    source.fail_at(token, "a number may have at most {0} characters", kMaxNumberLength);
  std::string plain(token);
  std::erase(plain, '_');
  const llvm::StringRef digits = plain;
  const bool has_radix = digits.size() > 1 && digits[0] == '0' && llvm::is_contained("xXoObB", digits[1]);
  const bool is_spaced_well = !token.ends_with('_') && token.find("__") == std::string_view::npos;

  if (llvm::APInt value;
      is_spaced_well && !llvm::StringRef(digits.lower()).getAsInteger(has_radix ? 0 : 10, value)) {
    if (!has_radix && digits[0] == '0' && !value.isZero())
      source.fail_at(token, "an integer cannot start with 0; for octal, write 0o");
    if (value.getActiveBits() > 127) source.fail_at(token, "an integer must be less than 2**127");
    value = value.zextOrTrunc(128);
    return Wide{value.getRawData()[1]} << 64 | value.getRawData()[0];
  }
  if (is_spaced_well && !has_radix && (llvm::isDigit(digits.back()) || digits.back() == '.')) {
    llvm::APFloat value(0.0);
    if (!llvm::errorToBool(value.convertFromString(digits, llvm::APFloat::rmNearestTiesToEven).takeError()))
      return value.convertToDouble();
  }
  source.fail_at(token, "{0} is not a number", quote(token));
}

}  // namespace tvjit::text
