// Expressions as text for people.
#include <llvm/ADT/StringExtras.h>

#include "compiler/index/index_mode.h"
#include "compiler/index/rewrite.h"
#include "compiler/support/fail.h"
#include "tvjit/op.h"

namespace tvjit {
namespace {

class Printer {
 public:
  explicit Printer(Expr root) : root_(root) {}

  std::string print() {
    // A first pass counts how often each part is printed, so that the second can name the long ones that
    // recur.
    bare(root_);
    texts_.clear();
    is_counting_ = false;
    const std::string text = bare(root_);
    return names_.empty() ? text : format("{0} where {1}", text, llvm::join(names_, ", "));
  }

 private:
  struct Text {
    std::string text;
    bool is_compound = false;  ///< Needs brackets as an operand.
  };

  const Text& text_of(Expr expr) {
    constexpr size_t kLong = 40;
    if (is_counting_) ++uses_[expr];
    if (!texts_.contains(expr)) {
      Text made = spell(expr);
      if (is_counting_) {
        made = {};
      } else if (uses_[expr] > 1 && made.text.size() > kLong) {
        names_.push_back(format("t{0} = {1}", names_.size(), made.text));
        made = {format("t{0}", names_.size() - 1)};
      }
      texts_[expr] = std::move(made);
    }
    return texts_[expr];
  }

  std::string bare(Expr expr) { return text_of(expr).text; }

  std::string operand(Expr expr) {
    const Text& found = text_of(expr);
    return found.is_compound ? "(" + found.text + ")" : found.text;
  }

  Text infix(Expr a, std::string_view symbol, Expr b) {
    const std::string left = operand(a);
    return {format("{0} {1} {2}", left, symbol, operand(b)), true};
  }

  Text call(std::string_view name, llvm::ArrayRef<Expr> operands) {
    std::vector<std::string> texts;
    for (Expr each : operands) texts.push_back(bare(each));
    return {format("{0}({1})", name, llvm::join(texts, ", "))};
  }

  /// Takes `factor * (A - m (A / m))` out of `sum` where that shortens it, and returns the factor or 0.
  static int64_t take_remainder(Expr& sum, Expr atom) {
    if (atom->kind != Kind::Quotient) return 0;
    const int64_t divisor = constant_of(atom[1]).value_or(1);
    for (Term term : terms_of(sum)) {
      if (term.atom != atom || divisor == 1 || term.coefficient % divisor != 0) continue;
      const int64_t factor = -term.coefficient / divisor;
      const Expr rest =
          SumBuilder(*sum->arena).add(sum).add(atom, -term.coefficient).add(atom[0], -factor).build();
      if (rest->operands.size() + 1 >= sum->operands.size()) return 0;
      sum = rest;
      return factor;
    }
    return 0;
  }

  std::pair<int64_t, Text> spell_term(Term term) {
    if (term.atom->kind != Kind::Minimum || term.coefficient > 0)
      return {term.coefficient, text_of(term.atom)};
    return {-term.coefficient, call("max", {-term.atom[0], -term.atom[1]})};
  }

  Text spell_sum(Expr sum) {
    if (sum->operands.size() == 1 && sum->coefficients[0] == 1 && sum->number == 0) return text_of(sum[0]);
    std::vector<std::pair<int64_t, Text>> parts;
    for (Expr atom : llvm::reverse(sum->operands))
      if (const int64_t factor = take_remainder(sum, atom))
        parts.emplace_back(factor, infix(atom[0], "%", atom[1]));
    const auto terms = terms_by_axis(sum);
    for (Term term : llvm::reverse(terms)) parts.push_back(spell_term(term));
    std::ranges::reverse(parts);
    if (parts.size() == 1 && parts[0].first == 1 && sum->number == 0) return parts[0].second;

    std::string text;
    const auto sign = [&](int64_t value) {
      return text.empty() ? (value < 0 ? "-" : "") : (value < 0 ? " - " : " + ");
    };
    for (const auto& [coefficient, part] : parts) {
      text += sign(coefficient);
      if (std::abs(coefficient) != 1) text += format("{0} * ", std::abs(coefficient));
      text += part.is_compound ? "(" + part.text + ")" : part.text;
    }
    if (sum->number != 0 || text.empty())
      text += sign(sum->number) + llvm::StringRef(std::to_string(sum->number)).ltrim('-').str();
    return {text, !parts.empty()};
  }

  Text spell_operation(Expr expr) {
    const OpInfo& info = info_of(static_cast<Op>(expr->number));
    if (info.symbol.empty()) return call(info.name, expr->operands);
    return info.arity == 1 ? Text{std::string(info.symbol) + operand(expr[0]), true}
                           : infix(expr[0], info.symbol, expr[1]);
  }

  Text spell(Expr expr) {
    constexpr std::array kLookups{"checked", "wrapped", "clipped", "skipped", "checked", "index"};
    switch (expr->kind) {
      case Kind::Sum: return spell_sum(expr);
      case Kind::Axis: return {format("i{0}", expr->number)};
      case Kind::Parameter: return {format("p{0}", expr->number)};
      case Kind::Product: return {infix(expr[0], "*", expr[1]).text};
      case Kind::Quotient: return infix(expr[0], "//", expr[1]);
      case Kind::Minimum: return call("min", expr->operands);
      case Kind::Bitwise:
      case Kind::Apply: return spell_operation(expr);
      case Kind::Lookup: return call(kLookups[expr->number], expr->operands.take_front(2));
      case Kind::Truth: return {expr->number != 0 ? "True" : "False"};
      case Kind::NonNegative:
        if (expr[0]->coefficients[0] < 0)
          return {format("{0} <= {1}", bare(-variable_part(expr[0])), expr[0]->number), true};
        return {format("{0} >= {1}", bare(variable_part(expr[0])), -expr[0]->number), true};
      case Kind::Both: return {bare(expr[0]) + " and " + bare(expr[1]), true};
      case Kind::IsSet:
      case Kind::FromIndex: return text_of(expr[0]);
      case Kind::Constant: return {std::to_string(expr->number)};
      case Kind::Scalar: return {format("s{0}", expr->number)};
      case Kind::Load: return {format("b{0}[{1}]", expr->number, bare(expr[0]))};
      case Kind::Choose: {
        const std::string condition = bare(expr[0]), chosen = operand(expr[1]);
        return {format("{0} if {1} else {2}", chosen, condition, bare(expr[2])), true};
      }
      case Kind::Cast: return call(name_of(expr->type), expr->operands);
      case Kind::Bitcast: return call(format("bits_as_{0}", expr->type), expr->operands);
      case Kind::Winner: return call("winner", expr->operands);
      case Kind::Folded: return {format("f{0}", expr->number)};
    }
    __builtin_unreachable();
  }

  Expr root_;
  bool is_counting_ = true;
  llvm::DenseMap<Expr, int> uses_;
  llvm::DenseMap<Expr, Text> texts_;
  std::vector<std::string> names_;
};

}  // namespace

std::string to_string(Expr expr) { return Printer(expr).print(); }

}  // namespace tvjit
