#include "ptx/statement.h"

#include <llvm/ADT/STLExtras.h>

#include "ptx/lanewise.h"
#include "violation.h"

namespace gpu_sim {

std::optional<Type> Type::parse(llvm::StringRef word) {
  if (word == ".pred") return kPredicate;
  Type type;
  type.paired = word.consume_back("x2");
  if (word.consume_front(".bf"))
    type.kind = BFloat;
  else if (word.consume_front(".f"))
    type.kind = Float;
  else if (word.consume_front(".s"))
    type.kind = Signed;
  else if (!word.consume_front(".u") && !word.consume_front(".b"))
    return std::nullopt;
  if (word.getAsInteger(10, type.bits) || !llvm::is_contained({8, 16, 32, 64}, type.bits))
    return std::nullopt;
  if (type.paired && !type.is_half()) return std::nullopt;
  return type;
}

Slot Registers::add(bool wide) {
  const Slot slot = kernel_.register_file_bytes;
  kernel_.register_file_bytes += kLanes * (wide ? 8 : 4);
  return slot;
}

Slot Registers::constant(uint64_t bits, bool wide) {
  Slot& slot = constants_[{bits, wide}];
  if (!slot) kernel_.constants.push_back({slot = add(wide), wide, bits});
  return slot;
}

Slot Registers::temporary(size_t index) {
  while (temporaries_.size() <= index) temporaries_.push_back(add(true));
  return temporaries_[index];
}

void Statement::decode() {
  const bool known = decode_control(*this) || decode_memory(*this) || decode_move(*this) ||
                     decode_conversion(*this) || decode_float(*this) || decode_integer(*this) ||
                     decode_bits(*this);
  if (!known || !modifiers.empty()) unsupported();
  if (first_ < kernel_.steps.size()) kernel_.steps[first_].cost = cost;
}

void Statement::unsupported() const {
  violate(CUDA_ERROR_INVALID_PTX, "the instruction '{0}' is not simulated", prototype_.text);
}

bool Statement::take(llvm::StringRef modifier) { return take_one_of({modifier}) == 0; }

int Statement::take_one_of(std::initializer_list<llvm::StringRef> choices) {
  for (auto* modifier = modifiers.begin(); modifier != modifiers.end(); ++modifier) {
    const auto* found = llvm::find(choices, *modifier);
    if (found == choices.end()) continue;
    modifiers.erase(modifier);
    return static_cast<int>(found - choices.begin());
  }
  return -1;
}

void Statement::ignore(std::initializer_list<llvm::StringRef> prefixes) {
  for (const llvm::StringRef prefix : prefixes)
    llvm::erase_if(modifiers, [&](llvm::StringRef modifier) { return modifier.starts_with(prefix); });
}

Type Statement::type(size_t index) const {
  if (index >= types.size()) unsupported();
  return types[index];
}

const Operand& Statement::operand(size_t index) const {
  if (index >= operands.size()) unsupported();
  return operands[index];
}

Slot Statement::input(const Operand& operand, Type type) {
  if (operand.kind == Operand::Label || operand.kind == Operand::List) unsupported();
  if (operand.kind == Operand::Float64 && !type.wide())
    return constant(std::bit_cast<uint32_t>(static_cast<float>(std::bit_cast<double>(operand.bits))));
  if (operand.kind == Operand::Float32 && type.wide())
    return constant(std::bit_cast<uint64_t>(double{std::bit_cast<float>(uint32_t(operand.bits))}), type);
  if (operand.kind != Operand::Register)
    return constant(type.kind == Type::Predicate ? uint64_t{operand.bits != 0} : operand.bits, type);

  Slot value = operand.slot;
  if (operand.negated) value = apply(lanewise([](bool a) { return !a; }), {value});
  if (operand.bits)
    value =
        apply(lanewise([](uint64_t a, uint64_t b) { return a + b; }), {value, constant(operand.bits, kU64)});
  return operand.wide == type.wide() ? value : resize(value, type, operand.wide, type.wide());
}

Step& Statement::emit(Handler run, llvm::ArrayRef<Slot> inputs, int results) {
  if (inputs.size() > prototype_.in.size() || results > prototype_.out.size()) unsupported();
  Step& step = kernel_.steps.emplace_back(prototype_);
  step.run = run;
  llvm::copy(inputs, step.in.begin());
  for (int i = 0; i < results; ++i) step.out[i] = registers_.temporary(temporaries_++);
  return step;
}

Slot Statement::resize(Slot value, Type type, bool from_wide, bool to_wide) {
  Handler run = by_width(from_wide, []<class T>(T) { return lanewise([](T a) { return a; }); });
  if (from_wide && !to_wide) run = lanewise([](uint64_t a) { return static_cast<uint32_t>(a); });
  if (!from_wide && to_wide && type.kind == Type::Signed)
    run = lanewise([](int32_t a) { return int64_t{a}; });
  if (!from_wide && to_wide && type.kind != Type::Signed)
    run = lanewise([](uint32_t a) { return uint64_t{a}; });
  Step& step = emit(run, {value});
  step.copies = true;
  return step.out[0];
}

void Statement::assign(const Operand& destination, Slot value, Type type) {
  if (destination.kind != Operand::Register) unsupported();
  if (!destination.slot) return;
  const bool just_made = first_ < kernel_.steps.size() && llvm::is_contained(kernel_.steps.back().out, value);
  if (!just_made || destination.wide != type.wide())
    value = resize(value, type, type.wide(), destination.wide);
  *llvm::find(kernel_.steps.back().out, value) = destination.slot;
}

}  // namespace gpu_sim
