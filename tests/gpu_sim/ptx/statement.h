// Turns one PTX instruction into steps.
#pragma once

#include <initializer_list>
#include <map>
#include <optional>

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/SmallVector.h>

#include "ptx/program.h"

namespace gpu_sim {

struct Type {
  enum Kind : uint8_t { Unsigned, Signed, Float, BFloat, Predicate };
  Kind kind = Unsigned;
  int bits = 32;
  bool paired = false;  ///< Two 16-bit floats in one register.

  /// From a word such as `.u32`.
  static std::optional<Type> parse(llvm::StringRef word);
  [[nodiscard]] bool wide() const { return bits == 64; }
  [[nodiscard]] int bytes() const { return paired ? 4 : bits / 8; }
  [[nodiscard]] bool is_float() const { return kind == Float || kind == BFloat; }
  [[nodiscard]] bool is_half() const { return is_float() && bits == 16; }
};
constexpr Type kU32{Type::Unsigned, 32};
constexpr Type kU64{Type::Unsigned, 64};
constexpr Type kF64{Type::Float, 64};
constexpr Type kPredicate{Type::Predicate, 32};

struct Operand {
  enum Kind : uint8_t { Register, Integer, Float32, Float64, Label, List };
  Kind kind = Register;
  Slot slot = 0;  ///< The address of a variable is a register too.
  bool wide = false;
  bool negated = false;
  Space space = Space::Generic;  ///< Of a variable.
  uint64_t bits = 0;             ///< A number, a label, or an offset from the register.
  std::vector<Operand> items;    ///< Of `{a, b}` or `a|b`.

  /// The items of a list, or else this alone.
  [[nodiscard]] llvm::ArrayRef<Operand> elements() const {
    return kind == List ? llvm::ArrayRef(items) : llvm::ArrayRef(*this);
  }
};

/// Lays out a kernel's register file.
class Registers {
 public:
  explicit Registers(Kernel& kernel) : kernel_(kernel) {}
  Slot add(bool wide);
  Slot constant(uint64_t bits, bool wide);
  /// The `index`th of the registers that every instruction may use for its own ends.
  Slot temporary(size_t index);

 private:
  Kernel& kernel_;
  std::map<std::pair<uint64_t, bool>, Slot> constants_;
  std::vector<Slot> temporaries_;
};

/// An instruction being decoded. A decoder takes the modifiers that it understands, and any left are refused.
class Statement {
 public:
  /// Every step starts as a copy of `prototype`, which has the guard and the text.
  Statement(Kernel& kernel, Registers& registers, const Step& prototype)
      : kernel_(kernel), registers_(registers), prototype_(prototype), first_(kernel.steps.size()) {}

  /// Appends the instruction's steps to the kernel.
  void decode();

  [[noreturn]] void unsupported() const;
  bool take(llvm::StringRef modifier);
  /// The position among `choices` of the first modifier that is one of them, or -1.
  int take_one_of(std::initializer_list<llvm::StringRef> choices);
  /// Takes modifiers that change nothing here, by how they start.
  void ignore(std::initializer_list<llvm::StringRef> prefixes);

  [[nodiscard]] Type type(size_t index = 0) const;
  [[nodiscard]] const Operand& operand(size_t index) const;
  Slot constant(uint64_t bits, Type type = kU32) { return registers_.constant(bits, type.wide()); }
  Slot input(const Operand& operand, Type type);
  Slot input(size_t index, Type type) { return input(operand(index), type); }
  Slot input(size_t index) { return input(index, type()); }

  /// Appends a step whose results go to temporaries. The reference lasts until the next one.
  Step& emit(Handler run, llvm::ArrayRef<Slot> inputs, int results = 1);
  Slot apply(Handler run, llvm::ArrayRef<Slot> inputs) { return emit(run, inputs).out[0]; }
  /// Moves a temporary, which must not be used again, to a register.
  void assign(const Operand& destination, Slot value, Type type);
  /// Assigns the first operand.
  void result(Slot value, Type type) { assign(operand(0), value, type); }
  void result(Slot value) { result(value, type()); }

  llvm::StringRef name;
  llvm::SmallVector<llvm::StringRef, 4> modifiers;
  llvm::SmallVector<Type, 2> types;
  llvm::SmallVector<Operand, 4> operands;
  Cost cost = Cost::Plain;

 private:
  Slot resize(Slot value, Type type, bool from_wide, bool to_wide);

  Kernel& kernel_;
  Registers& registers_;
  Step prototype_;
  size_t first_;
  size_t temporaries_ = 0;
};

/// Each family of instructions returns whether the statement was one of its own.
bool decode_control(Statement& s);
bool decode_memory(Statement& s);
bool decode_move(Statement& s);
bool decode_conversion(Statement& s);
bool decode_float(Statement& s);
bool decode_integer(Statement& s);
bool decode_bits(Statement& s);

/// Ends a `setp` or `set` whose comparison gave the predicate `holds`.
void finish_comparison(Statement& s, Slot holds);

}  // namespace gpu_sim
