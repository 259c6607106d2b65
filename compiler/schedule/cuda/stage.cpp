#include "compiler/schedule/cuda/stage.h"

#include <numeric>

#include "compiler/index/value.h"
#include "compiler/schedule/cuda/guard.h"

namespace tvjit::cuda {
namespace {

constexpr int kWordBytes = 4;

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

Stage::Stage(const Nest& nest, const Tile& tile, const Stream& stream, int buffer)
    : memory_(&nest.buffers[stream.buffer]),
      arena_(nest.arena.get()),
      stream_(stream),
      buffer_(buffer),
      row_counts_(Dims::filled(tile.slot_axis() + 1, 1)),
      row_(arena_->index(0)),
      condition_(arena_->truth(true)),
      member_condition_(condition_) {}

std::optional<Stage> Stage::make(const Nest& nest, const Tile& tile, const Stream& stream, int buffer) {
  const Footprint footprint = footprint_of(stream, tile.sizes);
  if (footprint.inner.empty() || nest.buffers[stream.buffer].alignment < kVectorBytes) return std::nullopt;
  Arena& arena = *nest.arena;
  Stage stage(nest, tile, stream, buffer);
  for (int axis = 0; axis < tile.rank(); ++axis) {
    if ((footprint.rows & axis_bit(axis)) == 0) continue;
    stage.row_counts_[axis] = tile.sizes[axis];
    stage.row_ = stage.row_ * tile.sizes[axis] + arena.axis(axis, tile.sizes[axis]);
  }

  Substitution at_first_point(Coordinates(tile.rank(), arena.index(0)));
  const Expr first = stream.offset - sum_of(arena, footprint.inner) +
                     at_first_point(sum_of(arena, footprint.drifting)) + footprint.span.low;
  const int64_t per_vector = stage.per_vector(), length = footprint.row_bytes / stream.size;
  stage.length_ = length;
  stage.first_vector_ = quotient(first, per_vector);
  const Expr misalignment = remainder(first, per_vector);
  const int64_t step = std::gcd(known_divisor(variable_part(first)), per_vector);
  stage.vectors_ = ceil_div(per_vector - step + floor_mod(first->number, step) + length, per_vector);
  stage.needed_ = {misalignment, misalignment + length};
  if (!stage.clip(tile, footprint)) return std::nullopt;
  return stage;
}

/// Sorts the parts of the stream's condition into those that leave out whole rows, those that shorten rows,
/// and the rest, which a load may ignore.
bool Stage::clip(const Tile& tile, const Footprint& footprint) {
  const AxisSet along_rows = axes_in(tile.sizes) & ~footprint.rows;
  auto others = conjuncts_of(stream_.members[0].condition);
  for (const Expr part : others) {
    if ((part->axes & along_rows) == 0)
      condition_ = both(condition_, part);
    else if (!llvm::is_contained(tile.edges, part))
      member_condition_ = both(member_condition_, part);
  }
  llvm::erase_if(others, [&](Expr part) { return (part->axes & along_rows) == 0; });

  for (const auto [coefficient, atom] : footprint.inner) {
    if (atom->kind != Kind::Axis || (atom->axes & along_rows) == 0) {
      is_exact_ = false;
      continue;
    }
    const auto axis = static_cast<int>(atom->number);
    const Expr coordinate = index_of(atom), size = arena_->index(tile.sizes[axis]);
    Bounds bounds{arena_->index(0), size};
    bool may_be_empty = false;
    llvm::erase_if(others, [&](Expr part) {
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
    const bool is_slowest = std::abs(coefficient) * tile.sizes[axis] * stream_.size == footprint.row_bytes;
    if (is_store() && !is_slowest && constant_of(before + after) != 0) return false;
  }
  is_exact_ &= others.empty();
  return is_exact_ || !is_store();
}

Stores Stage::redirect(llvm::ArrayRef<Store> stores) const {
  const auto offset_of = [&](const Store& member) {
    return layout_.offset_of(row_, member.offset - first_vector_ * per_vector(), stream_.size);
  };
  if (is_store()) {
    Stores result(stores);
    for (Store& store : result)
      if (llvm::is_contained(stream_.members, store))
        store = {StoreKind::Set, buffer_, offset_of(store), store.value, arena_->truth(true)};
    return result;
  }
  Substitution from_copy;
  for (const Store& member : stream_.members) {
    const DType type = member.value->type;
    const Expr copied = load(buffer_, type, offset_of(member), arena_->truth(true));
    from_copy.replace(member.value, choose(member_condition_, copied, constant_value(*arena_, type, 0)));
  }
  return substitute(stores, from_copy);
}

Expr Stage::slot(int64_t count) const {
  return count == 1 ? arena_->index(0) : arena_->axis(row_counts_.size() - 1, count);
}

Sweep Stage::sweep(Stores stores, int64_t slots) const {
  Sweep result{std::move(stores), row_counts_};
  result.counts.back() = slots;
  return result;
}

/// Moves `size` bytes, at a position in the row that counts in that unit.
Store Stage::copy(Expr position, int size, Expr condition) const {
  const Expr near = layout_.offset_of(row_, position, size),
             far = first_vector_ * (kVectorBytes / size) + position;
  const DType type = ir::unsigned_type(size);
  condition = both(condition_, condition);
  if (is_store())
    return {StoreKind::Set, stream_.buffer, far, load(buffer_, type, near, condition), condition};
  return {StoreKind::Set, buffer_, near, load(stream_.buffer, type, far, condition), arena_->truth(true)};
}

Stores Stage::copy_vector(Expr vector, Expr condition) const {
  constexpr int kWords = kVectorBytes / kWordBytes;
  Stores stores;
  for (int word = 0; word < kWords; ++word)
    stores.push_back(copy(vector * kWords + word, kWordBytes, condition));
  return stores;
}

Sweep Stage::fill() const {
  const Expr vector = slot(vectors_), low = vector * per_vector(), place = first_vector_ + vector;
  const Expr begin = ceil_div(memory_->begin, kVectorBytes), end = ceil_div(memory_->end, kVectorBytes);
  Expr wanted = both(less(needed_.low, low + per_vector()), less(low, needed_.high));
  if (!is_exact_) wanted = both(wanted, less(place, end));
  Stores stores = copy_vector(
      vector, has_ragged_begin() || !is_exact_ ? both(wanted, non_negative(place - begin)) : wanted);
  if (has_ragged_begin())
    stores.push_back({StoreKind::Discard, -1, arena_->index(0), constant_value(*arena_, DType::U32, 0),
                      both(both(condition_, wanted), less(place, begin))});
  return sweep(std::move(stores), vectors_);
}

std::vector<Sweep> Stage::transfers() const {
  if (!is_store()) return {fill()};
  const int64_t whole_vectors = std::max<int64_t>(length_ / per_vector(), 1);
  const Expr vector = ceil_div(needed_.low, per_vector()) + slot(whole_vectors);
  std::vector<Sweep> sweeps{
      sweep(copy_vector(vector, non_negative(needed_.high - (vector + 1) * per_vector())), whole_vectors)};
  const int64_t unit =
      std::gcd(std::gcd(known_divisor(needed_.low), known_divisor(needed_.high)), per_vector());
  if (unit == per_vector()) return sweeps;

  // Neighbouring lanes store the parts of a vector at each end, so that each end takes one request.
  const int64_t parts = per_vector() / unit, slots = parts == 2 ? 1 : parts;
  const Expr low = quotient(needed_.low, unit), high = quotient(needed_.high, unit);
  const Expr body = ceil_div(low, parts) * parts;
  const auto store_part = [&](Expr first, Expr last) {
    const Expr position = first + slot(slots);
    sweeps.push_back(
        sweep({copy(position, static_cast<int>(unit) * stream_.size, less(position, last))}, slots));
  };
  if (known_divisor(low) % parts != 0) store_part(low, minimum(body, high));
  if (known_divisor(high) % parts != 0) store_part(maximum(quotient(high, parts) * parts, body), high);
  return sweeps;
}

Sweep Stage::patch() const {
  if (is_store() || !has_ragged_begin()) return {};
  const Expr element = quotient(memory_->begin, kVectorBytes) * per_vector() + slot(per_vector());
  const Expr byte = element * stream_.size, position = element - first_vector_ * per_vector();
  const Expr is_readable =
      both(non_negative(byte - memory_->begin), non_negative(memory_->end - byte - stream_.size));
  const Expr is_in_row = both(non_negative(position), less(position, arena_->index(vectors_ * per_vector())));
  Store store = copy(position, stream_.size, both(is_readable, is_in_row));
  store.condition = both(condition_, both(is_readable, is_in_row));
  return sweep({store}, per_vector());
}

}  // namespace tvjit::cuda
