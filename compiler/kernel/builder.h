#pragma once

#include <string_view>
#include <unordered_set>

#include <llvm/ADT/STLFunctionalExtras.h>

#include "compiler/kernel/ir.h"
#include "compiler/nest/nest.h"

namespace tvjit::ir {

/// (x, n, is_wanted) of floats: `x * 2^n`, rounded once, or 0 where it is not wanted.
inline constexpr const char* kScale = "scale";

/// Writes the kernel for one nest. A pure instruction that is already in scope is reused, integer constants
/// fold, a scalar beside a vector is splat, and `finish` drops whatever is unused.
class Builder {
 public:
  using Body = llvm::function_ref<void()>;

  /// With `can_scale`, the target has the intrinsic `kScale`.
  Builder(const Nest& nest, Execution execution, bool can_scale = false);

  [[nodiscard]] const Nest& nest() const { return nest_; }
  [[nodiscard]] bool is_for_gpu() const { return execution_ == Execution::Gpu; }
  [[nodiscard]] bool can_scale() const { return can_scale_; }
  [[nodiscard]] Arena& arena() const { return *nest_.arena; }
  /// I32, or I64 in a wide nest.
  [[nodiscard]] DType index_type() const { return nest_.is_wide ? DType::I64 : DType::I32; }

  /// Appends any instruction as it is.
  Value append(Instruction instruction);

  // Arguments, in scope everywhere.
  /// The number after those of the nest's buffers stands for `scratch`.
  Value buffer(int index);
  /// An Array of bytes, which starts out empty.
  Value scratch();
  Value scalar(int index, DType type);
  /// A uniform index, which the host works out.
  Value number(Expr uniform, Argument::Kind kind = Argument::Kind::Number);
  Value fault_record();
  /// Of the index type.
  Value builtin(Builtin which);

  /// An integer, or the bits of a float.
  Value constant(Type type, int64_t bits);
  Value real(Type type, double value);
  Value index(int64_t value) { return constant({index_type()}, value); }
  /// One constant for each lane.
  Value constants(DType element, llvm::ArrayRef<int64_t> lanes);

  Value unary(Code code, Value a);
  Value binary(Code code, Value a, Value b);
  Value binary(Code code, Value a, int64_t b) { return binary(code, a, constant({a->type.element}, b)); }
  Value multiply_add(Value a, Value b, Value c);
  /// Whether `predicate` holds in some lane.
  Value any(Value predicate);
  Value negation(Value predicate) { return binary(Code::Xor, predicate, 1); }
  Value select(Value condition, Value a, Value b);
  Value convert(Value a, DType element);
  Value bitcast(Value a, Type type);
  /// `a` itself if it has the lanes already.
  Value splat(Value a, int lanes);
  Value pack(llvm::ArrayRef<Value> scalars);
  /// A scalar stands for all its lanes.
  Value extract(Value a, int lane);
  Value shuffle(Value a, Value b, llvm::ArrayRef<int> lanes);
  Value intrinsic(std::string_view callee, Type type, llvm::ArrayRef<Value> operands);
  Value effect(std::string_view callee, llvm::ArrayRef<Value> operands = {}, Type type = {});

  /// It lives as long as the kernel.
  Value array(DType element, int64_t count);
  Value variable(Value initial);
  Value read(Value variable);
  void write(Value variable, Value value);
  /// `mask` may be null.
  Value load(Type type, Value memory, Value offset, Addressing addressing, Value mask = nullptr);
  void store(Value memory, Value offset, Value value, Addressing addressing, Value mask = nullptr);

  void when(Value condition, Body body, Body otherwise = {});
  void loop(Value first, Value last, Value step, llvm::function_ref<void(Value)> body);
  void repeat(Body body);
  void break_when(Value condition);

  /// The builder is spent afterwards.
  Kernel finish(std::string name, std::string description, Expr blocks, Expr threads);

 private:
  struct SameValue {
    size_t operator()(const Instruction* a) const;
    bool operator()(const Instruction* a, const Instruction* b) const;
  };

  Value argument(Argument wanted);
  Value in_prologue(Instruction instruction);
  Value fold(Code code, Value a, Value b);
  void fill(Block& block, Body body);

  const Nest& nest_;
  Execution execution_;
  bool can_scale_;
  Kernel kernel_;
  Block prologue_;
  Block* block_;
  Value scratch_ = nullptr;
  std::unordered_set<Value, SameValue, SameValue> in_scope_;
};

/// Gives `value` a name for the printer, unless it has one.
inline Value named(std::string name, Value value) {
  if (value->name.empty()) value->name = std::move(name);
  return value;
}

}  // namespace tvjit::ir
