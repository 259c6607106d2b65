#include "compiler/codegen/index_source.h"

#include <llvm/ADT/StringExtras.h>

#include "compiler/fuse/batch.h"
#include "compiler/index/value.h"
#include "compiler/support/fail.h"

namespace tvjit {
namespace {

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
  batch_strides(loads, own_stride);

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
  for (Term term : terms_of(expr)) append(term.coefficient, (*this)(term.atom));
  if (expr->number != 0 || text.empty()) append(expr->number, "");
  return text;
}

std::string IndexSource::atom(Expr expr) {
  const bool is_python = language_ == Language::Python;
  const std::string a = operand(expr[0]), b = operand(expr[1]);
  if (expr->kind == Kind::Product) return format("{0} * {1}", a, b);
  if (expr->kind == Kind::Bitwise)
    return format("{0} {1} {2}", a, info_of(static_cast<Op>(expr->number)).symbol, b);
  if (expr->kind == Kind::Minimum)
    return format(is_python ? "{1} + ({0} - {1}) * ({0} < {1})" : "{0} < {1} ? {0} : {1}", a, b);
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
    default:
      if (!names_.contains(expr)) {
        const std::string value = atom(expr), name = format("t{0}", definitions_.size());
        definitions_.push_back(format(is_python ? "{0} = {1}" : "const long long {0} = {1};", name, value));
        names_[expr] = name;
      }
      return names_.at(expr);
  }
}

void check_identifier(std::string_view name) {
  if (name.empty() || llvm::isDigit(name[0]) ||
      !llvm::all_of(name, [](char c) { return llvm::isAlnum(c) || c == '_'; }))
    fail("the name \"{0}\" must be an identifier: ASCII letters, digits and _, and no digit first", name);
}

std::string print_map(Arena& arena, const CaseMap& given, Language language, const SourceOptions& options) {
  check_identifier(options.name);
  const Dims& leading = given.source ? given.source->dims : given.shape;
  const int64_t batch = leading.empty() ? 0 : leading[0];
  const CaseMap map = options.any_batch ? for_any_batch(arena, given, batch) : given;
  const bool is_python = language == Language::Python;
  IndexSource source(language, {"batch"});
  std::vector<std::string> results, flags, offsets, parameters;
  for (const auto& [condition, offset] : map.cases) {
    const std::string flag = map.cases.size() == 1 ? "valid" : format("case{0}", flags.size());
    results.push_back(format(is_python ? "{0} = {1}" : "const int {0} = {1};", flag, source(condition)));
    flags.push_back(flag);
    offsets.push_back(is_true(condition) ? source(offset) : format("({0}) * {1}", source(offset), flag));
  }
  const std::string valid = flags.empty() ? source(arena.truth(false)) : llvm::join(flags, " | ");
  const std::string offset = offsets.empty() ? "0" : llvm::join(offsets, " + ");
  results.insert(results.begin(), source.definitions().begin(), source.definitions().end());

  for (int axis = 0; axis < map.shape.size(); ++axis) parameters.push_back(format("i{0}", axis));
  if (options.any_batch) parameters.emplace_back("batch");
  std::string shape = to_string(map.shape);
  if (options.any_batch)
    shape.replace(1, std::to_string(map.shape[0]).size(),
                  map.shape[0] == batch ? "batch" : format("{0} * batch", map.shape[0] / batch));

  if (is_python) {
    results.push_back(format("return {0}, {1}", offset, valid));
    return format(
        "def {0}({1}):\n    # The offset of a point of {2}, or 0, and whether it has one. Takes integers, or "
        "arrays of them.\n    {3}\n",
        options.name, llvm::join(parameters, ", "), shape, llvm::join(results, "\n    "));
  }
  AxisSet used = 0;
  for (const Case& each : map.cases) used |= each.condition->axes | each.offset->axes;
  for (int axis = map.shape.size() - 1; axis >= 0; --axis)
    if ((used & axis_bit(axis)) == 0) results.insert(results.begin(), format("(void)i{0};", axis));
  for (std::string& parameter : parameters) parameter.insert(0, "long long ");
  parameters.emplace_back("long long* offset");
  results.push_back(format("*offset = {0};", offset));
  results.push_back(format("return {0};", valid));
  return format(
      "/* Sets the offset of a point of {0}, or 0, and returns whether it has one. */\n{1} {2}({3}) {{\n  "
      "{4}\n}\n",
      shape, language == Language::Cuda ? "__host__ __device__ inline bool" : "static inline int",
      options.name, llvm::join(parameters, ", "), llvm::join(results, "\n  "));
}

}  // namespace tvjit
