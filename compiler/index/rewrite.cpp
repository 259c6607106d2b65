#include "compiler/index/rewrite.h"

#include <llvm/ADT/DenseSet.h>

#include "compiler/index/value.h"
#include "compiler/support/fail.h"

namespace tvjit {
namespace {

/// Lists `expr` after its operands, leaving out the parts that hold none of `kinds`.
void collect(Expr expr, uint32_t kinds, llvm::SmallDenseSet<Expr, 64>& seen,
             llvm::SmallVectorImpl<Expr>& nodes) {
  if ((expr->kinds & kinds) == 0 || !seen.insert(expr).second) return;
  for (Expr operand : expr->operands) collect(operand, kinds, seen, nodes);
  if ((kinds >> static_cast<int>(expr->kind) & 1) != 0) nodes.push_back(expr);
}

template <unsigned N>
llvm::SmallVector<Expr, N> collect(llvm::ArrayRef<Expr> roots, uint32_t kinds) {
  llvm::SmallDenseSet<Expr, 64> seen;
  llvm::SmallVector<Expr, N> nodes;
  for (Expr root : roots) collect(root, kinds, seen, nodes);
  return nodes;
}

}  // namespace

llvm::SmallVector<Expr, 32> nodes_under(llvm::ArrayRef<Expr> roots) { return collect<32>(roots, ~0U); }

llvm::SmallVector<Expr, 8> nodes_under(llvm::ArrayRef<Expr> roots, Kind kind) {
  return collect<8>(roots, 1U << static_cast<int>(kind));
}

Expr rebuild(Arena& arena, Expr expr, llvm::ArrayRef<Expr> operands) {
  const auto number = static_cast<int>(expr->number);
  switch (expr->kind) {
    case Kind::Sum: {
      SumBuilder sum(arena, expr->number);
      for (size_t k = 0; k < operands.size(); ++k) sum.add(operands[k], expr->coefficients[k]);
      return sum.build();
    }
    case Kind::Axis: return arena.axis(number, expr->range);
    case Kind::Parameter: return index_of(arena.intern(Kind::Parameter, DType::I64, number, {}, expr->range));
    case Kind::Product: return index_of(operands[0]) * index_of(operands[1]);
    case Kind::Quotient: return quotient(operands[0], operands[1]);
    case Kind::Minimum: return minimum(operands[0], operands[1]);
    case Kind::Bitwise: return bitwise(static_cast<Op>(number), operands[0], operands[1]);
    case Kind::Lookup: return lookup(operands[0], operands[1], static_cast<IndexMode>(number), operands[2]);
    case Kind::Truth: return arena.truth(number != 0);
    case Kind::NonNegative: return non_negative(operands[0]);
    case Kind::Both: return both(operands[0], operands[1]);
    case Kind::IsSet: return is_set(operands[0]);
    case Kind::Constant: return constant_value(arena, expr->type, expr->number);
    case Kind::Scalar: return scalar_value(arena, expr->type, number);
    case Kind::FromIndex: return from_index(operands[0], expr->type);
    case Kind::Load: return load(number, expr->type, operands[0], operands[1]);
    case Kind::Choose: return choose(operands[0], operands[1], operands[2]);
    case Kind::Apply: return apply(static_cast<Op>(number), operands);
    case Kind::Cast: return cast(operands[0], expr->type);
    case Kind::Bitcast: return bitcast(operands[0], expr->type);
    case Kind::Winner: return winner(number, operands[0]);
    case Kind::Folded: return folded(arena, expr->type, number);
  }
  __builtin_unreachable();
}

Substitution::Substitution(llvm::ArrayRef<Expr> coordinates) {
  for (int axis = 0; axis < std::ssize(coordinates); ++axis)
    if (coordinates[axis]) set_axis(axis, coordinates[axis]);
}

Substitution& Substitution::set_axis(int axis, Expr index) {
  if (axis >= std::ssize(coordinates_)) coordinates_.resize(axis + 1);
  coordinates_[axis] = index;
  replaced_axes_ |= axis_bit(axis);
  return *this;
}

Substitution& Substitution::replace(Expr from, Expr to) {
  done_[from] = to;
  replaced_kinds_ |= 1U << static_cast<int>(from->kind);
  stays_in_range_ = false;
  return *this;
}

Expr Substitution::operator()(Expr expr) {
  const Expr result = substitute(expr);
  return is_atom(result->kind) ? index_of(result) : result;
}

Expr Substitution::substitute(Expr expr) {
  if ((expr->axes & replaced_axes_) == 0 && (expr->kinds & replaced_kinds_) == 0) return expr;
  if (const Expr known = done_.lookup(expr)) return known;
  if (expr->kind == Kind::Axis) {
    if ((expr->axes & replaced_axes_) == 0) return expr;
    const Expr index = coordinates_[expr->number];
    stays_in_range_ &= (index->range & expr->range) == index->range;
    return index;
  }
  llvm::SmallVector<Expr, 8> operands;
  for (Expr operand : expr->operands) operands.push_back(substitute(operand));
  const Expr result = rebuild(*expr->arena, expr, operands);
  if (stays_in_range_ && result->kind == Kind::Sum) result->range = result->range & expr->range;
  done_[expr] = result;
  return result;
}

Expr Rewrite::operator()(Expr expr) {
  if (const Expr known = done_.lookup(expr)) return known;
  llvm::SmallVector<Expr, 8> operands;
  for (Expr operand : expr->operands) operands.push_back((*this)(operand));
  const Expr result = rule_(expr, operands);
  return done_[expr] = result;
}

Evaluator::Evaluator(Expr index) : nodes_(nodes_under(index)), values_(nodes_.size()) {
  llvm::SmallDenseMap<Expr, uint32_t, 64> positions;
  for (Expr node : nodes_) {
    for (Expr operand : node->operands) operands_.push_back(positions.lookup(operand));
    positions.try_emplace(node, positions.size());
  }
}

int64_t Evaluator::operator()(llvm::ArrayRef<int64_t> coordinates, llvm::ArrayRef<int64_t> parameters) {
  const uint32_t* operands = operands_.data();
  const auto value_of = [&](Expr node) -> uint64_t {
    const auto at = [&](size_t k) { return values_[operands[k]]; };
    switch (node->kind) {
      case Kind::Sum: {
        uint64_t total = node->number;
        for (size_t k = 0; k < node->operands.size(); ++k)
          total += static_cast<uint64_t>(node->coefficients[k]) * at(k);
        return total;
      }
      case Kind::Axis: return coordinates[node->number];
      case Kind::Parameter: return parameters[node->number];
      case Kind::Product: return static_cast<uint64_t>(at(0)) * at(1);
      case Kind::Quotient: return floor_div(at(0), at(1));
      case Kind::Minimum: return std::min(at(0), at(1));
      case Kind::Bitwise: {
        const auto op = static_cast<Op>(node->number);
        return op == Op::BitwiseAnd ? at(0) & at(1) : op == Op::BitwiseOr ? at(0) | at(1) : at(0) ^ at(1);
      }
      case Kind::Truth: return node->number;
      case Kind::NonNegative: return at(0) >= 0 ? 1 : 0;
      case Kind::Both: return at(0) & at(1);
      default: fail<InternalError>("internal error: only an index that loads nothing can be evaluated");
    }
  };
  for (size_t k = 0; k < nodes_.size(); ++k) {
    values_[k] = static_cast<int64_t>(value_of(nodes_[k]));
    operands += nodes_[k]->operands.size();
  }
  return values_.back();
}

}  // namespace tvjit
