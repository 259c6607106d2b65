#include "compiler/schedule/footprint.h"

#include <numeric>

namespace tvjit {
namespace {

/// A level adds this part to the cost, since it takes more work to find and to bound its rows.
constexpr int64_t kLevelCharge = 8;

/// Bounds on an index minus its value at the first point of a tile.
class Drift {
 public:
  explicit Drift(const Dims& tile) : tile_(tile) {}

  /// Nested borders share their parts, so without a record this would take exponential time.
  Range of(Expr index) {
    if (const auto known = known_.find(index); known != known_.end()) return known->second;
    const Range drift = work_out(index);
    return known_[index] = drift;
  }

 private:
  Range work_out(Expr index) {
    if ((index->axes & axes_in(tile_)) == 0) return {0, 0};
    if (index->kind == Kind::Axis) return {0, tile_[index->number] - 1};
    if (index->kind == Kind::Sum) {
      Range total{0, 0};
      for (const auto [coefficient, atom] : terms_of(index)) total = total + of(atom) * coefficient;
      return total;
    }
    if (index->kind == Kind::Quotient && constant_of(index[1])) {
      const Range numerator = of(index[0]);
      if (!numerator.is_bounded()) return {};
      return {floor_div(numerator.low, index[1]->number), ceil_div(numerator.high, index[1]->number)};
    }
    if (index->kind != Kind::Minimum) return index->range + index->range * -1;
    const Range a = of(index[0]), b = of(index[1]);
    return {std::min(a.low, b.low), std::max(a.high, b.high)};
  }

  const Dims& tile_;
  llvm::SmallDenseMap<Expr, Range, 8> known_;
};

AxisSet axes_of(llvm::ArrayRef<Term> terms) {
  AxisSet axes = 0;
  for (const Term term : terms) axes |= term.atom->axes;
  return axes;
}

void add_to(Level& level, Term term, const Dims& tile) {
  level.terms.push_back({term.coefficient / level.step, term.atom});
  level.span = level.span + span_of(term.atom, tile).first * level.terms.back().coefficient;
}

/// Counts the rows that the `outer` terms choose, with the level that leaves the fewest, if one does.
void count_rows(Footprint& footprint, llvm::ArrayRef<Term> outer, const Dims& tile, bool may_level) {
  const AxisSet tiled = axes_in(tile);
  footprint.rows = axes_of(outer) & tiled;
  footprint.row_count = product_over(tile, footprint.rows);
  footprint.level = {};
  for (size_t first = 0, last = 0; may_level && first < outer.size(); first = last) {
    Level level{.step = std::abs(outer[first].coefficient)};
    while (last < outer.size() && std::abs(outer[last].coefficient) == level.step)
      add_to(level, outer[last++], tile);
    const AxisSet rows = (axes_of(outer.take_front(first)) | axes_of(outer.drop_front(last))) & tiled;
    const Wide count = (level.span.width() + 1) * product_over(tile, rows);
    // A division that changes along a row would have each point find its row afresh.
    const bool divides_rows = llvm::any_of(level.terms, [&](Term term) {
      return term.atom->kind != Kind::Lookup && term.atom->contains(Kind::Quotient) &&
             (term.atom->axes & axes_of(footprint.inner)) != 0;
    });
    if (count >= footprint.row_count || divides_rows) continue;
    footprint.level = std::move(level);
    footprint.rows = rows;
    footprint.row_count = static_cast<int64_t>(count);
  }
}

/// The same for a stencil whose rows no inner term joins, which are always a level.
void count_stencil_rows(Footprint& footprint, llvm::ArrayRef<Term> outer, const Dims& tile,
                        const Group& group) {
  Level& level = footprint.level = {.step = group.pitch, .span = {0, group.rows - 1}, .is_stencil = true};
  footprint.rows = 0;
  for (const Term term : outer) {
    if (std::abs(term.coefficient) == level.step)
      add_to(level, term, tile);
    else
      footprint.rows |= term.atom->axes & axes_in(tile);
  }
  footprint.row_count = static_cast<int64_t>(std::min<Wide>(level.span.width() + 1, INT32_MAX)) *
                        product_over(tile, footprint.rows);
}

/// Whether the members and the `inner` terms together name each element of a row once.
bool fills_row(const Group& group, llvm::ArrayRef<Term> inner, AxisSet rows, const Dims& tile) {
  llvm::SmallVector<std::pair<int64_t, int64_t>, 8> digits{{group.step, group.count()}};
  for (const auto [coefficient, atom] : inner) {
    if (atom->kind != Kind::Axis || (atom->axes & rows) != 0) return false;
    digits.emplace_back(std::abs(coefficient), tile[atom->number]);
  }
  llvm::sort(digits);
  int64_t length = 1;
  for (const auto& [stride, count] : digits) {
    if (count > 1 && stride != length) return false;
    length *= count;
  }
  return true;
}

/// The bytes that a row leaves unused in its first and last line, on average.
int64_t unused_bytes(const Group& group, const Footprint& footprint, const Dims& tile) {
  const MemoryModel& memory = *group.memory;
  if (group.is_rough) return std::max<int64_t>(memory.line - footprint.row_bytes, 0);
  int64_t divisor = std::gcd<int64_t>(group.offset->number + footprint.span.low, memory.line);
  for (const Term term : group.wrapped_terms) {
    const bool is_inner = llvm::any_of(footprint.inner, [&](Term other) { return other.atom == term.atom; });
    if (!is_inner) divisor = std::gcd(divisor, term.coefficient);
    if (is_inner && term.atom->kind == Kind::Axis && term.atom->range.high >= tile[term.atom->number])
      divisor = std::gcd(divisor, term.coefficient * tile[term.atom->number]);
  }
  return memory.line - std::gcd(std::gcd<int64_t>(divisor * group.size, memory.line), footprint.row_bytes);
}

/// It leaves room for further charges, however large the tile.
int64_t cost_of_rows(int64_t count, int64_t each) {
  return static_cast<int64_t>(std::min<Wide>(Wide{count} * each, INT64_MAX / 2));
}

}  // namespace

std::pair<Range, bool> span_of(Expr atom, const Dims& tile) {
  if (atom->kind == Kind::Axis) return {{0, atom->number < tile.size() ? tile[atom->number] - 1 : 0}, true};
  const Range drift = Drift(tile).of(atom);
  const bool drifts = drift.width() < atom->range.width();
  return {drifts ? drift : atom->range, drifts};
}

Footprint footprint_of(const Group& group, const Dims& tile) {
  const MemoryModel& memory = *group.memory;
  const AxisSet tiled = axes_in(tile);
  const auto moving = llvm::to_vector<8>(llvm::make_filter_range(
      group.wrapped_terms, [&](Term term) { return (term.atom->axes & tiled) != 0; }));
  // At worst, each element is a row.
  Footprint best{.rows = group.offset->axes & tiled, .row_bytes = group.size};
  best.row_count = product_over(tile, best.rows) * group.count();
  best.cost = cost_of_rows(best.row_count, memory.line + memory.row_charge) + 1;

  Footprint next{.span = group.reach};
  bool has_rows_apart = group.rows > 1;
  for (size_t taken = 0; next.span.is_bounded() && next.span.width() * group.size < memory.longest_row;
       ++taken) {
    next.row_bytes = static_cast<int64_t>(next.span.width() + 1) * group.size;
    const auto outer = llvm::ArrayRef(moving).drop_front(taken);
    if (has_rows_apart)
      count_stencil_rows(next, outer, tile, group);
    else
      count_rows(next, outer, tile, !group.is_store && !group.is_rough && next.row_bytes >= memory.line);
    next.unused_bytes = unused_bytes(group, next, tile);
    next.cost =
        cost_of_rows(next.row_count, next.row_bytes + memory.row_charge +
                                         next.unused_bytes * (group.is_store ? memory.partial_store : 1));
    if (next.level.step != 0) next.cost += next.cost / kLevelCharge;
    const bool is_valid = !group.is_store || fills_row(group, next.inner, next.rows, tile);
    if (is_valid && (next.cost < best.cost || (group.is_store && !next.inner.empty()))) best = next;
    if (taken == moving.size()) break;
    const auto [coefficient, atom] = next.inner.emplace_back(moving[taken]);
    next.span = next.span + span_of(atom, tile).first * coefficient;
    if (has_rows_apart && std::abs(coefficient) >= group.pitch) {
      next.span = next.span + Range{0, (group.rows - 1) * group.pitch};
      has_rows_apart = false;
    }
  }
  return best;
}

Overlap overlap_for(const Group& store, const Footprint& footprint, const Dims& unit) {
  if (footprint.inner.empty() || footprint.unused_bytes == 0 ||
      footprint.row_bytes > store.memory->longest_overlapped)
    return {};
  const auto [stride, slowest] = footprint.inner.back();
  if (stride < 0) return {};
  const auto axis = static_cast<int>(slowest->number);
  return {axis, ceil_div(store.memory->line, stride * store.size * unit[axis]) * unit[axis]};
}

Expr anchor_of(llvm::ArrayRef<Term> terms, const Dims& tile, Arena& arena) {
  SumBuilder drifting(arena);
  for (const auto [coefficient, atom] : terms)
    if (span_of(atom, tile).second) drifting.add(atom, coefficient);
  return Substitution(Coordinates(tile.size(), arena.index(0)))(drifting.build());
}

}  // namespace tvjit
