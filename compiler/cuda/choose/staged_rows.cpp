#include "compiler/cuda/choose/staged_rows.h"

#include <numeric>

#include "compiler/index/value.h"
#include "compiler/schedule/guard.h"

namespace tvjit::cuda {
namespace {

/// The minimum, written so that a factor of both is still known to divide it.
Expr lesser(Expr a, Expr b) {
  const int64_t factor = std::gcd<int64_t>(std::gcd(known_divisor(a), known_divisor(b)), kVectorBytes);
  return minimum(quotient(a, factor), quotient(b, factor)) * factor;
}

Expr greater(Expr a, Expr b) { return -lesser(-a, -b); }

Expr sum_of(Arena& arena, llvm::ArrayRef<Term> terms) {
  SumBuilder sum(arena);
  for (const auto [coefficient, atom] : terms) sum.add(atom, coefficient);
  return sum.build();
}

}  // namespace

StagedRows::StagedRows(const Nest& nest, const Tile& tile, const Group& group, const Footprint& footprint,
                       int buffer)
    : memory_(&nest.buffers[group.buffer]),
      arena_(nest.arena.get()),
      is_store_(group.is_store),
      size_(group.size),
      far_(group.buffer),
      near_(buffer),
      row_counts_(Dims::filled(tile.slot_axis() + 1, 1)),
      level_axis_(tile.level_axis()),
      repeats_(group.repeats & footprint.rows),
      row_(arena_->index(0)),
      length_(footprint.row_bytes / size_),
      condition_(arena_->truth(true)),
      needed_{arena_->index(0), arena_->index(length_)},
      is_exact_(group.rows == 1 && footprint.level.step == 0) {
  for (int axis = 0; axis < tile.rank(); ++axis) {
    if ((footprint.rows & axis_bit(axis)) == 0) continue;
    row_counts_[axis] = tile.sizes[axis];
    if ((repeats_ & axis_bit(axis)) == 0)
      row_ = row_ * tile.sizes[axis] + arena_->axis(axis, tile.sizes[axis]);
  }
  const Expr outer = group.offset - sum_of(*arena_, footprint.inner);
  first_ = outer + anchor_of(footprint.inner, tile.sizes, *arena_) + footprint.span.low;
}

/// Puts an axis of its own in the place of a level's terms. Gives the coordinate of a point on it.
Expr StagedRows::add_level(const Tile& tile, const Level& level) {
  if (level.step == 0) return arena_->index(0);
  const int64_t count = row_counts_[level_axis_] = static_cast<int64_t>(level.span.width()) + 1;
  const Expr axis = arena_->axis(level_axis_, count), sum = sum_of(*arena_, level.terms);
  const Expr coordinate = sum - anchor_of(level.terms, tile.sizes, *arena_) - level.span.low;
  row_ = row_ * count + axis;
  first_ = first_ + (axis - coordinate) * level.step;
  return coordinate;
}

std::optional<StagedRows> StagedRows::make(const Nest& nest, const Tile& tile, const Group& group,
                                           int buffer) {
  const Footprint footprint = footprint_of(group, tile.sizes);
  if (footprint.inner.empty() || nest.buffers[group.buffer].alignment < kVectorBytes) return std::nullopt;
  StagedRows stage(nest, tile, group, footprint, buffer);

  // Each part of the condition either leaves out whole rows or limits them.
  llvm::SmallVector<Expr, 4> limits;
  Expr within_row = nest.arena->truth(true);
  for (const Expr part : conjuncts_of(group.members[0].condition)) {
    if ((part->axes & axes_in(tile.sizes) & ~footprint.rows) == 0) {
      stage.condition_ = both(stage.condition_, part);
      continue;
    }
    limits.push_back(part);
    if (!llvm::is_contained(tile.edges, part)) within_row = both(within_row, part);
  }
  const Expr level = stage.add_level(tile, footprint.level);
  for (const Store& member : group.members)
    stage.members_.push_back(
        {member, within_row, level + (footprint.level.is_stencil ? group.row_of(member) : 0)});
  if (!stage.clip(tile, footprint, limits)) return std::nullopt;
  if (group.is_store && tile.overlap.halo > 0) {
    const auto [stride, slowest] = footprint.inner.back();
    if (slowest->number != tile.overlap.axis) return std::nullopt;
    stage.cut_between_sectors(tile, stage.length_ - tile.overlap.halo * stride);
  }
  return stage;
}

/// Shortens rows by the limits that bound one axis. A load may ignore the others, but a store cannot.
bool StagedRows::clip(const Tile& tile, const Footprint& footprint, llvm::SmallVector<Expr, 4> limits) {
  const AxisSet along_rows = axes_in(tile.sizes) & ~footprint.rows;

  for (const auto [coefficient, atom] : footprint.inner) {
    if (atom->kind != Kind::Axis || (atom->axes & along_rows) == 0) {
      // A row has room for the longest extent that an index may have.
      if (atom->kind == Kind::Lookup && coefficient > 0)
        needed_.high = needed_.high + (atom[1] - (atom->range.high + 1)) * coefficient;
      is_exact_ = false;
      continue;
    }
    const auto axis = static_cast<int>(atom->number);
    const Expr coordinate = index_of(atom), size = arena_->index(tile.sizes[axis]);
    Bounds bounds{arena_->index(0), size};
    bool may_be_empty = false;
    llvm::erase_if(limits, [&](Expr part) {
      if (part->kind != Kind::NonNegative || (part->axes & along_rows) != atom->axes) return false;
      const std::optional<Expr> stride = stride_along(part[0], axis);
      const int64_t factor = stride ? constant_of(*stride).value_or(0) : 0;
      if (factor == 0) return false;
      const Expr limit = quotient(part[0] - coordinate * factor, std::abs(factor));
      if (factor > 0) bounds.low = greater(bounds.low, -limit);
      if (factor < 0) bounds.high = lesser(bounds.high, limit + 1);
      may_be_empty |= !llvm::is_contained(tile.edges, part);
      return true;
    });
    if (may_be_empty) condition_ = both(condition_, less(bounds.low, bounds.high));
    const Expr before = bounds.low * std::abs(coefficient),
               after = (size - bounds.high) * std::abs(coefficient);
    needed_ = {needed_.low + (coefficient > 0 ? before : after),
               needed_.high - (coefficient > 0 ? after : before)};
    // Shortening any axis but the slowest leaves holes in the row.
    const bool is_slowest = std::abs(coefficient) * tile.sizes[axis] == length_;
    if (is_store_ && !is_slowest && constant_of(before + after) != 0) return false;
  }
  is_exact_ &= limits.empty();
  return is_exact_ || !is_store_;
}

/// Each tile leaves its first part of a sector to the tile before, and completes its last from what they
/// share. The next tile's row starts `step` elements on.
void StagedRows::cut_between_sectors(const Tile& tile, int64_t step) {
  const int64_t per_sector = kSectorBytes / size_;
  const auto next_sector = [&](int64_t position) {
    return remainder(-(first_ + position), per_sector) + position;
  };
  // The first tile has none before it and the last none after, so these two go to the ends of the row.
  const Expr one = arena_->index(1), low = next_sector(0), high = next_sector(step);
  needed_.low = lesser(low, minimum(tile.before, one) * per_sector);
  needed_.high = lesser(needed_.high, greater(high, minimum(tile.after, one) * -length_ + length_));
  is_ragged_ = {non_negative(-tile.before), non_negative(-tile.after)};
}

bool StagedRows::absorb(const StagedRows& other) {
  if (is_store_ || other.is_store_ || far_ != other.far_ || size_ != other.size_ ||
      row_counts_ != other.row_counts_ || condition_ != other.condition_)
    return false;
  const std::optional<int64_t> distance = constant_of(other.first_ - first_);
  if (!distance || *distance > length_ || *distance < -other.length_) return false;
  const int64_t start = std::min<int64_t>(*distance, 0);
  first_ = first_ + start;
  length_ = std::max(length_, *distance + other.length_) - start;
  needed_ = {lesser(needed_.low, other.needed_.low + *distance) - start,
             greater(needed_.high, other.needed_.high + *distance) - start};
  is_exact_ &= other.is_exact_;
  members_.append(other.members_);
  return true;
}

int64_t StagedRows::vectors() const {
  const int64_t step = std::gcd(known_divisor(variable_part(first_)), per_vector());
  return ceil_div(per_vector() - step + floor_mod(first_->number, step) + length_, per_vector());
}

StagedRows::Bounds StagedRows::needed() const {
  const Expr misalignment = remainder(first_, per_vector());
  return {needed_.low + misalignment, needed_.high + misalignment};
}

Stores StagedRows::redirect(llvm::ArrayRef<Store> stores) const {
  const Expr start = first_vector() * per_vector(), always = arena_->truth(true);
  // The transfers report the bad indices among those that choose a row.
  Substitution unreported;
  for (const Expr index : nodes_under(first_, Kind::Lookup))
    unreported.replace(index, rebuild(*arena_, index, {index[0], index[1], arena_->truth(false)}));
  // The loads of other indices must stay as they are, for their own stages to find them.
  const auto of_rows = nodes_under(first_, Kind::Load);
  for (const Member& member : members_)
    for (const Expr index : nodes_under(member.access.offset, Kind::Load))
      if (!llvm::is_contained(of_rows, index)) unreported.replace(index, index);
  Stores result(stores);
  Substitution from_copy;
  for (const auto& [access, condition, level] : members_) {
    Substitution at_level;
    at_level.set_axis(level_axis_, level);
    const Expr position = unreported(access.offset - at_level(start));
    const Expr offset = layout_.offset_of(at_level(row_), position, size_);
    const DType type = access.value->type;
    if (is_store_)
      std::ranges::replace(result, access, Store{StoreKind::Set, near_, offset, access.value, always});
    else
      from_copy.replace(access.value, choose(condition, load(near_, type, offset, always),
                                             constant_value(*arena_, type, 0)));
  }
  return substitute(result, from_copy);
}

Expr StagedRows::slot(int64_t count) const {
  return count == 1 ? arena_->index(0) : arena_->axis(row_counts_.size() - 1, count);
}

Sweep StagedRows::sweep(Stores stores, int64_t slots) const {
  Sweep result{std::move(stores), row_counts_};
  result.counts.back() = slots;
  return result;
}

/// Moves `size` bytes, at a position in the row that counts in that unit.
Store StagedRows::copy(Expr position, int size, Expr condition) const {
  const Expr near = layout_.offset_of(row_, position, size),
             far = first_vector() * (kVectorBytes / size) + position;
  const DType type = ir::unsigned_type(size);
  condition = both(condition_, condition);
  if (is_store_) return {StoreKind::Set, far_, far, load(near_, type, near, condition), condition};
  return {StoreKind::Set, near_, near, load(far_, type, far, condition), arena_->truth(true)};
}

Stores StagedRows::copy_vector(Expr vector, Expr condition) const {
  constexpr int kWords = kVectorBytes / kWordBytes;
  Stores stores;
  for (int word = 0; word < kWords; ++word)
    stores.push_back(copy(vector * kWords + word, kWordBytes, condition));
  return stores;
}

Sweep StagedRows::fill() const {
  const Bounds row = needed();
  const Expr vector = slot(vectors()), low = vector * per_vector(), place = first_vector() + vector;
  Expr wanted = both(less(row.low, low + per_vector()), less(low, row.high));
  if (!is_exact_)
    wanted = both(both(wanted, less(place, ceil_div(memory_->end, kVectorBytes))),
                  non_negative(place - quotient(memory_->begin, kVectorBytes)));
  return sweep(copy_vector(vector, wanted), vectors());
}

std::vector<Sweep> StagedRows::transfers() const {
  if (!is_store_) return {fill()};
  const Bounds row = needed();
  const int64_t whole_vectors = std::max<int64_t>(length_ / per_vector(), 1);
  const Expr vector = ceil_div(row.low, per_vector()) + slot(whole_vectors);
  std::vector<Sweep> sweeps{
      sweep(copy_vector(vector, non_negative(row.high - (vector + 1) * per_vector())), whole_vectors)};
  const int64_t unit = std::gcd(std::gcd(known_divisor(row.low), known_divisor(row.high)), per_vector());
  if (unit == per_vector()) return sweeps;

  // Neighbouring lanes store the parts of a vector at each end, so that each end takes one request.
  const int64_t parts = per_vector() / unit;
  const Expr low = quotient(row.low, unit), high = quotient(row.high, unit);
  const Expr body = ceil_div(low, parts) * parts;
  const auto store_part = [&](Expr first, Expr last, Expr condition) {
    const Expr position = first + slot(parts);
    sweeps.push_back(sweep({copy(position, static_cast<int>(unit) * size_, less(position, last))}, parts));
    sweeps.back().condition = condition;
  };
  if (known_divisor(low) % parts != 0) store_part(low, minimum(body, high), is_ragged_.low);
  if (known_divisor(high) % parts != 0)
    store_part(maximum(quotient(high, parts) * parts, body), high, is_ragged_.high);
  return sweeps;
}

}  // namespace tvjit::cuda
