#include "ptx/tokens.h"

#include <llvm/ADT/StringExtras.h>

#include "violation.h"

namespace gpu_sim {
namespace {

using llvm::StringRef;

bool in_word(char c) { return llvm::isAlnum(c) || c == '_' || c == '$' || c == '%'; }

size_t token_length(StringRef text) {
  if (text[0] == '"') return text.find('"', 1) + 1;
  if (!in_word(text[0]) && text[0] != '.') return 1;
  size_t length = 1;
  while (length < text.size()) {
    if (text.substr(length).starts_with("::"))
      length += 2;
    else if (in_word(text[length]) || (text[length] == '.' && llvm::isDigit(text[0])))
      ++length;
    else
      break;
  }
  return length;
}

}  // namespace

std::vector<StringRef> tokenize(StringRef text) {
  std::vector<StringRef> tokens;
  while (!(text = text.ltrim()).empty()) {
    const StringRef token = text.take_front(std::max<size_t>(token_length(text), 1));
    if (text.starts_with("//") || token == ".loc" || token == ".file") {
      text = text.split('\n').second;
    } else if (text.starts_with("/*")) {
      text = text.split("*/").second;
    } else {
      tokens.push_back(token);
      text = text.drop_front(token.size());
    }
  }
  return tokens;
}

uint64_t bits_of(StringRef number) {
  StringRef digits = number;
  const bool is_float = digits.consume_front_insensitive("0f") || digits.consume_front_insensitive("0d");
  digits.consume_back("U");
  uint64_t bits = 0;
  if (digits.getAsInteger(is_float ? 16 : 0, bits))
    violate(CUDA_ERROR_INVALID_PTX, "expected a number in the PTX, but found '{0}'", number);
  return bits;
}

StringRef Tokens::next() {
  if (empty()) violate(CUDA_ERROR_INVALID_PTX, "the PTX ends too soon");
  const StringRef token = rest_.front();
  rest_ = rest_.drop_front();
  return token;
}

bool Tokens::accept(StringRef token) {
  if (peek() != token) return false;
  next();
  return true;
}

void Tokens::expect(StringRef token) {
  if (!accept(token))
    violate(CUDA_ERROR_INVALID_PTX, "expected '{0}' in the PTX, but found '{1}'", token, peek());
}

uint64_t Tokens::number() { return accept("-") ? -bits_of(next()) : bits_of(next()); }

Tokens Tokens::enclosed(StringRef open, StringRef close) {
  const auto start = rest_;
  for (int depth = 1; depth > 0;) {
    const StringRef token = next();
    depth += int(token == open) - int(token == close);
  }
  return Tokens(start.drop_back(rest_.size() + 1));
}

}  // namespace gpu_sim
