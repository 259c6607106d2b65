#include "runtime/frontends/tv/call.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringSet.h>

#include "compiler/support/fail.h"

namespace tvjit::program {
namespace {

using registry::Kind;
using registry::Parameter;

Value gather(llvm::ArrayRef<Given> given) {
  if (given.size() == 1 && given[0].value.list()) return given[0].value;
  std::vector<Value> items;
  for (const Given& argument : given) items.push_back(argument.value);
  return make_sequence(Sequence::Kind::Tuple, std::move(items));
}

template <class T>
std::vector<T> each(const Argument& list, T (Argument::*convert)() const) {
  std::vector<T> items;
  for (const Argument& item : list.items()) items.push_back((item.*convert)());
  return items;
}

registry::Argument convert(const Argument& given, const Parameter& parameter, const Matched& call) {
  if (parameter.may_be_none && given.is_none()) return registry::None{};
  const Sequence* list = given.value.list();
  switch (parameter.kind) {
    case Kind::Tensor: return given.tensor();
    case Kind::Index: return registry::Index{given.tensor()};
    case Kind::Constant: return registry::Constant{given.constant(call.arguments[0]->dtype())};
    case Kind::Operand: {
      // A number takes its type from a tensor beside it. With none there, it has to be one itself.
      const auto has_type = [](const auto& other) {
        return other && (other->value.list() || other->value.template as<Tensor>());
      };
      return llvm::any_of(call.arguments, has_type) ? given.operand() : Operand(given.tensor());
    }
    case Kind::Values: return registry::Values{given.operand()};
    case Kind::Tensors: return each(given, &Argument::tensor);
    case Kind::Number: return given.scalar();
    case Kind::Numbers: return each(given, &Argument::scalar);
    case Kind::Integer: return given.integer();
    case Kind::Axis: return given.axis();
    case Kind::Integers: return given.integers();
    case Kind::Counts: return list ? registry::Counts(given.integers()) : registry::Counts(given.integer());
    case Kind::Rows:
      if (list && (list->items.empty() || list->items[0].list())) return each(given, &Argument::integers);
      return std::vector{given.integers()};
    case Kind::Sizes: {
      registry::Sizes sizes;
      for (const Argument& size : call.keywords) sizes.emplace_back(size.role, size.integer());
      return sizes;
    }
    case Kind::Flag: return given.flag();
    case Kind::Type: return given.dtype();
    case Kind::Text: return given.string();
    case Kind::Mode: return registry::mode_named(given.operation, given.string(), parameter.modes);
  }
  llvm_unreachable("every kind has a conversion");
}

}  // namespace

Matched::Matched(const registry::Entry& entry, llvm::ArrayRef<Given> given) {
  llvm::ArrayRef<Given> plain =
      given.take_while([](const Given& argument) { return argument.keyword.empty(); });
  std::vector<Given> named = given.drop_front(plain.size());
  llvm::StringSet<> seen;
  for (const Given& argument : named) {
    if (argument.keyword.empty()) entry.refuse("an argument with no keyword follows one with a keyword");
    if (!seen.insert(argument.keyword).second) entry.refuse(format("`{0}` is given twice", argument.keyword));
  }

  std::string_view missing;
  for (const Parameter& parameter : entry.parameters) {
    // The tensor before the dot has no name, so that `**name` can take any.
    const bool is_self = entry.form != registry::Form::Function && arguments.empty();
    const auto match = is_self ? named.end() : std::ranges::find(named, parameter.name, &Given::keyword);
    std::optional<Value> value;
    if (parameter.takes == Parameter::Takes::Keywords) {
      for (const Given& argument : std::exchange(named, {}))
        keywords.push_back({argument.value, entry.name, argument.keyword});
      value = None{};
    } else if (parameter.takes == Parameter::Takes::Rest) {
      value = gather(std::exchange(plain, {}));
    } else if (!plain.empty()) {
      if (match != named.end()) entry.refuse(format("`{0}` is given twice", parameter.name));
      value = plain.front().value;
      plain = plain.drop_front();
    } else if (match != named.end()) {
      value = match->value;
      named.erase(match);
    } else if (parameter.fallback_text.empty() && missing.empty()) {
      missing = parameter.name;
    }
    arguments.push_back(value ? std::optional(Argument{std::move(*value), entry.name, parameter.name})
                              : std::nullopt);
  }
  if (!named.empty()) entry.refuse(format("there is no keyword `{0}`", named[0].keyword));
  if (!plain.empty()) entry.refuse("there are too many arguments");
  if (!missing.empty()) entry.refuse(format("`{0}` is missing", missing));
}

registry::Results call_entry(const registry::Entry& entry, llvm::ArrayRef<Given> given) {
  const Matched call(entry, given);
  llvm::SmallVector<registry::Argument, 6> converted;
  for (auto [argument, parameter] : llvm::zip(call.arguments, entry.parameters))
    converted.push_back(argument ? convert(*argument, parameter, call) : parameter.fallback);
  return entry.run(converted);
}

}  // namespace tvjit::program
