#include "runtime/frontends/tv/parser.h"

#include <optional>
#include <utility>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringSwitch.h>
#include <llvm/Support/SaveAndRestore.h>

namespace tvjit::text {
namespace {

using Kind = Token::Kind;

constexpr int kComparison = 1;
constexpr int kPrefix = 8;

/// How tightly a binary operator binds, or 0 for any other text. `**` has rules of its own.
int precedence_of(llvm::StringRef symbol) {
  return llvm::StringSwitch<int>(symbol)
      .Cases("<", "<=", ">", ">=", "==", "!=", kComparison)
      .Case("|", 2)
      .Case("^", 3)
      .Case("&", 4)
      .Cases("<<", ">>", 5)
      .Cases("+", "-", 6)
      .Cases("*", "/", "//", "%", "@", 7)
      .Default(0);
}

/// What to do without a part of Python.
llvm::StringRef advice_for(llvm::StringRef token) {
  return llvm::StringSwitch<llvm::StringRef>(token)
      .Cases("import", "from", "; a program needs no imports")
      .Cases("and", "or", "not", "; use &, | and ~")
      .Cases("if", "else", "; use where(condition, a, b)")
      .Cases("for", "while", "def", "lambda", "class", "; a program has no loops or definitions")
      .Case("return", "; use output(...)")
      .Default("");
}

bool is_augmented_assignment(const Token& token) {
  return token.kind == Kind::Symbol && token.text.size() > 1 && token.text.ends_with('=') &&
         precedence_of(token.text) == 0;
}

class Parser {
 public:
  explicit Parser(const Source& source) : source_(source), lexer_(source), token_(lexer_.next()) {}

  std::vector<Syntax> program() {
    while (token_.kind != Kind::End) {
      if (!at_end_of_statement()) statement();
      if (!at_end_of_statement()) expected("the end of the statement");
      advance();
    }
    return std::move(nodes_);
  }

 private:
  using Rule = void (Parser::*)();

  void statement() {
    const size_t first = nodes_.size();
    const std::string_view start = token_.text;
    expressions();
    if (token_.is("="))
      assignment(first);
    else if (is_augmented_assignment(token_))
      augmented_assignment(first);
    else
      emit(Form::Discard, start);
  }

  void assignment(size_t first) {
    const llvm::SmallVector<std::string_view> names = targets(first);
    const bool unpacks = nodes_.back().form != Form::Name;
    nodes_.resize(first);
    const Token equals = advance();
    expressions();
    if (unpacks) emit(Form::Unpack, equals.text, static_cast<int>(names.size()));
    for (const std::string_view name : names) emit(Form::Assign, name);
  }

  void augmented_assignment(size_t first) {
    const llvm::SmallVector<std::string_view> names = targets(first);
    if (nodes_.back().form != Form::Name) expected("'='");
    const std::string_view symbol = advance().text;
    expressions();
    emit(Form::Binary, symbol.substr(0, symbol.size() - 1));
    emit(Form::Assign, names[0]);
  }

  /// The names in the nodes from `first`, which were read as an expression before an `=` showed.
  [[nodiscard]] llvm::SmallVector<std::string_view> targets(size_t first) const {
    llvm::ArrayRef<Syntax> nodes = llvm::ArrayRef(nodes_).drop_front(first);
    if (nodes.back().form == Form::Subscript)
      source_.fail_at(nodes.back().text,
                      "a program cannot write in place; use x = x.put(index, values, axis)");
    if (nodes.back().form == Form::Tuple || nodes.back().form == Form::List) nodes = nodes.drop_back();
    llvm::SmallVector<std::string_view> names;
    for (const Syntax& node : nodes) {
      if (node.form != Form::Name || is_keyword(node.text))
        source_.fail_at(node.text, "only a name can be assigned to");
      names.push_back(node.text);
    }
    return names;
  }

  /// One expression, or a tuple with no brackets.
  void expressions() { tuple_of(&Parser::item, token_.text); }

  /// One `element`, or a tuple of them if there is a comma.
  void tuple_of(Rule element, std::string_view place) {
    (this->*element)();
    if (accept(","))
      emit(Form::Tuple, place, 1 + sequence_of(element));
    else if (nodes_.back().form == Form::Spread)
      expected("',' after an item with '*'");
  }

  /// Any number of `element`, with commas between and perhaps one after.
  int sequence_of(Rule element) {
    int count = 0;
    while (!at_end_of_statement() && !token_.is(")") && !token_.is("]") && !token_.is("=")) {
      (this->*element)();
      ++count;
      if (!accept(",")) break;
    }
    return count;
  }

  void item() {
    const std::optional<Token> star = accept("*");
    expression();
    if (star) emit(Form::Spread, star->text);
  }

  void argument() {
    if (token_.kind != Kind::Name || !Lexer(lexer_).next().is("=")) return item();
    const Token name = advance();
    advance();
    expression();
    emit(Form::Keyword, name.text);
  }

  void subscript() {
    if (!token_.is(":"))
      item();
    else
      emit(Form::None, token_.text);
    if (nodes_.back().form == Form::Spread) return;
    const std::optional<Token> colon = accept(":");
    if (!colon) return;
    slice_bound();
    if (accept(":"))
      slice_bound();
    else
      emit(Form::None, token_.text);
    emit(Form::Slice, colon->text);
  }

  void slice_bound() {
    if (token_.is(":") || token_.is(",") || token_.is("]")) return emit(Form::None, token_.text);
    expression();
  }

  /// Takes the binary operators that bind at least as tightly as `least`.
  void expression(int least = kComparison) {
    prefixed();
    bool has_compared = false;
    while (token_.kind == Kind::Symbol && precedence_of(token_.text) >= least) {
      const int precedence = precedence_of(token_.text);
      if (precedence == kComparison && std::exchange(has_compared, true))
        source_.fail_at(token_.text, "comparisons do not chain; write (a < b) & (b < c)");
      const Token symbol = advance();
      expression(precedence + 1);
      emit(Form::Binary, symbol.text);
    }
  }

  /// All recursion of unbounded depth passes through here.
  void prefixed() {
    if (depth_ > kMaxNesting)
      source_.fail_at(token_.text, "more than {0} levels of nesting; name a part of the expression",
                      kMaxNesting);
    const llvm::SaveAndRestore deeper(depth_, depth_ + 1);
    if (token_.is("-") || token_.is("+") || token_.is("~")) {
      const Token symbol = advance();
      expression(kPrefix);
      return emit(Form::Unary, symbol.text);
    }
    atom();
    suffixes();
    if (const std::optional<Token> power = accept("**")) {
      expression(kPrefix);
      emit(Form::Binary, power->text);
    }
  }

  void suffixes() {
    while (true) {
      if (accept(".")) {
        if (token_.kind != Kind::Name) expected("the name of a method");
        name_or_call(Form::Attribute, Form::Method);
      } else if (const std::optional<Token> open = accept("[")) {
        tuple_of(&Parser::subscript, open->text);
        close(*open, "]");
        emit(Form::Subscript, open->text);
      } else {
        return;
      }
    }
  }

  void name_or_call(Form plain, Form called) {
    const Token name = advance();
    const std::optional<Token> open = accept("(");
    if (!open) return emit(plain, name.text);
    const int count = sequence_of(&Parser::argument);
    close(*open, ")");
    emit(called, name.text, count);
  }

  void atom() {
    const Token first = token_;
    if (first.kind == Kind::Name) return name();
    if (first.kind == Kind::String) return emit(Form::String, advance().text);
    if (first.kind == Kind::Number) {
      nodes_.push_back({Form::Number, 0, first.text, number_of(source_, first.text)});
      advance();
    } else if (accept("...")) {
      emit(Form::Ellipsis, first.text);
    } else if (accept("[")) {
      emit(Form::List, first.text, sequence_of(&Parser::item));
      close(first, "]");
    } else if (accept("(")) {
      if (token_.is(")"))
        emit(Form::Tuple, first.text);
      else
        tuple_of(&Parser::item, first.text);
      close(first, ")");
    } else {
      expected("a value");
    }
  }

  void name() {
    if (token_.text == "None") return emit(Form::None, advance().text);
    if (is_keyword(token_.text) && token_.text != "True" && token_.text != "False") expected("a value");
    name_or_call(Form::Name, Form::Call);
  }

  void close(const Token& open, std::string_view closer) {
    if (accept(closer)) return;
    // A bracket that was left open swallows the line break, so the trouble shows first on a later line.
    const llvm::StringRef gap(previous_end_, token_.text.data() - previous_end_);
    if (token_.kind == Kind::End || (token_.kind == Kind::Name && gap.ends_with("\n")))
      source_.fail_at(open.text, "this '{0}' is never closed", open.text);
    expected(format("',' or '{0}'", closer));
  }

  [[noreturn]] void expected(std::string_view what) const {
    const bool has_ended = token_.kind == Kind::End || token_.kind == Kind::Newline;
    source_.fail_at(token_.text, "expected {0}, but found {1}{2}", what,
                    has_ended ? "the end of the line" : quote(token_.text), advice_for(token_.text));
  }

  [[nodiscard]] bool at_end_of_statement() const {
    return token_.kind == Kind::Newline || token_.kind == Kind::End || token_.is(";");
  }

  Token advance() {
    previous_end_ = token_.text.data() + token_.text.size();
    return std::exchange(token_, lexer_.next());
  }

  std::optional<Token> accept(std::string_view symbol) {
    return token_.is(symbol) ? std::optional(advance()) : std::nullopt;
  }

  void emit(Form form, std::string_view place, int count = 0) { nodes_.push_back({form, count, place, {}}); }

  const Source& source_;
  Lexer lexer_;
  Token token_;
  const char* previous_end_ = nullptr;
  int depth_ = 0;
  std::vector<Syntax> nodes_;
};

}  // namespace

std::vector<Syntax> parse(const Source& source) {
  if (source.text.size() > kMaxTextBytes)
    fail("{0}: a program may have at most {1} MiB of text; pass large tables as inputs", source.name,
         kMaxTextBytes >> 20);
  return Parser(source).program();
}

}  // namespace tvjit::text
