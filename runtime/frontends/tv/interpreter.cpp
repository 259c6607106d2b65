#include "runtime/frontends/tv/interpreter.h"

#include <limits>

#include <llvm/ADT/StringMap.h>

#include "runtime/frontends/tv/advice.h"
#include "runtime/frontends/tv/call.h"
#include "runtime/frontends/tv/operators.h"
#include "runtime/ops/row.h"

namespace tvjit::program {
namespace {

using text::Form;
using text::Syntax;

/// Throws `message` as the first of the listed types that `error` is of.
template <class First, class... Rest>
[[noreturn]] void throw_like(const Error& error, const std::string& message) {
  if constexpr (sizeof...(Rest) > 0)
    if (!dynamic_cast<const First*>(&error)) throw_like<Rest...>(error, message);
  throw First(message);
}

/// The range that `values=[low, high]` gives to elements of `type`.
std::optional<ValueRange> range_of(const Argument& values, DType type) {
  if (values.is_none()) return std::nullopt;
  const std::vector<Argument> ends = values.items();
  if (ends.size() != 2 || ends[0].wide() >= ends[1].wide())
    fail("input: `values` must be [low, high] with low < high; high itself is left out");
  const Wide least = ends[0].wide(), most = ends[1].wide() - 1;
  const bool is_unsigned = kind_of(type) == TypeKind::Unsigned;
  const Wide limit = Wide{1} << ((is_integer(type) ? 8 * size_of(type) : 64) - (is_unsigned ? 0 : 1));
  if (least < (is_unsigned ? 0 : -limit) || most >= limit)
    fail<OverflowError>("input: {0} cannot take values from {1} to {2}", type, to_string(least),
                        to_string(most));
  return ValueRange{values.with(least).scalar(), values.with(most).scalar()};
}

/// A type, `True`, `False`, `inf` or `nan`.
std::optional<Value> predefined(std::string_view name) {
  if (const std::optional<DType> type = find_dtype(name)) return *type;
  if (name == "True" || name == "False") return name == "True";
  if (name == "inf") return std::numeric_limits<double>::infinity();
  if (name == "nan") return std::numeric_limits<double>::quiet_NaN();
  return std::nullopt;
}

template <class Item, class Range>
Value tuple_of(const Range& range) {
  std::vector<Value> items;
  items.reserve(range.size());
  for (const auto& item : range) items.emplace_back(Item{item});
  return make_sequence(Sequence::Kind::Tuple, std::move(items));
}

/// What the operation `name` gives, if there is one. A program changes nothing in place.
std::optional<Value> operate(registry::Form form, std::string_view name, llvm::ArrayRef<Given> given) {
  const registry::Entry* entry = registry::find(form, name);
  if (!entry || entry->gives == registry::Gives::Nothing) return std::nullopt;
  registry::Results results = call_entry(*entry, given);
  if (auto* tensor = std::get_if<Tensor>(&results)) return std::move(*tensor);
  return tuple_of<Tensor>(std::get<std::vector<Tensor>>(results));
}

class Interpreter {
 public:
  explicit Interpreter(std::span<const Tensor> inputs) : inputs_(inputs) {}

  /// Takes the operands of `node` from the stack, and leaves its value there.
  void run(const Syntax& node) {
    switch (node.form) {
      case Form::Number: return push(std::visit([](auto number) { return Value(number); }, node.number));
      case Form::String: return push(node.text);
      case Form::Name:
        push(look_up(node.text));
        stack_.back().name = node.text;
        return;
      case Form::None: return push(None{});
      case Form::Ellipsis: return push(kEllipsis);
      case Form::List: return push(sequence(Sequence::Kind::List, node.count));
      case Form::Tuple: return push(sequence(Sequence::Kind::Tuple, node.count));
      case Form::Slice: return push(sequence(Sequence::Kind::Slice, 3));
      case Form::Spread: return spread();
      case Form::Keyword: stack_.back().keyword = node.text; return;
      case Form::Call: return call(node.text, node.count);
      case Form::Method: return push(call_method(node.text, pop_items(node.count)));
      case Form::Attribute: return push(attribute(node.text));
      case Form::Subscript: {
        const Value key = pop();
        return push(subscript(pop(), key));
      }
      case Form::Unary: return push(unary(node.text, pop()));
      case Form::Binary: {
        const Value right = pop();
        return push(binary(node.text, pop(), right));
      }
      case Form::Assign: return assign(node.text);
      case Form::Unpack: return unpack(node.count);
      case Form::Discard: return discard();
    }
  }

  Trace finish() && { return std::move(trace_); }

 private:
  struct Entry : Given {
    std::string_view name = {};  ///< Of the variable that it was read from.
    int input = -1;              ///< Which input it is, straight from `input(...)`.
    bool is_spread = false;
  };

  void push(Value value) { stack_.push_back({{std::move(value)}}); }

  /// The work on a list goes with its size, so this is where that is limited.
  Value pop() {
    Value value = stack_.pop_back_val().value;
    if (const Sequence* list = value.list()) check_items(items_used_ += list->weight);
    return value;
  }

  std::vector<Given> pop_items(int count) {
    std::vector<Given> items;
    for (; count > 0; --count) {
      const bool is_spread = stack_.back().is_spread;
      const std::string_view keyword = stack_.back().keyword;
      Value value = pop();
      if (is_spread)
        for (const Value& item : llvm::reverse(value.list()->items)) items.push_back({item});
      else
        items.push_back({std::move(value), keyword});
    }
    std::ranges::reverse(items);
    return items;
  }

  Value sequence(Sequence::Kind kind, int count) {
    std::vector<Value> items;
    for (Given& item : pop_items(count)) items.push_back(std::move(item.value));
    return make_sequence(kind, std::move(items));
  }

  void spread() {
    Entry& top = stack_.back();
    if (!top.value.list()) fail<TypeError>("'*' takes a list or a tuple, not {0}", top.value.description());
    top.is_spread = true;
  }

  [[nodiscard]] Value look_up(std::string_view name) const {
    if (const auto found = variables_.find(name); found != variables_.end()) return found->second;
    if (std::optional<Value> value = predefined(name)) return std::move(*value);
    if (is_module(name)) return Module{};
    std::vector<llvm::StringRef> names;
    llvm::copy(variables_.keys(), std::back_inserter(names));
    llvm::sort(names);
    fail("{0} is not defined{1}", text::quote(name), spelling_advice(name, names));
  }

  void call(std::string_view name, int count) {
    if (name == "output") return output(count);
    const std::vector<Given> given = pop_items(count);
    if (name == "input") return input(given);
    std::optional<Value> result = operate(registry::Form::Function, name, given);
    if (!result) fail("there is no function {0}{1}", text::quote(name), spelling_advice(name));
    push(std::move(*result));
  }

  void input(llvm::ArrayRef<Given> given) {
    const registry::Entry entry = registry::spelled("input(dtype, shape, values=None)");
    const auto arguments = Matched(entry, given).arguments;
    const int position = static_cast<int>(trace_.inputs.size());
    const DType type = arguments[0]->dtype();
    const Tensor tensor = inputs_.empty() ? Tensor::input(type, arguments[1]->integers()) : inputs_[position];
    trace_.inputs.push_back({tensor, "", arguments[2] ? range_of(*arguments[2], type) : std::nullopt});
    push(tensor);
    stack_.back().input = position;
  }

  void output(int count) {
    std::vector<std::string_view> names;
    for (const Entry& entry : llvm::ArrayRef(stack_).take_back(count)) names.push_back(entry.name);
    const registry::Entry entry = registry::spelled("output(*tensors)");
    const std::vector<Argument> tensors = Matched(entry, pop_items(count)).arguments[0]->items();
    if (tensors.empty()) fail<TypeError>("output: give at least one tensor");
    for (auto [position, tensor] : llvm::enumerate(tensors))
      trace_.outputs.push_back(
          {tensor.tensor(), std::string(names.size() == tensors.size() ? names[position] : "")});
    push(None{});
  }

  [[noreturn]] static void refuse_member(const Value& object, std::string_view what, std::string_view name) {
    if (object.as<Module>()) fail("a program has no modules{0}", spelling_advice(name));
    fail("{0} has no {1} {2}{3}", object.description(), what, text::quote(name),
         object.as<Tensor>() ? spelling_advice(name) : "");
  }

  Value call_method(std::string_view name, std::vector<Given> given) {
    const Value object = pop();
    given.insert(given.begin(), {object});
    if (object.as<Tensor>())
      if (std::optional<Value> result = operate(registry::Form::Method, name, given))
        return std::move(*result);
    refuse_member(object, "method", name);
  }

  Value attribute(std::string_view name) {
    const Value object = pop();
    if (object.as<Module>() && is_module(name)) return Module{};
    if (const auto* x = object.as<Tensor>()) {
      if (name == "shape") return tuple_of<Wide>(x->shape());
      if (name == "ndim") return Wide{x->rank()};
      if (name == "dtype") return x->dtype();
      if (std::optional<Value> result = operate(registry::Form::Property, name, Given{object}))
        return std::move(*result);
    }
    refuse_member(object, "attribute", name);
  }

  void assign(std::string_view name) {
    if (stack_.back().input >= 0) trace_.inputs[stack_.back().input].name = name;
    const Value& value = variables_[name] = pop();
    if (value.as<Tensor>()) trace_.assigned.push_back({*value.as<Tensor>(), std::string(name)});
  }

  void unpack(int count) {
    const Value value = pop();
    if (!value.list())
      fail<TypeError>("only a list or a tuple can be unpacked, not {0}", value.description());
    if (std::ssize(value.list()->items) != count)
      fail("there are {0} names for {1} values", count, value.list()->items.size());
    for (const Value& item : llvm::reverse(value.list()->items)) push(item);
  }

  void discard() {
    const bool is_input = stack_.back().input >= 0;
    const Value value = pop();
    if (!is_input && !value.as<None>() && !value.as<std::string_view>())
      fail("this gives {0} that is never used; assign it to a name, or pass it to output(...)",
           value.description());
  }

  std::span<const Tensor> inputs_;
  llvm::SmallVector<Entry, 8> stack_;
  llvm::StringMap<Value> variables_;
  int64_t items_used_ = 0;
  Trace trace_;
};

}  // namespace

Trace interpret(const text::Source& source, llvm::ArrayRef<Syntax> syntax, std::span<const Tensor> inputs) {
  Interpreter interpreter(inputs);
  for (const Syntax& node : syntax) {
    try {
      interpreter.run(node);
    } catch (const Error& error) {
      throw_like<AxisError, ValueError, IndexError, TypeError, OverflowError, MemoryError, DeviceError,
                 InternalError, Error>(error, source.locate(node.text, error.what()));
    }
  }
  return std::move(interpreter).finish();
}

}  // namespace tvjit::program
