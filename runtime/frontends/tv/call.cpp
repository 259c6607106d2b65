#include "runtime/frontends/tv/call.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSet.h>

#include "compiler/support/fail.h"
#include "runtime/frontends/tv/advice.h"

namespace tvjit::program {
namespace {

/// The value of a default in a signature.
Value default_of(llvm::StringRef text) {
  if (text == "None") return None{};
  if (text == "False") return false;
  if (const std::optional<DType> type = find_dtype(text)) return *type;
  if (int64_t number = 0; !text.getAsInteger(10, number)) return Wide{number};
  return std::string_view(text.trim('"'));
}

Value gather(llvm::ArrayRef<Given> given) {
  if (given.size() == 1 && given[0].value.list()) return given[0].value;
  std::vector<Value> items;
  for (const Given& argument : given) items.push_back(argument.value);
  return make_sequence(Sequence::Kind::Tuple, std::move(items));
}

}  // namespace

Arguments::Arguments(std::string_view operation, std::string_view signature, llvm::ArrayRef<Given> given) {
  const auto refuse = [&](const std::string& problem) {
    fail<TypeError>("{0}: {1}; it is called as {0}({2}){3}", operation, problem, signature,
                    call_advice(operation));
  };
  llvm::ArrayRef<Given> plain =
      given.take_while([](const Given& argument) { return argument.keyword.empty(); });
  std::vector<Given> named = given.drop_front(plain.size());
  llvm::StringSet<> seen;
  for (const Given& argument : named) {
    if (argument.keyword.empty()) refuse("an argument with no keyword follows one with a keyword");
    if (!seen.insert(argument.keyword).second) refuse(format("`{0}` is given twice", argument.keyword));
  }

  llvm::SmallVector<llvm::StringRef, 5> parameters;
  llvm::SplitString(signature, parameters, ", ");
  std::string_view missing;
  for (const llvm::StringRef parameter : parameters) {
    const auto [name, fallback] = parameter.split('=');
    const auto match = llvm::find_if(
        named, [&, name = name](const Given& argument) { return name == llvm::StringRef(argument.keyword); });
    Value value;
    if (name.starts_with("**")) {
      for (const Given& argument : std::exchange(named, {}))
        keywords_.push_back({argument.value, operation, argument.keyword});
    } else if (name.starts_with("*")) {
      value = gather(std::exchange(plain, {}));
    } else if (!plain.empty()) {
      if (match != named.end()) refuse(format("`{0}` is given twice", name));
      value = plain.front().value;
      plain = plain.drop_front();
    } else if (match != named.end()) {
      value = match->value;
      named.erase(match);
    } else if (!fallback.empty()) {
      value = default_of(fallback);
    } else if (missing.empty()) {
      missing = name;
    }
    bound_.push_back({std::move(value), operation, name.ltrim('*')});
  }
  if (!named.empty()) refuse(format("there is no keyword `{0}`", named[0].keyword));
  if (!plain.empty()) refuse("there are too many arguments");
  if (!missing.empty()) refuse(format("`{0}` is missing", missing));
}

}  // namespace tvjit::program
