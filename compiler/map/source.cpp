#include "compiler/map/source.h"

#include <llvm/ADT/StringExtras.h>

#include "compiler/fuse/batch.h"
#include "compiler/index/value.h"
#include "compiler/support/fail.h"

namespace tvjit {
namespace {

/// Those of C++ too, since it includes C's headers.
constexpr const char* kCKeywords =
    "alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t "
    "class co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue "
    "decltype default delete do double dynamic_cast else enum explicit export extern false float for friend "
    "goto if inline int long main mutable namespace new noexcept not not_eq nullptr operator or or_eq "
    "private protected public register reinterpret_cast requires restrict return short signed sizeof static "
    "static_assert static_cast struct switch template this thread_local throw true try typedef typeid "
    "typename typeof union unsigned using virtual void volatile wchar_t while xor xor_eq";
constexpr const char* kPythonKeywords =
    "False None True and as assert async await break class continue def del elif else except finally for "
    "from global if import in is lambda nonlocal not or pass raise return try while with yield";

/// The same map for any number of items, which is the one parameter.
CaseMap for_any_batch(Arena& arena, const CaseMap& map, int64_t batch) {
  const Cases split = substitute(map.cases, item_coordinates(arena, map.shape, batch));
  llvm::SmallVector<Expr> loads;
  for (const auto& [condition, offset] : split) loads.push_back(load(0, DType::U8, offset, condition));
  const auto own_stride = [&](int /*buffer*/) {
    const auto stride = stride_along(split[0].offset, kBatchAxis);
    return map.source                        ? std::optional(map.source->strides[0])
           : stride && (*stride)->number > 0 ? constant_of(*stride)
                                             : std::nullopt;
  };
  batch_strides(loads, own_stride, [](int /*buffer*/) { return "the source"; });

  const int64_t rows = map.shape[0] / batch;
  const Expr row = arena.axis(0, Range{0, INT64_MAX - 1}),
             inside = less(row, arena.parameter({0, INT64_MAX - 1}, batch) * rows);
  Coordinates coordinates(kBatchAxis + 1);
  coordinates[0] = remainder(row, rows);
  coordinates[kBatchAxis] = quotient(row, rows);
  CaseMap result{map.shape, substitute(split, coordinates)};
  for (Case& each : result.cases) each.condition = both(inside, each.condition);
  return result;
}

/// The text of a map, less what the languages spell differently.
struct MapFunction {
  std::vector<std::string> parameters, unused, statements;
  std::string offset, valid;
};

/// At most one case holds, so the offset is the sum of each case's times its flag.
MapFunction function_of(Arena& arena, const CaseMap& map, Language language) {
  IndexSource source(language, {"batch"});
  MapFunction function;
  std::vector<std::string> flags, offsets, tests;
  AxisSet used = 0;
  for (const auto& [condition, offset] : map.cases) {
    used |= condition->axes | offset->axes;
    flags.push_back(map.cases.size() == 1 ? "valid" : format("case{0}", flags.size()));
    tests.push_back(format(language == Language::Python ? "{0} = {1}" : "const int {0} = {1};", flags.back(),
                           source(condition)));
    offsets.push_back(is_true(condition) ? source(offset)
                                         : format("({0}) * {1}", source(offset), flags.back()));
  }
  function.valid = flags.empty() ? source(arena.truth(false)) : llvm::join(flags, " | ");
  function.offset = offsets.empty() ? "0" : llvm::join(offsets, " + ");
  function.statements = source.definitions();
  llvm::append_range(function.statements, tests);
  for (int axis = 0; axis < map.shape.size(); ++axis) {
    function.parameters.push_back(format("i{0}", axis));
    if ((used & axis_bit(axis)) == 0) function.unused.push_back(function.parameters.back());
  }
  return function;
}

std::string print_python(const MapFunction& function, const std::string& name, const std::string& shape) {
  std::string text = format("def {0}({1}):\n", name, llvm::join(function.parameters, ", "));
  text += format("    # The offset of a point of {0}, or 0, and whether it has one.\n", shape);
  for (const std::string& statement : function.statements) text += format("    {0}\n", statement);
  return text + format("    return {0}, {1}\n", function.offset, function.valid);
}

std::string print_c(const MapFunction& function, const std::string& name, const std::string& shape,
                    Language language) {
  std::string text = format(
      "/* Sets the offset of a point of {0}, or 0, and returns whether it has one. */\n{1} {2}(", shape,
      language == Language::Cuda ? "__host__ __device__ inline bool" : "static inline int", name);
  for (const std::string& parameter : function.parameters) text += format("long long {0}, ", parameter);
  text += "long long* offset) {\n";
  for (const std::string& parameter : function.unused) text += format("  (void){0};\n", parameter);
  for (const std::string& statement : function.statements) text += format("  {0}\n", statement);
  return text + format("  *offset = {0};\n  return {1};\n}\n", function.offset, function.valid);
}

}  // namespace

std::string IndexSource::operand(Expr expr) {
  const std::string text = (*this)(expr);
  return llvm::StringRef(text).find_first_of(" -") == llvm::StringRef::npos ? text : "(" + text + ")";
}

std::string IndexSource::sum(Expr expr) {
  std::string text;
  const auto append = [&](int64_t number, const std::string& factor) {
    text += text.empty() ? (number < 0 ? "-" : "") : (number < 0 ? " - " : " + ");
    const std::string digits = llvm::StringRef(std::to_string(number)).ltrim('-').str();
    text += factor.empty() ? digits : digits == "1" ? factor : digits + " * " + factor;
  };
  for (Term term : terms_by_axis(expr)) append(term.coefficient, (*this)(term.atom));
  if (expr->number != 0 || text.empty()) append(expr->number, "");
  return text;
}

std::string IndexSource::define(Expr expr, const std::string& value) {
  const std::string name = format("t{0}", definitions_.size());
  definitions_.push_back(
      format(language_ == Language::Python ? "{0} = {1}" : "const long long {0} = {1};", name, value));
  return names_[expr] = name;
}

std::string IndexSource::word(Expr expr) {
  if (names_.contains(expr)) return names_.at(expr);
  const std::string text = (*this)(expr);
  return text.find(' ') == std::string::npos ? text : define(expr, text);
}

std::string IndexSource::minimum(Expr a, Expr b) {
  if (language_ != Language::Python) {
    const std::string left = word(a);
    return format("{0} < {1} ? {0} : {1}", left, word(b));
  }
  // No function for a minimum is common to integers, NumPy and Triton.
  if (constant_of(a)) std::swap(a, b);
  const std::string excess = format("{0} * ({0} < 0)", word(a - b));
  return constant_of(b) == 0 ? excess : format("{0} + {1}", (*this)(b), excess);
}

std::string IndexSource::atom(Expr expr) {
  const bool is_python = language_ == Language::Python;
  if (expr->kind == Kind::Minimum) return minimum(expr[0], expr[1]);
  const std::string a = operand(expr[0]), b = operand(expr[1]);
  if (expr->kind == Kind::Product) return format("{0} * {1}", a, b);
  if (expr->kind == Kind::Bitwise)
    return format("{0} {1} {2}", a, info_of(static_cast<Op>(expr->number)).symbol, b);
  invariant(expr->kind == Kind::Quotient, "an index outside a kernel loads nothing");
  const char* over = is_python ? "//" : "/";
  if (expr[0]->range.low >= 0) return format("{0} {1} {2}", a, over, b);
  if (const auto divisor = constant_of(expr[1]); divisor && expr[0]->range.has_low()) {
    const int64_t lift = -floor_div(expr[0]->range.low, *divisor);
    return format("{0} {1} {2} - {3}", operand(expr[0] + expr[1] * lift), over, b, lift);
  }
  return format("({0} - ({0} % {2} + {2}) % {2}) {1} {2}", a, over, b);
}

std::string IndexSource::operator()(Expr expr) {
  const bool is_python = language_ == Language::Python;
  switch (expr->kind) {
    case Kind::Sum: return sum(expr);
    case Kind::Axis: return format("i{0}", expr->number);
    case Kind::Parameter: return parameters_[expr->number];
    case Kind::Truth:
      return is_python ? (expr->number != 0 ? "True" : "False") : std::to_string(expr->number);
    case Kind::NonNegative:
      if (expr[0]->coefficients[0] < 0)
        return format("({0} <= {1})", sum(-variable_part(expr[0])), expr[0]->number);
      return format("({0} >= {1})", sum(variable_part(expr[0])), -expr[0]->number);
    case Kind::Both: {
      const std::string left = (*this)(expr[0]);
      return format("{0} {1} {2}", left, is_python ? "&" : "&&", (*this)(expr[1]));
    }
    default: return names_.contains(expr) ? names_.at(expr) : define(expr, atom(expr));
  }
}

void check_identifier(std::string_view name, Language language) {
  if (name.empty() || llvm::isDigit(name[0]) ||
      !llvm::all_of(name, [](char c) { return llvm::isAlnum(c) || c == '_'; }))
    fail("the name \"{0}\" must be an identifier: ASCII letters, digits and _, and no digit first", name);
  const bool is_python = language == Language::Python;
  if (llvm::is_contained(llvm::split(is_python ? kPythonKeywords : kCKeywords, ' '), llvm::StringRef(name)))
    fail("the name \"{0}\" is reserved in {1}; choose another", name, is_python ? "Python" : "C or C++");
}

std::string print_map(Arena& arena, const CaseMap& given, Language language, const SourceOptions& options) {
  check_identifier(options.name, language);
  const Dims& leading = given.source ? given.source->dims : given.shape;
  const int64_t batch = leading.empty() ? 0 : leading[0];
  const CaseMap map = options.any_batch ? for_any_batch(arena, given, batch) : given;
  MapFunction function = function_of(arena, map, language);
  if (options.any_batch) function.parameters.emplace_back("batch");
  const std::string shape = options.any_batch ? batched_shape(map.shape, batch) : to_string(map.shape);
  return language == Language::Python ? print_python(function, options.name, shape)
                                      : print_c(function, options.name, shape, language);
}

}  // namespace tvjit
