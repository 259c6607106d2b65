// Reads the spellings of the table into entries.
#include <llvm/ADT/StringExtras.h>

#include "compiler/support/fail.h"
#include "compiler/support/text.h"
#include "runtime/ops/row.h"
#include "runtime/process/once.h"

namespace tvjit::registry {
namespace {

Argument fallback_of(const Parameter& parameter) {
  const std::string& text = parameter.fallback_text;
  if (text.empty() || text == "None") return None{};
  switch (parameter.kind) {
    case Kind::Number: return Scalar(std::stoll(text));
    case Kind::Integer: return int64_t{std::stoll(text)};
    case Kind::Axis: return std::stoi(text);
    case Kind::Integers: return Dims{std::stoll(text)};
    case Kind::Rows: return std::vector{Dims{std::stoll(text)}};
    case Kind::Flag: return text == "True";
    case Kind::Type: return find_dtype(text).value();
    case Kind::Mode: return mode_named(parameter.name, llvm::StringRef(text).trim('"'), parameter.modes);
    default: fail<InternalError>("internal error: `{0}` can have no default but None", parameter.name);
  }
}

void add_entries(const Group& group, const Row& row, std::vector<Entry>& all) {
  Entry unnamed = row.definition;
  unnamed.doc = row.doc;
  unnamed.group = group.title;
  unnamed.advice = row.advice;
  unnamed.gives_elements = group.gives_elements;
  const llvm::StringRef listed = llvm::StringRef(row.spellings).split('(').second.split(')').first;
  for (const llvm::StringRef spelling : llvm::split(row.spellings, " | ")) {
    const bool is_name_alone = spelling.find_first_of(".(") == llvm::StringRef::npos;
    all.push_back(spelled(is_name_alone ? format("{0}(x, {1})", spelling, listed) : spelling.str(), unnamed));
  }
}

}  // namespace

Entry spelled(std::string_view spelling, Entry entry) {
  entry.usage = spelling;
  auto [name, listed] = llvm::StringRef(spelling).split('(');
  llvm::SmallVector<llvm::StringRef> items;
  if (name.consume_front("x.")) {
    entry.form = listed.empty() ? Form::Property : Form::Method;
    items.push_back("x");
  }
  entry.name = name;
  llvm::SplitString(listed, items, ", )");
  if (!entry.run) entry.parameters.resize(items.size());
  invariant(items.size() == entry.parameters.size(), "a spelling names each parameter of its function");
  for (auto [item, parameter] : llvm::zip(items, entry.parameters)) {
    const auto [starred, fallback] = item.split('=');
    parameter.name = starred.ltrim('*');
    parameter.takes = static_cast<Parameter::Takes>(starred.count('*'));
    parameter.fallback_text = fallback;
    parameter.fallback = fallback_of(parameter);
  }
  return entry;
}

void Entry::refuse(std::string_view problem) const {
  fail<TypeError>("{0}: {1}; it is called as {2}{3}{4}", name, problem, usage, advice.empty() ? "" : "; ",
                  advice);
}

std::span<const Entry> entries() {
  static constinit Once<std::vector<Entry>> lazy;
  return lazy.get([] {
    std::vector<Entry> all;
    for (const Group& group : table())
      for (const Row& row : group.rows) add_entries(group, row, all);
    return all;
  });
}

const Entry* find(Form form, std::string_view name) {
  for (const Entry& entry : entries())
    if (entry.form == form && entry.name == name) return &entry;
  return nullptr;
}

Mode mode_named(std::string_view operation, std::string_view name, std::span<const std::string_view> modes) {
  const auto found = std::ranges::find(modes, name);
  if (found == modes.end())
    fail("{0}: the mode must be one of '{1}', but is {2}", operation, llvm::join(modes, "', '"),
         text::quote(name));
  return {static_cast<int>(found - modes.begin())};
}

}  // namespace tvjit::registry
