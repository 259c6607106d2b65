#include "compiler/nest/generalize.h"

#include <bit>
#include <map>
#include <numeric>

#include "compiler/index/value.h"
#include "compiler/nest/traverse.h"

namespace tvjit {
namespace {

using Role = NestPattern::Role;

/// Divisibility past the widest vector gains nothing.
constexpr int64_t kLargestFactor = 64;
/// Extents up to this are worth unrolling.
constexpr int64_t kShort = 16;
/// A row up to this long may fit in fast memory, to be gathered from there.
constexpr int64_t kLongestRow = 1 << 13;

/// Tells a nest's structure from its numbers. If it has an arena, it also builds each expression again there,
/// with whatever `on_number` gives for each magnitude.
class Separator : public NestVisitor {
 public:
  using OnWord = llvm::function_ref<void(int64_t)>;
  using OnNumber = llvm::function_ref<Expr(int64_t magnitude, int64_t least, Role role)>;

  Separator(Arena* arena, bool is_large, OnWord on_word, OnNumber on_number)
      : arena_(arena), is_large_(is_large), word_(on_word), on_number_(on_number) {}

  Nest run(Nest nest) && {
    traverse(nest, *this);
    return nest;
  }

  /// The axes of its pieces get the box's whole ranges, and they share its numbers where they can.
  void box(Box& box) override {
    visited_.clear();
    earlier_sums_.clear();
    old_extents_ = extents_ = box.extents;
  }

  void fact(int64_t value) override { word_(value); }

  void expr(Expr& old, Field field, int axis) override {
    switch (field) {
      case Field::Extent: {
        const bool varies = axis == 0 && old->number > kShort;
        has_varying_extent_ |= varies;
        old = extents_[axis] =
            number(old->number, std::min<int64_t>(old->number, 2), varies ? Role::Varying : Role::Size);
        break;
      }
      case Field::Lower: old = bound(old, old->number == 0, arena_ ? arena_->index(0) : Expr()); break;
      case Field::Upper: old = bound(old, old == old_extents_[axis], extents_[axis]); break;
      case Field::Offset: old = offset(old); break;
      case Field::Value:
      case Field::Condition: old = expr(old); break;
      case Field::Begin: old = number(old->number, 0, Role::Offset); break;
      case Field::End:
        old = number(old->number, 0, has_varying_extent_ ? Role::Varying : Role::Offset);
        break;
    }
  }

 private:
  struct Visited {
    int64_t position;
    Expr result;
  };

  void words(auto... values) { (word_(static_cast<int64_t>(values)), ...); }

  /// The sign is part of the structure.
  Expr number(int64_t value, int64_t least, Role role) {
    const bool is_extreme = value == INT64_MIN || std::abs(value) == INT64_MAX;
    words(value < 0, is_extreme ? value : 0);
    if (is_extreme) return arena_ ? arena_->index(value) : Expr();
    const Expr magnitude = on_number_(std::abs(value), least, role);
    return arena_ && value < 0 ? -magnitude : magnitude;
  }

  /// Of a piece. One at the `edge` of its box stays there.
  Expr bound(Expr old, bool is_at_edge, Expr edge) {
    words(is_at_edge);
    return is_at_edge ? edge : number(old->number, 1, Role::Size);
  }

  /// That of a single element is an offset like any other, which may be 0.
  Expr offset(Expr old) {
    if (old->kind != Kind::Sum || !old->operands.empty()) return expr(old);
    words(-3);
    return number(old->number, 0, Role::Offset);
  }

  Expr expr(Expr old) {
    // Equal constants are most often equal by chance, so each use is a number of its own.
    if (old->kind == Kind::Sum && old->operands.empty()) {
      words(-1);
      return number(old->number, old->number == 0 ? 0 : 1, Role::Size);
    }
    if (const auto known = visited_.find(old); known != visited_.end()) {
      words(-2, known->second.position);
      return known->second.result;
    }
    words(old->kind);
    const Expr result = old->kind == Kind::Sum ? sum(old) : operation(old);
    visited_.try_emplace(old, Visited{visited_.size(), result});
    return result;
  }

  Expr operation(Expr old) {
    words(old->type, old->number, old->operands.size());
    llvm::SmallVector<Expr, 3> operands;
    for (Expr operand : old->operands)
      operands.push_back(old->kind == Kind::Load && operands.empty() ? offset(operand) : expr(operand));
    if (old->kind == Kind::Lookup) operands[1] = bounded_extent(old, operands[1]);
    if (!arena_) return {};
    if (old->kind != Kind::Axis) return rebuild(*arena_, old, operands);
    return arena_->axis(static_cast<int>(old->number),
                        Range{0, std::max<int64_t>(extents_[old->number]->range.high - 1, 0)});
  }

  /// The length of a row that neighbouring points gather from keeps a bound, as part of the structure.
  Expr bounded_extent(Expr lookup, Expr extent) {
    const int64_t length = lookup[1]->number;
    const bool is_row = is_large_ && length <= kLongestRow && !extents_.empty() &&
                        lookup->depends_on(static_cast<int>(extents_.size()) - 1);
    const int64_t bound = is_row ? static_cast<int64_t>(std::bit_ceil<uint64_t>(length)) : 0;
    words(bound);
    return arena_ && is_row ? minimum(extent, arena_->index(bound)) : extent;
  }

  /// Sums with the same terms share them, and differ by a number that can stay constant while the rest moves.
  /// So neighbouring loads are still known to be neighbours.
  Expr sum(Expr old) {
    const auto distance_to = [&](const auto& earlier) {
      const Expr other = earlier.first;
      const Wide distance = Wide{old->number} - other->number;
      const bool is_twin =
          other->operands == old->operands && fits_int64(distance) &&
          std::equal(old->coefficients, old->coefficients + old->operands.size(), other->coefficients);
      return is_twin ? static_cast<uint64_t>(std::max(distance, -distance)) : UINT64_MAX;
    };
    // Any but a close neighbour is tied to the first, so that the structure does not follow the distances.
    const auto* twin =
        llvm::find_if(earlier_sums_, [&](const auto& earlier) { return distance_to(earlier) == 1; });
    if (twin == earlier_sums_.end())
      twin = llvm::find_if(earlier_sums_,
                           [&](const auto& earlier) { return distance_to(earlier) != UINT64_MAX; });
    words(twin == earlier_sums_.end() ? -1 : twin - earlier_sums_.begin());
    if (twin != earlier_sums_.end()) {
      const Expr distance = number(old->number - twin->first->number, 0, Role::Offset);
      return earlier_sums_.emplace_back(old, arena_ ? twin->second + distance : Expr()).second;
    }
    words(old->operands.size());
    // A reversed run starts just below a round number, whose factors keep its vectors aligned.
    const bool is_reversed = old->number < INT64_MAX &&
                             llvm::is_contained(llvm::ArrayRef(old->coefficients, old->operands.size()), -1);

    Expr result = number(old->number + (is_reversed ? 1 : 0), 0, Role::Offset);
    if (arena_ && is_reversed) result = result - 1;
    for (const auto [coefficient, atom] : terms_by_axis(old)) {
      const bool is_unit = std::abs(coefficient) == 1;
      words(is_unit ? coefficient : 0);
      const Expr factor = is_unit ? Expr() : number(coefficient, 2, Role::Size);
      const Expr term = expr(atom);
      if (arena_) result = result + (is_unit ? term * coefficient : factor * term);
    }
    earlier_sums_.emplace_back(old, result);
    return result;
  }

  Arena* arena_;
  bool is_large_;
  OnWord word_;
  OnNumber on_number_;
  Coordinates old_extents_, extents_;
  bool has_varying_extent_ = false;
  llvm::DenseMap<Expr, Visited> visited_;
  llvm::SmallVector<std::pair<Expr, Expr>, 8> earlier_sums_;
};

}  // namespace

NestPattern::NestPattern(const Nest& nest) : nest_(nest), is_large_(estimated_bytes(nest) >= kLargeBytes) {
  const auto on_word = [&](int64_t word) { structure_.push_back(word); };
  const auto on_number = [&](int64_t magnitude, int64_t least, Role role) {
    structure_.push_back(least);
    numbers_.push_back({magnitude, least, role});
    return Expr();
  };
  Separator(nullptr, is_large_, on_word, on_number).run(nest);
}

Assumptions NestPattern::first_assumptions() const {
  Assumptions assumptions;
  for (const auto& [magnitude, least, role] : numbers_)
    assumptions.push_back(role == Role::Varying ? Assumption{false, std::gcd(magnitude, kLargestFactor)}
                                                : Assumption{true, magnitude});
  return assumptions;
}

Assumptions NestPattern::loosen(Assumptions assumptions, int64_t step) const {
  for (auto [assumption, number] : llvm::zip_equal(assumptions, numbers_))
    if (number.role != Role::Size && (number.role == Role::Offset || number.least == 0))
      assumption = {false, std::gcd(std::gcd(number.magnitude, step), kLargestFactor)};
  return assumptions;
}

Assumptions NestPattern::weaken(Assumptions earlier) const {
  // Numbers stay twins if they are of one kind, were equal so far, and are equal now.
  std::map<std::tuple<Role, int64_t, int64_t, int64_t>, int> firsts;
  for (int k = 0; k < std::ssize(numbers_); ++k) {
    const auto [is_constant, value, twin] = earlier[k];
    const auto [magnitude, least, role] = numbers_[k];
    if (is_constant && value == magnitude) continue;
    const int64_t past = is_constant ? value : -1 - (twin < 0 ? k : twin);
    const int first = firsts.try_emplace({role, least, past, magnitude}, k).first->second;
    earlier[k] = {false, std::gcd(std::gcd(value, magnitude), kLargestFactor), first == k ? -1 : first};
  }
  return earlier;
}

Assumptions NestPattern::sharpen(Assumptions assumptions) const {
  for (auto [assumption, number] : llvm::zip_equal(assumptions, numbers_)) {
    if (!is_large_)
      assumption.twin = -1;
    else if (number.role == Role::Size && number.magnitude <= kShort)
      assumption = {true, number.magnitude};
  }
  return assumptions;
}

Nest NestPattern::generalize(const Assumptions& assumptions) const {
  const int64_t limit = nest_.is_wide ? INT64_MAX - 1 : kNarrowLimit;
  auto arena = std::make_shared<Arena>(limit);
  // A size that has changed while tiny is likely to grow, as a decode loop's does. Tiles that suit the larger
  // sizes cost the tiny ones little, so the schedule is told of those.
  const int64_t growth =
      std::clamp<int64_t>(kLargeBytes / 8 / std::max<int64_t>(estimated_bytes(nest_), 1), 1, 256);
  std::vector<Expr> made;
  const auto on_number = [&](int64_t magnitude, int64_t least, Role role) {
    const auto [is_constant, factor, twin] = assumptions[made.size()];
    if (is_constant) return made.emplace_back(arena->index(magnitude));
    if (twin >= 0) return made.emplace_back(Expr(made[twin]));
    const int64_t typical = role == Role::Size && magnitude < limit / growth ? magnitude * growth : magnitude;
    return made.emplace_back(arena->parameter({ceil_div(least, factor), limit / factor}, typical / factor) *
                             factor);
  };
  Nest result = Separator(arena.get(), is_large_, [](int64_t) {}, on_number).run(nest_);
  result.arena = std::move(arena);
  return result;
}

std::vector<int64_t> NestPattern::parameters(const Assumptions& assumptions) const {
  std::vector<int64_t> values;
  for (auto [assumption, number] : llvm::zip_equal(assumptions, numbers_))
    if (!assumption.is_constant && assumption.twin < 0) values.push_back(number.magnitude / assumption.value);
  return values;
}

std::pair<Nest, std::vector<int64_t>> at_first_sight(const Nest& nest) {
  const NestPattern pattern(nest);
  const Assumptions assumptions = pattern.first_assumptions();
  return {pattern.generalize(assumptions), pattern.parameters(assumptions)};
}

}  // namespace tvjit
