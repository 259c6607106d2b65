// Sums: the linear part of the normal form.
#include <numeric>

#include "compiler/index/index.h"
#include "compiler/support/fail.h"

namespace tvjit {
namespace {

std::optional<int64_t> constant_divisor(Expr atom) {
  return atom->kind == Kind::Quotient ? constant_of(atom[1]) : std::nullopt;
}

/// Bounds a sum by writing each `A / m` as `(A - r) / m` with `r` in `[0, m)`, so that a quotient cancels
/// against its own numerator. This is how `A - m (A / m)` is known to be a remainder.
Range range_through_quotients(Expr sum) {
  // With factors and coefficients below this, no product overflows 128 bits.
  constexpr Wide kLimit = Wide{1} << 60;
  const auto is_large = [&](Wide value) { return value > kLimit || value < -kLimit; };

  // `denominator * sum` lies in `[low, high]` plus the terms.
  llvm::SmallVector<std::pair<Wide, Expr>, 12> terms;
  for (Term term : terms_of(sum)) terms.emplace_back(term.coefficient, term.atom);
  Wide low = sum->number, high = low, denominator = 1;
  // The newest atom comes last, and no other contains it.
  while (!terms.empty()) {
    const auto [coefficient, atom] = terms.pop_back_val();
    if (coefficient == 0) continue;
    if (is_large(coefficient) || is_large(low) || is_large(high) || is_large(denominator)) return {};
    const std::optional<int64_t> divisor = constant_divisor(atom);
    if (!divisor) {
      if (!atom->range.is_bounded()) return {};
      low += coefficient * (coefficient > 0 ? atom->range.low : atom->range.high);
      high += coefficient * (coefficient > 0 ? atom->range.high : atom->range.low);
      continue;
    }
    const int64_t common = std::gcd(static_cast<int64_t>(coefficient), *divisor);
    const int64_t scale = *divisor / common;
    const Wide factor = static_cast<int64_t>(coefficient) / common;
    for (auto& term : terms) {
      if (is_large(term.first)) return {};
      term.first *= scale;
    }
    denominator *= scale;
    low = low * scale + factor * atom[0]->number - std::max<Wide>(factor, 0) * (*divisor - 1);
    high = high * scale + factor * atom[0]->number - std::min<Wide>(factor, 0) * (*divisor - 1);
    for (Term term : terms_of(atom[0])) {
      auto* place =
          llvm::partition_point(terms, [&](const auto& other) { return other.second->id < term.atom->id; });
      if (place == terms.end() || place->second != term.atom) place = terms.insert(place, {0, term.atom});
      place->first += factor * term.coefficient;
    }
  }
  return Range::of(-floor_div(-low, denominator), floor_div(high, denominator));
}

/// The atom `factor * atom`.
Expr product(Expr factor, Expr atom) {
  if (atom->is_uniform() && atom->id < factor->id) std::swap(factor, atom);
  const Range a = factor->range, b = atom->range;
  Range range;
  if (a.low >= 0 && b.low >= 0) {
    range = Range::of(Wide{a.low} * b.low, Wide{a.high} * b.high);
  } else if (a.is_bounded()) {
    range = {std::min((b * a.low).low, (b * a.high).low), std::max((b * a.low).high, (b * a.high).high)};
  }
  return atom->arena->intern(Kind::Product, DType::I64, 0, {factor, atom}, range);
}

}  // namespace

SumBuilder::SumBuilder(Arena& arena, int64_t constant)
    : arena_(arena), constant_(constant), range_(Range::of(constant, constant)) {}

bool SumBuilder::try_add_term(Term term) {
  auto* place = llvm::find_if(terms_, [&](Term other) { return other.atom->id >= term.atom->id; });
  if (place == terms_.end() || place->atom != term.atom) {
    terms_.insert(place, term);
    return true;
  }
  const Wide total = Wide{place->coefficient} + term.coefficient;
  if (!fits_int64(total)) return false;
  place->coefficient = static_cast<int64_t>(total);
  if (total == 0) terms_.erase(place);
  return true;
}

bool SumBuilder::try_add(Expr sum, int64_t factor) {
  // Nothing changes unless every number is sure to fit.
  const Wide constant = constant_ + Wide{sum->number} * factor;
  Wide largest = 0;
  for (Term term : terms_) largest = std::max<Wide>(largest, std::abs(term.coefficient));
  if (constant < INT64_MIN || constant > INT64_MAX) return false;
  for (size_t k = 0; k < sum->operands.size(); ++k) {
    const Wide scaled = Wide{sum->coefficients[k]} * factor;
    if (!fits_int64(scaled + largest) || !fits_int64(scaled - largest)) return false;
  }
  constant_ = static_cast<int64_t>(constant);
  for (size_t k = 0; k < sum->operands.size(); ++k) try_add_term({sum->coefficients[k] * factor, sum[k]});
  return true;
}

SumBuilder& SumBuilder::add(Expr expr, int64_t factor) {
  if (factor == 0) return *this;
  if (factor == INT64_MIN) return add(expr, factor / 2).add(expr, factor / 2);
  range_ = range_ + expr->range * factor;
  if (expr->kind == Kind::Sum ? try_add(expr, factor) : try_add_term({factor, expr})) return *this;
  // A coefficient would overflow, though the value need not. Dividing by one seals the operand in a new atom.
  do {
    expr = arena_.intern(Kind::Quotient, DType::I64, 0, {index_of(expr), arena_.index(1)}, expr->range);
  } while (!try_add_term({factor, expr}));
  return *this;
}

Expr SumBuilder::build() const {
  llvm::SmallVector<Expr, 8> atoms;
  llvm::SmallVector<int64_t, 8> coefficients;
  Range range = Range::of(constant_, constant_);
  for (const auto [coefficient, atom] : terms_) {
    atoms.push_back(atom);
    coefficients.push_back(coefficient);
    range = range + atom->range * coefficient;
  }
  const Expr sum =
      arena_.intern(Kind::Sum, DType::I64, constant_, atoms, range & range_, coefficients.data());
  if (terms_.size() > 1 && sum->contains(Kind::Quotient) && arena_.is_newest(sum))
    sum->range = sum->range & range_through_quotients(sum);
  return sum->range.is_point() ? arena_.index(sum->range.low) : sum;
}

llvm::SmallVector<Term, 8> terms_of(Expr sum) {
  llvm::SmallVector<Term, 8> terms;
  for (size_t k = 0; k < sum->operands.size(); ++k) terms.push_back({sum->coefficients[k], sum[k]});
  return terms;
}

llvm::SmallVector<Term, 8> terms_by_axis(Expr sum) {
  const auto place = [](Term term) {
    while (term.atom->kind == Kind::Product) term.atom = term.atom[1];
    return std::pair(term.atom->kind == Kind::Axis ? term.atom->number : kMaxAxes, term.atom->id);
  };
  auto terms = terms_of(sum);
  std::ranges::sort(terms, {}, place);
  return terms;
}

Expr index_of(Expr atom) {
  constexpr int64_t kOne = 1;
  return atom->kind == Kind::Sum ? atom
                                 : atom->arena->intern(Kind::Sum, DType::I64, 0, {atom}, atom->range, &kOne);
}

Expr variable_part(Expr sum) { return sum->number == 0 ? sum : sum - sum->number; }

bool is_affine(Expr sum) {
  return llvm::all_of(sum->operands, [](Expr atom) { return atom->kind == Kind::Axis; });
}

int64_t known_divisor(Expr sum) {
  int64_t divisor = std::abs(sum->number == INT64_MIN ? INT64_MIN / 2 : sum->number);
  for (Term term : terms_of(sum)) divisor = std::gcd(divisor, term.coefficient);
  return divisor;
}

std::optional<Expr> stride_along(Expr sum, int axis) {
  SumBuilder stride(*sum->arena);
  for (const auto [coefficient, atom] : terms_of(sum)) {
    if (!atom->depends_on(axis)) continue;
    Expr step = sum->arena->index(1);
    Expr inner = atom;
    for (; inner->kind == Kind::Product; inner = inner[1]) step = step * index_of(inner[0]);
    if (inner->kind != Kind::Axis) return std::nullopt;
    stride.add(step, coefficient);
  }
  return stride.build();
}

Expr operator+(Expr a, Expr b) { return SumBuilder(*a->arena).add(a).add(b).build(); }
Expr operator-(Expr a, Expr b) { return SumBuilder(*a->arena).add(a).add(b, -1).build(); }
Expr operator+(Expr a, int64_t b) { return b == 0 ? a : SumBuilder(*a->arena, b).add(a).build(); }
Expr operator-(Expr a, int64_t b) { return b == INT64_MIN ? a - a->arena->index(b) : a + -b; }
Expr operator*(Expr a, int64_t b) { return b == 1 ? a : SumBuilder(*a->arena).add(a, b).build(); }

Expr operator*(Expr a, Expr b) {
  if (!a->is_uniform() || constant_of(b)) std::swap(a, b);
  invariant(a->is_uniform(), "one factor of an index is uniform");
  SumBuilder result(*a->arena);
  result.add(b, a->number);
  for (Term factor : terms_of(a)) {
    SumBuilder scaled(*a->arena);
    scaled.add(factor.atom, b->number);
    for (Term term : terms_of(b)) scaled.add(product(factor.atom, term.atom), term.coefficient);
    result.add(scaled.build(), factor.coefficient);
  }
  return result.build();
}

Expr offset_of(Arena& arena, llvm::ArrayRef<Expr> coordinates, const Dims& strides, int64_t origin) {
  SumBuilder offset(arena, origin);
  for (int axis = 0; axis < strides.size(); ++axis) offset.add(coordinates[axis], strides[axis]);
  return offset.build();
}

Coordinates axes_over(Arena& arena, const Dims& extents) {
  Coordinates axes;
  for (int axis = 0; axis < extents.size(); ++axis) axes.push_back(arena.axis(axis, extents[axis]));
  return axes;
}

}  // namespace tvjit
