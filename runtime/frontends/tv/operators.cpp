#include "runtime/frontends/tv/operators.h"

#include <algorithm>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SmallVector.h>

#include "compiler/support/fail.h"
#include "runtime/frontends/tv/numbers.h"
#include "tvjit/elementwise.h"

namespace tvjit::program {
namespace {

Op op_of(std::string_view symbol, int arity) {
  return std::ranges::find_if(kOps,
                              [&](const OpInfo& op) { return op.symbol == symbol && op.arity == arity; })
      ->op;
}

Tensor elementwise(Op op, llvm::ArrayRef<Value> operands) {
  llvm::SmallVector<Operand, 2> converted;
  for (const Value& value : operands)
    converted.push_back(Argument{value, info_of(op).name, "operand"}.operand());
  return tvjit::apply(op, converted);
}

Value join(const Sequence& a, const Sequence& b) {
  std::vector<Value> items = a.items;
  llvm::append_range(items, b.items);
  return make_sequence(a.kind, std::move(items));
}

Value repeat(const Sequence& list, Wide count) {
  const int64_t times = list.items.empty() ? 0 : std::max<int64_t>(saturate(count), 0);
  check_items(Wide{times} * list.weight);
  std::vector<Value> items;
  items.reserve(times * list.items.size());
  for (int64_t k = 0; k < times; ++k) llvm::append_range(items, list.items);
  return make_sequence(list.kind, std::move(items));
}

std::optional<Slice> slice_of(const Value& key) {
  if (!key.as<SequencePtr>() || key.list()) return std::nullopt;
  const auto part = [&](int position, std::string_view role) {
    const Argument bound{(*key.as<SequencePtr>())->items[position], "slice", role};
    return bound.is_none() ? std::nullopt : std::optional(saturate(bound.wide()));
  };
  return Slice{part(0, "start"), part(1, "stop"), part(2, "step").value_or(1)};
}

Subscript subscript_of(const Value& key) {
  if (const std::optional<Slice> slice = slice_of(key)) return *slice;
  if (key.as<None>()) return kNewAxis;
  if (key.as<Ellipsis>()) return kEllipsis;
  const Argument index{key, "subscript", "index"};
  if (key.list() || key.as<Tensor>()) return index.tensor();
  if (!fits_int64(index.wide())) fail<IndexError>("index {0} is out of range", to_string(index.wide()));
  return index.integer();
}

Value slice_list(const Sequence& list, const Slice& slice) {
  if (slice.step == 0) fail("slice: the step cannot be 0");
  const int64_t size = std::ssize(list.items);
  const bool rises = slice.step > 0;
  const auto place = [&](int64_t bound) {
    return std::clamp<int64_t>(bound < 0 ? bound + size : bound, rises ? 0 : -1, rises ? size : size - 1);
  };
  const int64_t stop = place(slice.stop.value_or(rises ? INT64_MAX : INT64_MIN));
  std::vector<Value> items;
  for (Wide at = place(slice.start.value_or(rises ? 0 : -1)); rises ? at < stop : at > stop; at += slice.step)
    items.push_back(list.items[at]);
  return make_sequence(list.kind, std::move(items));
}

}  // namespace

Value unary(std::string_view symbol, const Value& operand) {
  if (operand.as<Tensor>()) return symbol == "+" ? operand : Value(elementwise(op_of(symbol, 1), operand));
  if (!operand.is_number()) fail<TypeError>("'{0}' cannot take {1}", symbol, operand.description());
  return calculate(symbol == "~" ? Op::BitwiseXor : Op::Multiply, operand, Wide{symbol == "+" ? 1 : -1});
}

Value binary(std::string_view symbol, const Value& left, const Value& right) {
  if (symbol == "@")
    return Argument{left, "matmul", "operand"}.tensor().matmul(Argument{right, "matmul", "operand"}.tensor());
  const Op op = op_of(symbol, 2);
  if (left.as<Tensor>() || right.as<Tensor>()) return elementwise(op, {left, right});
  if (left.is_number() && right.is_number()) return calculate(op, left, right);
  if (op == Op::Add && left.list() && right.list()) return join(*left.list(), *right.list());
  if (op == Op::Multiply && left.list() && right.integer()) return repeat(*left.list(), *right.integer());
  if (op == Op::Multiply && left.integer() && right.list()) return repeat(*right.list(), *left.integer());
  fail<TypeError>("'{0}' cannot take {1} and {2}", symbol, left.description(), right.description());
}

Value subscript(const Value& object, const Value& key) {
  if (const auto* tensor = object.as<Tensor>()) {
    const bool is_tuple = key.list() && key.list()->kind == Sequence::Kind::Tuple;
    std::vector<Subscript> items;
    for (const Value& item : is_tuple ? llvm::ArrayRef(key.list()->items) : llvm::ArrayRef(key))
      items.push_back(subscript_of(item));
    return (*tensor)[items];
  }
  const Sequence* list = object.list();
  if (!list) fail<TypeError>("{0} takes no subscript", object.description());
  if (const std::optional<Slice> slice = slice_of(key)) return slice_list(*list, *slice);
  const int64_t index = Argument{key, "subscript", "index"}.integer(), size = std::ssize(list->items);
  if (index < -size || index >= size)
    fail<IndexError>("index {0} is out of range for {1} of {2} items", index, object.description(), size);
  return list->items[floor_mod(index, size)];
}

}  // namespace tvjit::program
