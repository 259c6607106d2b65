#include "runtime/frontends/tv/value.h"

#include <algorithm>

#include <llvm/ADT/APInt.h>
#include <llvm/ADT/StringExtras.h>

#include "runtime/frontends/tv/parser.h"

namespace tvjit::program {
namespace {

Dims shape_of_first_items(const Value& value) {
  Dims shape;
  for (const Sequence* list = value.list(); list;
       list = list->items.empty() ? nullptr : list->items[0].list())
    shape.push_back(std::ssize(list->items));
  return shape;
}

void flatten(const Argument& nested, const Dims& shape, int axis, std::vector<Scalar>& numbers) {
  const Sequence* list = nested.value.list();
  if (axis == shape.size() && !list) return numbers.push_back(nested.scalar());
  if (axis == shape.size() || !list || std::ssize(list->items) != shape[axis])
    fail("{0}: the lists in `{1}` are ragged; the first ones have the shape {2}", nested.operation,
         nested.role, shape);
  for (const Value& item : list->items) flatten(nested.with(item), shape, axis + 1, numbers);
}

/// Unlike in NumPy, no numbers at all are integers, so that `[]` can be an index.
DType inferred_type(llvm::ArrayRef<Scalar> numbers) {
  bool has_signed = numbers.empty(), has_unsigned = false;
  for (const Scalar& number : numbers) {
    if (std::holds_alternative<double>(number)) return DType::F64;
    has_signed |= std::holds_alternative<int64_t>(number);
    has_unsigned |= std::holds_alternative<uint64_t>(number);
  }
  if (has_unsigned) return has_signed ? DType::F64 : DType::U64;
  return has_signed ? DType::I64 : DType::Bool;
}

template <class T>
const T& expect(const Argument& argument, std::string_view wanted) {
  if (!argument.value.as<T>()) argument.reject(wanted);
  return *argument.value.as<T>();
}

}  // namespace

const Sequence* Value::list() const {
  const auto* sequence = as<SequencePtr>();
  return sequence && (*sequence)->kind != Sequence::Kind::Slice ? sequence->get() : nullptr;
}

std::optional<Wide> Value::integer() const {
  if (as<bool>()) return *as<bool>() ? 1 : 0;
  return as<Wide>() ? std::optional(*as<Wide>()) : std::nullopt;
}

std::string_view Value::description() const {
  constexpr std::string_view kAlternatives[] = {"None",       "...",     "a module", "a bool",
                                                "an integer", "a float", "a string", "a type",
                                                "a tensor",   "a list",  "a tuple",  "a slice"};
  return kAlternatives[index() + (as<SequencePtr>() ? static_cast<int>((*as<SequencePtr>())->kind) : 0)];
}

Value make_sequence(Sequence::Kind kind, std::vector<Value> items) {
  Sequence sequence{kind, std::move(items)};
  sequence.weight = std::ssize(sequence.items);
  for (const Value& item : sequence.items) {
    if (const auto* inner = item.as<SequencePtr>()) {
      sequence.depth = std::max(sequence.depth, (*inner)->depth + 1);
      sequence.weight += (*inner)->weight;
    }
  }
  if (sequence.depth > text::kMaxNesting) fail("lists may be nested at most {0} deep", text::kMaxNesting);
  check_items(sequence.weight);
  return std::make_shared<const Sequence>(std::move(sequence));
}

void check_items(Wide count) {
  if (count > kMaxItems)
    fail("a program may use at most {0} list items; pass large tables as inputs", kMaxItems);
}

int64_t saturate(Wide value) { return static_cast<int64_t>(std::clamp<Wide>(value, -INT64_MAX, INT64_MAX)); }

std::string to_string(Wide value) {
  const uint64_t words[] = {static_cast<uint64_t>(value), static_cast<uint64_t>(value >> 64)};
  return llvm::toString(llvm::APInt(128, words), 10, /*Signed=*/true);
}

bool Argument::flag() const { return expect<bool>(*this, "True or False"); }

Wide Argument::wide() const {
  return expect<Wide>(*this,
                      value.as<double>() ? "an integer (// divides without a fraction)" : "an integer");
}

int64_t Argument::integer() const {
  if (wide() < INT64_MIN || wide() > INT64_MAX)
    fail<OverflowError>("{0}: `{1}` must fit in 64 bits, but is {2}", operation, role, to_string(wide()));
  return static_cast<int64_t>(wide());
}

int Argument::axis() const {
  if (wide() < INT32_MIN || wide() > INT32_MAX)
    fail<AxisError>("{0}: axis {1} is out of range", operation, to_string(wide()));
  return static_cast<int>(wide());
}

Dims Argument::integers() const {
  if (!value.list()) return {integer()};
  Dims dims;
  for (const Value& item : value.list()->items) dims.push_back(with(item).integer());
  return dims;
}

std::vector<Argument> Argument::items() const {
  if (!value.list()) reject("a list");
  std::vector<Argument> items;
  for (const Value& item : value.list()->items) items.push_back(with(item));
  return items;
}

std::string_view Argument::string() const { return expect<std::string_view>(*this, "a string"); }

DType Argument::dtype() const { return expect<DType>(*this, "a type, such as f32 or i64"); }

Scalar Argument::scalar() const {
  if (value.as<bool>()) return *value.as<bool>();
  if (value.as<double>()) return *value.as<double>();
  const Wide number = expect<Wide>(*this, "a number");
  if (number < INT64_MIN || number > UINT64_MAX)
    fail<OverflowError>("{0}: {1} does not fit in 64 bits; write it as a float", operation,
                        to_string(number));
  return number < 0 ? Scalar(static_cast<int64_t>(number)) : Scalar(static_cast<uint64_t>(number));
}

Tensor Argument::constant(std::optional<DType> type) const {
  const Dims shape = shape_of_first_items(value);
  std::vector<Scalar> numbers;
  flatten(*this, shape, 0, numbers);
  if (!type) type = inferred_type(numbers);
  return shape.empty() ? full(*type, {}, numbers[0]) : tvjit::constant(*type, shape, numbers);
}

Tensor Argument::tensor() const {
  return value.is_number() || value.list() ? constant() : expect<Tensor>(*this, "a tensor");
}

Operand Argument::operand() const { return value.is_number() ? Operand(scalar()) : Operand(tensor()); }

void Argument::reject(std::string_view wanted) const {
  fail<TypeError>("{0}: `{1}` takes {2}, not {3}", operation, role, wanted, value.description());
}

}  // namespace tvjit::program
