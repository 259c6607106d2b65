#include "compiler/index/expr.h"

#include <algorithm>

#include "compiler/index/index.h"
#include "compiler/support/hash.h"

namespace tvjit {

Arena::Arena(int64_t limit) : limit_(limit), table_(256) {}

Expr Arena::index(int64_t value) { return intern(Kind::Sum, DType::I64, value, {}, Range::of(value, value)); }

Expr Arena::axis(int number, Range range) {
  return range.is_point() ? index(range.low) : index_of(intern(Kind::Axis, DType::I64, number, {}, range));
}

Expr Arena::parameter(Range range, int64_t typical) {
  typical_.push_back(typical);
  return index_of(intern(Kind::Parameter, DType::I64, std::ssize(typical_) - 1, {}, range));
}

Expr Arena::truth(bool holds) { return intern(Kind::Truth, DType::Bool, holds ? 1 : 0, {}); }

Expr Arena::intern(Kind kind, DType type, int64_t number, llvm::ArrayRef<Expr> operands, Range range,
                   const int64_t* coefficients) {
  llvm::ArrayRef<int64_t> factors(coefficients, coefficients ? operands.size() : 0);
  uint64_t mixed = mix(static_cast<uint64_t>(kind) << 8 | static_cast<uint64_t>(type), number);
  for (Expr operand : operands) mixed = mix(mixed, operand->id);
  for (int64_t factor : factors) mixed = mix(mixed, factor);
  if (kind == Kind::Axis) mixed = mix(mix(mixed, range.low), range.high);
  const auto hash = static_cast<uint32_t>(mixed);

  size_t slot = hash & (table_.size() - 1);
  for (; const ExprNode* old = table_[slot]; slot = (slot + 1) & (table_.size() - 1)) {
    if (old->hash == hash && old->kind == kind && old->type == type && old->number == number &&
        old->operands == operands && std::equal(factors.begin(), factors.end(), old->coefficients) &&
        (kind != Kind::Axis || old->range == range)) {
      // Both bounds hold, and each way of building an expression may know something that the other does not.
      old->range = old->range & range;
      return Expr(old);
    }
  }

  auto* node = memory_.Allocate<ExprNode>();
  new (node) ExprNode{.kind = kind,
                      .type = type,
                      .id = size_++,
                      .kinds = 1U << static_cast<int>(kind),
                      .hash = hash,
                      .number = number,
                      .operands = operands.copy(memory_),
                      .coefficients = factors.copy(memory_).data(),
                      .range = range,
                      .axes = kind == Kind::Axis ? axis_bit(static_cast<int>(number)) : 0,
                      .arena = this};
  for (Expr operand : operands) {
    node->kinds |= operand->kinds;
    node->axes |= operand->axes;
  }
  table_[slot] = node;
  if (size_ > table_.size() / 2) grow();
  return Expr(node);
}

void Arena::grow() {
  std::vector<const ExprNode*> larger(table_.size() * 4);
  for (const ExprNode* node : table_) {
    if (!node) continue;
    size_t slot = node->hash & (larger.size() - 1);
    while (larger[slot]) slot = (slot + 1) & (larger.size() - 1);
    larger[slot] = node;
  }
  table_ = std::move(larger);
}

}  // namespace tvjit
