#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "runtime/frontends/tv/lexer.h"

namespace tvjit::text {

inline constexpr size_t kMaxTextBytes = 16 << 20;
/// Of brackets and prefix operators in the text, and of the lists that a program builds.
inline constexpr int kMaxNesting = 100;

/// Each comment gives the operands.
enum class Form : uint8_t {
  Number,
  String,
  Name,
  None,
  Ellipsis,
  List,       ///< (`count` items)
  Tuple,      ///< (`count` items)
  Slice,      ///< (start, stop, step)
  Spread,     ///< (sequence), as an item that stands for all of its own.
  Keyword,    ///< (value), as the argument `text`.
  Call,       ///< (`count` arguments) of the function `text`.
  Method,     ///< (object, `count` arguments) of the method `text`.
  Attribute,  ///< (object)
  Subscript,  ///< (object, key)
  Unary,      ///< (operand) of the operator `text`.
  Binary,     ///< (left, right) of the operator `text`.

  // Statements
  Assign,   ///< (value) for the name `text`.
  Unpack,   ///< (sequence) for the `count` Assigns that follow.
  Discard,  ///< (value)
};

struct Syntax {
  Form form;
  int count = 0;
  std::string_view text;  ///< Its place in the source.
  Number number;
};

/// The syntax trees of all statements, with each node after its operands, so that a loop with a stack can
/// walk them whatever their depth. Throws ValueError for bad syntax.
std::vector<Syntax> parse(const Source& source);

}  // namespace tvjit::text
