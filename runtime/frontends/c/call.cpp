// Any operation by its name. The arguments become values of `.tv`, and go on as they would in a program.
#include "runtime/frontends/tv/call.h"

#include "runtime/frontends/c/boundary.h"
#include "runtime/frontends/tv/advice.h"

using namespace tvjit;
using namespace tvjit::c;
using program::Value;

namespace {

const registry::Entry& entry_in(std::string_view name) {
  using enum registry::Form;
  for (const registry::Form form : {Method, Property, Function})
    if (const registry::Entry* entry = registry::find(form, name)) return *entry;
  fail("there is no operation '{0}'{1}", name, program::spelling_advice(name));
}

Value value_in(const tvjit_operand& operand) {
  if (operand.kind == TVJIT_IS_TENSOR) return in(operand.tensor);
  const Scalar number = number_in(operand);
  if (operand.kind == TVJIT_IS_FLOAT) return number.as<double>();
  return operand.kind == TVJIT_IS_BOOL ? Value(number.as<bool>()) : Value(number.as<Wide>());
}

Value value_in(const tvjit_argument& argument, int depth) {
  std::vector<Value> items;
  switch (choice<int>(argument.kind, TVJIT_ARG_LIST + 1, "kind of argument")) {
    case TVJIT_ARG_OPERAND: return value_in(argument.operand);
    case TVJIT_ARG_NONE: return program::None{};
    case TVJIT_ARG_TEXT: return std::string_view(in(argument.text));
    case TVJIT_ARG_DTYPE: return dtype_in(argument.dtype);
    case TVJIT_ARG_INTEGERS:
      for (int64_t item : array(argument.integers.data, argument.integers.size))
        items.emplace_back(Wide{item});
      break;
    default:
      if (depth == kMaxRank) fail("lists may be nested at most {0} deep", kMaxRank);
      for (const tvjit_argument& item : array(argument.items, argument.count))
        items.push_back(value_in(item, depth + 1));
  }
  return program::make_sequence(program::Sequence::Kind::List, std::move(items));
}

}  // namespace

tvjit_status tvjit_call(const char* name, const tvjit_argument* arguments, size_t count,
                        tvjit_tensor** results, size_t result_count) {
  return guard([&] {
    const registry::Entry& entry = entry_in(in(name));
    std::vector<program::Given> given;
    for (const tvjit_argument& argument : array(arguments, count))
      given.push_back({value_in(argument, 0), argument.keyword ? argument.keyword : ""});
    if (entry.gives == registry::Gives::Nothing) places_in(results, result_count, 0);  // Before it writes.
    registry::Results made = program::call_entry(entry, given);
    if (const auto* one = std::get_if<Tensor>(&made)) give_all(places_in(results, result_count, 1), {*one});
    if (const auto* all = std::get_if<std::vector<Tensor>>(&made))
      give_all(places_in(results, result_count, all->size()), *all);
  });
}
