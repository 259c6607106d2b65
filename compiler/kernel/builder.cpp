#include "compiler/kernel/builder.h"

#include <bit>

#include <llvm/ADT/Hashing.h>
#include <llvm/ADT/Sequence.h>
#include <llvm/Support/MathExtras.h>

#include "compiler/support/fail.h"

namespace tvjit::ir {
namespace {

bool is_pure(Code code) { return code <= Code::Intrinsic; }
bool is_comparison(Code code) { return code >= Code::Less && code <= Code::NotEqual; }
bool is_constant(Value value) { return value->code == Code::Constant; }

/// Bits in their one canonical form: extended by the type's sign.
int64_t normalized(DType type, uint64_t bits) {
  const int width = type == DType::Bool ? 1 : 8 * size_of(type);
  return is_signed(type) ? llvm::SignExtend64(bits, width)
                         : static_cast<int64_t>(bits & llvm::maskTrailingOnes<uint64_t>(width));
}

std::optional<uint64_t> fold_integers(Code code, DType type, int64_t left, int64_t right) {
  const auto widen = [&](int64_t bits) {
    return is_signed(type) ? Wide{bits} : Wide{static_cast<uint64_t>(bits)};
  };
  const Wide a = widen(left), b = widen(right);
  switch (code) {
    case Code::Add: return a + b;
    case Code::Subtract: return a - b;
    case Code::Multiply: return static_cast<uint64_t>(a) * static_cast<uint64_t>(b);
    case Code::Divide: return b == 0 ? 0 : a / b;
    case Code::Remainder: return b == 0 ? 0 : a % b;
    case Code::And: return a & b;
    case Code::Or: return a | b;
    case Code::Xor: return a ^ b;
    case Code::ShiftLeft: return static_cast<uint64_t>(a) << (right & 63);
    case Code::ShiftRight: return a >> (right & 63);
    case Code::Minimum: return std::min(a, b);
    case Code::Maximum: return std::max(a, b);
    case Code::Less: return a < b;
    case Code::LessEqual: return a <= b;
    case Code::Equal: return a == b;
    case Code::NotEqual: return a != b;
    default: return std::nullopt;
  }
}

/// Drops the instructions that nothing needs, working backwards, and says whether any with an effect is left.
bool sweep(Block& block, std::vector<bool>& needed) {
  bool has_effect = false;
  for (Value instruction : llvm::reverse(block)) {
    bool acts = instruction->code >= Code::Write;
    if (instruction->code == Code::If || instruction->code == Code::For) {
      const bool otherwise_acts = sweep(instruction->otherwise, needed);
      acts = sweep(instruction->body, needed) || otherwise_acts;
    } else if (instruction->code == Code::Repeat) {
      sweep(instruction->body, needed);
    }
    has_effect |= acts;
    if (acts) needed[instruction->id] = true;
    if (needed[instruction->id])
      for (Value operand : instruction->operands) needed[operand->id] = true;
  }
  std::erase_if(block, [&](Value instruction) { return !needed[instruction->id]; });
  return has_effect;
}

}  // namespace

size_t Builder::SameValue::operator()(const Instruction* a) const {
  return llvm::hash_combine(a->code, a->type.element, a->type.lanes, a->immediate,
                            llvm::ArrayRef<Value>(a->operands), llvm::ArrayRef<int>(a->lanes));
}

bool Builder::SameValue::operator()(const Instruction* a, const Instruction* b) const {
  return a->code == b->code && a->type == b->type && a->immediate == b->immediate &&
         a->operands == b->operands && a->lanes == b->lanes && a->callee == b->callee;
}

Builder::Builder(const Nest& nest, Execution execution, bool can_scale)
    : nest_(nest), execution_(execution), can_scale_(can_scale), block_(&kernel_.body) {
  kernel_.instructions = std::make_unique<std::deque<Instruction>>();
}

Value Builder::append(Instruction instruction) {
  if (is_pure(instruction.code))
    if (const auto known = in_scope_.find(&instruction); known != in_scope_.end()) return *known;
  instruction.id = static_cast<int>(kernel_.instructions->size());
  Value value = &kernel_.instructions->emplace_back(std::move(instruction));
  block_->push_back(value);
  if (is_pure(value->code)) in_scope_.insert(value);
  return value;
}

Value Builder::in_prologue(Instruction instruction) {
  Block* const current = std::exchange(block_, &prologue_);
  Value value = append(std::move(instruction));
  block_ = current;
  return value;
}

Value Builder::argument(Argument wanted) {
  auto found = llvm::find_if(kernel_.arguments, [&](const Argument& other) {
    return other.kind == wanted.kind && other.type == wanted.type && other.index == wanted.index &&
           other.number == wanted.number;
  });
  if (found == kernel_.arguments.end()) found = kernel_.arguments.insert(found, std::move(wanted));
  return in_prologue(
      {.code = Code::Argument, .type = {found->type}, .immediate = found - kernel_.arguments.begin()});
}

Value Builder::scratch() { return scratch_ ? scratch_ : scratch_ = array(DType::U8, 0); }

Value Builder::buffer(int index) {
  if (index == std::ssize(nest_.buffers)) return scratch();
  const Buffer& buffer = nest_.buffers[index];
  return argument({.kind = Argument::Kind::Buffer,
                   .type = carrier_of(buffer.type),
                   .index = index,
                   .is_read = buffer.is_read,
                   .is_written = buffer.is_written,
                   .name = format("b{0}", index)});
}

Value Builder::scalar(int index, DType type) {
  return argument({.kind = Argument::Kind::Scalar,
                   .type = carrier_of(type),
                   .index = index,
                   .name = format("s{0}", index)});
}

Value Builder::number(Expr uniform, Argument::Kind kind) {
  if (const auto value = constant_of(uniform); value && kind == Argument::Kind::Number) return index(*value);
  const bool is_parameter = kind == Argument::Kind::Number && uniform->operands.size() == 1 &&
                            uniform[0]->kind == Kind::Parameter && index_of(uniform[0]) == uniform;
  const char* stem = kind == Argument::Kind::Number  ? "n"
                     : kind == Argument::Kind::Shift ? "shift"
                                                     : "multiplier";
  return argument(
      {.kind = kind,
       .type = kind == Argument::Kind::Number ? index_type() : unsigned_type(size_of(index_type())),
       .number = uniform,
       .name = is_parameter ? format("p{0}", uniform[0]->number)
                            : format("{0}{1}", stem, kernel_.arguments.size())});
}

Value Builder::fault_record() {
  return argument({.kind = Argument::Kind::Fault,
                   .type = DType::U32,
                   .is_read = true,
                   .is_written = true,
                   .name = "fault"});
}

Value Builder::builtin(Builtin which) {
  return in_prologue(
      {.code = Code::Builtin, .type = {index_type()}, .immediate = static_cast<int64_t>(which)});
}

Value Builder::constant(Type type, int64_t bits) {
  return in_prologue({.code = Code::Constant, .type = type, .immediate = normalized(type.element, bits)});
}

Value Builder::real(Type type, double value) {
  return constant(type, type.element == DType::F32 ? std::bit_cast<int32_t>(static_cast<float>(value))
                                                   : std::bit_cast<int64_t>(value));
}

Value Builder::constants(DType element, llvm::ArrayRef<int64_t> lanes) {
  llvm::SmallVector<Value, 16> scalars;
  for (int64_t lane : lanes) scalars.push_back(constant({element}, lane));
  return pack(scalars);
}

Value Builder::unary(Code code, Value a) {
  const DType element = code == Code::FromHalf ? DType::F32
                        : code == Code::ToHalf ? DType::U16
                                               : a->type.element;
  return append({.code = code, .type = a->type.with(element), .operands = {a}});
}

Value Builder::fold(Code code, Value a, Value b) {
  const DType element = a->type.element;
  if (is_float(element) || !is_constant(b)) return nullptr;
  if (is_constant(a))
    if (const auto bits = fold_integers(code, element, a->immediate, b->immediate))
      return constant(is_comparison(code) ? a->type.with(DType::Bool) : a->type, static_cast<int64_t>(*bits));
  const int64_t value = b->immediate;
  const bool all_ones = value == normalized(element, ~uint64_t{0});
  switch (code) {
    case Code::Add:
    case Code::Subtract:
    case Code::Xor:
    case Code::ShiftLeft:
    case Code::ShiftRight: return value == 0 ? a : nullptr;
    case Code::Multiply: return value == 0 ? b : value == 1 ? a : nullptr;
    case Code::Divide: return value == 1 ? a : nullptr;
    case Code::And: return value == 0 ? b : all_ones ? a : nullptr;
    case Code::Or: return value == 0 ? a : all_ones ? b : nullptr;
    case Code::NotEqual:
      return value == 0 && a->code == Code::Convert && a->operands[0]->type.element == DType::Bool
                 ? a->operands[0]
                 : nullptr;
    default: return nullptr;
  }
}

Value Builder::binary(Code code, Value a, Value b) {
  invariant(a->type.element == b->type.element, "the operands of an instruction have one type");
  const int lanes = std::max(a->type.lanes, b->type.lanes);
  a = splat(a, lanes);
  b = splat(b, lanes);
  const bool commutes =
      code == Code::Add || code == Code::Multiply || (code >= Code::And && code <= Code::Xor);
  if (commutes && is_constant(a)) std::swap(a, b);
  if (Value folded = fold(code, a, b)) return folded;
  return append(
      {.code = code, .type = is_comparison(code) ? a->type.with(DType::Bool) : a->type, .operands = {a, b}});
}

Value Builder::multiply_add(Value a, Value b, Value c) {
  const int lanes = std::max({a->type.lanes, b->type.lanes, c->type.lanes});
  return append({.code = Code::MultiplyAdd,
                 .type = {a->type.element, lanes},
                 .operands = {splat(a, lanes), splat(b, lanes), splat(c, lanes)}});
}

Value Builder::any(Value predicate) {
  if (predicate->type.lanes == 1) return predicate;
  return append({.code = Code::Any, .type = {DType::Bool}, .operands = {predicate}});
}

Value Builder::select(Value condition, Value a, Value b) {
  invariant(a->type.element == b->type.element, "the arms of a selection have one type");
  const int lanes = std::max({condition->type.lanes, a->type.lanes, b->type.lanes});
  a = splat(a, lanes);
  b = splat(b, lanes);
  if (a == b || is_constant(condition)) return condition->immediate != 0 ? a : b;
  return append({.code = Code::Select, .type = a->type, .operands = {splat(condition, lanes), a, b}});
}

Value Builder::convert(Value a, DType element) {
  if (a->type.element == element) return a;
  if (is_constant(a) && !is_float(a->type.element) && !is_float(element))
    return constant(a->type.with(element), a->immediate);
  return append({.code = Code::Convert, .type = a->type.with(element), .operands = {a}});
}

Value Builder::bitcast(Value a, Type type) {
  invariant(a->type.bytes() == type.bytes(), "a bitcast keeps the size");
  if (a->code == Code::Bitcast) a = a->operands[0];
  if (a->type == type) return a;
  if (is_constant(a) && (a->type.lanes == type.lanes || a->immediate == 0))
    return constant(type, a->immediate);
  return append({.code = Code::Bitcast, .type = type, .operands = {a}});
}

Value Builder::splat(Value a, int lanes) {
  if (a->type.lanes == lanes) return a;
  invariant(a->type.lanes == 1, "vectors that meet have the same lanes");
  const Type type{a->type.element, lanes};
  return is_constant(a) ? constant(type, a->immediate)
                        : append({.code = Code::Splat, .type = type, .operands = {a}});
}

Value Builder::pack(llvm::ArrayRef<Value> scalars) {
  const auto lanes = static_cast<int>(scalars.size());
  if (llvm::all_equal(scalars)) return splat(scalars[0], lanes);
  // All the lanes of one vector, in their order, are that vector.
  Value whole = scalars[0]->code == Code::Extract ? scalars[0]->operands[0] : nullptr;
  for (int lane = 0; lane < lanes; ++lane)
    if (scalars[lane]->code != Code::Extract || scalars[lane]->operands[0] != whole ||
        scalars[lane]->immediate != lane)
      whole = nullptr;
  if (whole && whole->type.lanes == lanes) return whole;
  return append({.code = Code::Pack,
                 .type = {scalars[0]->type.element, lanes},
                 .operands = {scalars.begin(), scalars.end()}});
}

Value Builder::extract(Value a, int lane) {
  if (a->type.lanes == 1) return a;
  if (is_constant(a)) return constant({a->type.element}, a->immediate);
  if (a->code == Code::Splat || a->code == Code::Pack) return a->operands[a->code == Code::Pack ? lane : 0];
  return append({.code = Code::Extract, .type = {a->type.element}, .operands = {a}, .immediate = lane});
}

Value Builder::shuffle(Value a, Value b, llvm::ArrayRef<int> lanes) {
  invariant(a->type == b->type, "a shuffle joins vectors of one type");
  const int width = a->type.lanes, count = static_cast<int>(lanes.size());
  const auto pick = [&](int lane) { return extract(lane < width ? a : b, std::max(lane, 0) % width); };
  if (count == 1 || width == 1) return pack(llvm::to_vector<16>(llvm::map_range(lanes, pick)));
  for (const int first : {0, width})
    if (count == width &&
        llvm::all_of(llvm::seq(count), [&](int k) { return lanes[k] < 0 || lanes[k] == first + k; }))
      return first == 0 ? a : b;
  return append({.code = Code::Shuffle,
                 .type = {a->type.element, count},
                 .operands = {a, b},
                 .lanes = {lanes.begin(), lanes.end()}});
}

Value Builder::intrinsic(std::string_view callee, Type type, llvm::ArrayRef<Value> operands) {
  return append({.code = Code::Intrinsic,
                 .type = type,
                 .operands = {operands.begin(), operands.end()},
                 .callee = std::string(callee)});
}

Value Builder::effect(std::string_view callee, llvm::ArrayRef<Value> operands, Type type) {
  return append({.code = Code::Effect,
                 .type = type,
                 .operands = {operands.begin(), operands.end()},
                 .callee = std::string(callee)});
}

Value Builder::array(DType element, int64_t count) {
  return in_prologue({.code = Code::Array, .type = {element}, .immediate = count});
}
Value Builder::variable(Value initial) {
  return append({.code = Code::Variable, .type = initial->type, .operands = {initial}});
}
Value Builder::read(Value variable) {
  return append({.code = Code::Read, .type = variable->type, .operands = {variable}});
}

void Builder::write(Value variable, Value value) {
  append({.code = Code::Write, .operands = {variable, splat(value, variable->type.lanes)}});
}

Value Builder::load(Type type, Value memory, Value offset, Addressing addressing, Value mask) {
  if (mask && is_constant(mask) && mask->immediate == 0) return constant(type, 0);
  Instruction load{.code = Code::Load, .type = type, .operands = {memory, offset}, .addressing = addressing};
  if (mask && !is_constant(mask)) load.operands.push_back(mask);
  return append(std::move(load));
}

void Builder::store(Value memory, Value offset, Value value, Addressing addressing, Value mask) {
  if (mask && is_constant(mask) && mask->immediate == 0) return;
  Instruction store{.code = Code::Store,
                    .type = value->type,
                    .operands = {memory, offset, value},
                    .addressing = addressing};
  if (mask && !is_constant(mask)) store.operands.push_back(mask);
  append(std::move(store));
}

void Builder::fill(Block& block, Body body) {
  Block* const outer = std::exchange(block_, &block);
  if (body) body();
  block_ = outer;
  for (Value instruction : block)
    if (is_pure(instruction->code)) in_scope_.erase(instruction);
}

void Builder::when(Value condition, Body body, Body otherwise) {
  if (is_constant(condition)) {
    if (const Body taken = condition->immediate != 0 ? body : otherwise) taken();
    return;
  }
  Value branch = append({.code = Code::If, .operands = {condition}});
  fill(branch->body, body);
  fill(branch->otherwise, otherwise);
}

void Builder::loop(Value first, Value last, Value step, llvm::function_ref<void(Value)> body) {
  Value counter = append({.code = Code::For, .type = first->type, .operands = {first, last, step}});
  fill(counter->body, [&] { body(counter); });
}

void Builder::repeat(Body body) { fill(append({.code = Code::Repeat})->body, body); }

void Builder::break_when(Value condition) {
  fill(append({.code = Code::If, .operands = {condition}})->body, [&] { append({.code = Code::Break}); });
}

Kernel Builder::finish(std::string name, std::string description, Expr blocks, Expr threads) {
  kernel_.body.insert(kernel_.body.begin(), prologue_.begin(), prologue_.end());
  std::vector<bool> needed(kernel_.instructions->size());
  sweep(kernel_.body, needed);

  // The arguments that are left go in an order that reads well: buffers, scalars, then numbers.
  Block uses;
  llvm::copy_if(kernel_.body, std::back_inserter(uses),
                [](Value value) { return value->code == Code::Argument; });
  const auto rank = [&](Value use) {
    return std::pair(kernel_.arguments[use->immediate].kind, kernel_.arguments[use->immediate].index);
  };
  llvm::stable_sort(uses, [&](Value a, Value b) { return rank(a) < rank(b); });
  std::vector<Argument> arguments;
  for (Value use : uses) {
    arguments.push_back(kernel_.arguments[std::exchange(use->immediate, std::ssize(arguments))]);
    use->name = arguments.back().name;
  }

  kernel_.arguments = std::move(arguments);
  kernel_.name = std::move(name);
  kernel_.description = std::move(description);
  kernel_.map = to_string(nest_);
  kernel_.blocks = blocks;
  kernel_.threads = threads;
  kernel_.arena = nest_.arena;
  return std::move(kernel_);
}

}  // namespace tvjit::ir
