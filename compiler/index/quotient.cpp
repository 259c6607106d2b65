// The rules that keep divisions out of index expressions. Division rounds down throughout.
#include <numeric>

#include "compiler/index/index.h"
#include "compiler/support/fail.h"

namespace tvjit {
namespace {

Range range_of_quotient(Range numerator, int64_t divisor) {
  return {numerator.has_low() ? floor_div(numerator.low, divisor) : INT64_MIN,
          numerator.has_high() ? floor_div(numerator.high, divisor) : INT64_MAX};
}

Expr plain_quotient(Expr numerator, int64_t divisor) {
  Arena& arena = *numerator->arena;
  return index_of(arena.intern(Kind::Quotient, DType::I64, 0, {numerator, arena.index(divisor)},
                               range_of_quotient(numerator->range, divisor)));
}

/// `numerator = divisor * whole + rest`, so that the quotient is `whole + rest / divisor`.
struct Division {
  Expr whole;
  Expr rest;
};

/// Leaves each coefficient of the rest in `[least, least + divisor)`, and its constant in `[0, divisor)`.
Division reduce(Expr numerator, int64_t divisor, int64_t least) {
  SumBuilder whole(*numerator->arena, floor_div(numerator->number, divisor));
  SumBuilder rest(*numerator->arena, floor_mod(numerator->number, divisor));
  for (const auto [coefficient, atom] : terms_of(numerator)) {
    int64_t times = floor_div(coefficient, divisor), left = floor_mod(coefficient, divisor);
    if (left >= least + divisor) {
      left -= divisor;
      ++times;
    }
    whole.add(atom, times);
    rest.add(atom, left);
  }
  return {whole.build(), rest.build()};
}

/// The quotient, if it needs no division of its own.
Expr without_division(Expr numerator, int64_t divisor) {
  // Both ends of the range give the same quotient.
  if (const Range range = range_of_quotient(numerator->range, divisor); range.is_point())
    return numerator->arena->index(range.low);

  // The carry test. From the lowest corner, where the remainder is `start`, one step along each atom fixes
  // the only linear function that the quotient can be. It is that function exactly if the remainder never
  // carries.
  uint64_t start = floor_mod(numerator->number, divisor);
  for (const auto [coefficient, atom] : terms_of(numerator)) {
    if (coefficient % divisor == 0 || atom->range.low == 0) continue;
    if (!atom->range.is_bounded()) return {};
    start = (start + static_cast<uint64_t>(floor_mod<Wide>(Wide{coefficient} * atom->range.low, divisor))) %
            divisor;
  }
  const auto [whole, rest] = reduce(numerator, divisor, -static_cast<int64_t>(start));
  const Range range = range_of_quotient(rest->range, divisor);
  return range.is_point() ? whole + range.low : Expr();
}

/// `A / (k m) = (A / k) / m`, which gains where `A / k` needs no division. Such a `k` divides the large
/// coefficients.
Expr by_common_factor(Expr numerator, int64_t divisor) {
  auto terms = terms_of(numerator);
  std::ranges::sort(terms, [](Term a, Term b) { return std::abs(a.coefficient) > std::abs(b.coefficient); });
  llvm::SmallVector<int64_t, 8> factors;
  int64_t running = divisor;
  for (Term term : terms) {
    running = std::gcd(running, term.coefficient);
    for (int64_t factor : {std::gcd(divisor, term.coefficient), running}) {
      if (factor == 1 || factor == divisor || llvm::is_contained(factors, factor)) continue;
      factors.push_back(factor);
      if (const Expr inner = without_division(numerator, factor)) return quotient(inner, divisor / factor);
    }
  }
  return {};
}

/// `(A / k + B) / m = (A + k B) / (k m)`, and `-(A / k) = (k - 1 - A) / k`.
Expr by_merging(Expr numerator, int64_t divisor) {
  const auto terms = terms_of(numerator);
  for (const auto [sign, atom] : llvm::reverse(terms)) {
    if (atom->kind != Kind::Quotient || std::abs(sign) != 1) continue;
    const int64_t inner = constant_of(atom[1]).value_or(1);
    if (inner == 1 || !fits_int64(Wide{inner} * divisor)) continue;
    const Expr others = SumBuilder(*atom->arena).add(numerator).add(atom, -sign).build();
    const Expr merged =
        SumBuilder(*atom->arena, sign < 0 ? inner - 1 : 0).add(atom[0], sign).add(others, inner).build();
    if (atom->arena->holds(merged->range)) return quotient(merged, inner * divisor);
  }
  return {};
}

Expr simplified_quotient(Expr numerator, int64_t divisor) {
  if (const Expr result = without_division(numerator, divisor)) return result;

  // Multiples of the divisor move out. Coefficients of least magnitude keep ranges small.
  const auto [whole, rest] = reduce(numerator, divisor, -((divisor - 1) / 2));
  const Arena& arena = *numerator->arena;
  if (!arena.holds(rest->range) && arena.holds(numerator->range)) return plain_quotient(numerator, divisor);
  if (const Range range = range_of_quotient(rest->range, divisor); range.is_point()) return whole + range.low;
  if (const Expr result = by_common_factor(rest, divisor)) return whole + result;
  if (const Expr result = by_merging(rest, divisor)) return whole + result;

  // `A / m = -((m - 1 - A) / m)`. Of the two, keep the one that starts positive, so that they can cancel.
  if (rest->coefficients[0] < 0) {
    const Expr mirrored = SumBuilder(*rest->arena, divisor - 1).add(rest, -1).build();
    if (arena.holds(mirrored->range)) return whole - quotient(mirrored, divisor);
  }
  return whole + plain_quotient(rest, divisor);
}

/// Records what is known of `sum` from how it was made.
Expr bounded(Expr sum, Range range) {
  sum->range = sum->range & range;
  return sum->range.is_point() ? sum->arena->index(sum->range.low) : sum;
}

Expr left_over(Expr numerator, int64_t divisor, Expr whole) {
  return bounded(SumBuilder(*whole->arena).add(numerator).add(whole, -divisor).build(), {0, divisor - 1});
}

Expr left_over(Expr numerator, Expr divisor, Expr whole) {
  return bounded(numerator - divisor * whole, {0, (divisor - 1)->range.high});
}

template <class Extents>
Coordinates digits_of(Expr position, const Extents& extents) {
  Coordinates coordinates(extents.size());
  for (size_t axis = extents.size(); axis-- > 1;) {
    const Expr above = quotient(position, extents[axis]);
    coordinates[axis] = left_over(position, extents[axis], above);
    position = above;
  }
  if (!extents.empty()) coordinates[0] = position;
  return coordinates;
}

}  // namespace

Expr quotient(Expr numerator, int64_t divisor) {
  invariant(divisor > 0, "a divisor is positive");
  if (divisor == 1) return numerator;
  if (const auto value = constant_of(numerator)) return numerator->arena->index(floor_div(*value, divisor));
  return bounded(simplified_quotient(numerator, divisor), range_of_quotient(numerator->range, divisor));
}

Expr quotient(Expr numerator, Expr divisor) {
  if (const auto value = constant_of(divisor)) return quotient(numerator, *value);
  invariant(divisor->is_uniform(), "a divisor is uniform");
  // A known factor of the divisor may divide the numerator exactly, which lets the lanes of a vector share
  // the rest.
  for (int64_t factor = known_divisor(divisor); factor > 1; factor = factor % 2 == 0 ? factor / 2 : 1)
    if (const Expr inner = without_division(numerator, factor))
      return quotient(inner, quotient(divisor, factor));

  Range range = range_of_quotient(numerator->range, std::max<int64_t>(divisor->range.low, 1));
  range = {std::min<int64_t>(range.low, 0), std::max<int64_t>(range.high, -1)};
  if (range.is_point()) return numerator->arena->index(range.low);
  return index_of(numerator->arena->intern(Kind::Quotient, DType::I64, 0, {numerator, divisor}, range));
}

Expr remainder(Expr numerator, int64_t divisor) {
  return left_over(numerator, divisor, quotient(numerator, divisor));
}
Expr remainder(Expr numerator, Expr divisor) {
  return left_over(numerator, divisor, quotient(numerator, divisor));
}

Coordinates unflatten(Expr position, llvm::ArrayRef<Expr> extents) { return digits_of(position, extents); }
Coordinates unflatten(Expr position, const Dims& extents) { return digits_of(position, extents); }

}  // namespace tvjit
