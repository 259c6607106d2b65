// What a tile fetches for a later one.

#include <llvm/ADT/SetVector.h>

#include "compiler/host/emit/values.h"

namespace tvjit::host {

const TileSite::Ahead* TileValues::ahead_of(int buffer) const {
  const auto* found = std::ranges::find(site_.aheads, buffer, &Prefetch::buffer);
  return found == site_.aheads.end() ? nullptr : found;
}

void TileValues::prefetch_run(const Neighbours& family, int64_t start, int lanes) {
  const auto [buffer, type, base, condition] = family;
  const TileSite::Ahead* ahead = ahead_of(buffer);
  if (!ahead || ahead->scanned_axis >= 0 ||
      (lanes * size_of(type) < kLeastPrefetchedBytes && !base->contains(Kind::Lookup)))
    return;
  ir::Emitter& later = later_.try_emplace(ahead, in_grains(ahead->origin)).first->second;
  for (int lane = 0; lane < lanes - 1; lane += kLineBytes / size_of(type))
    prefetch(builder_, memories_[buffer], offset_in(later, family, start + lane), elements_of(type));
  // A run that is not aligned reaches into one more line.
  prefetch(builder_, memories_[buffer], offset_in(later, family, start + lanes - 1), elements_of(type));
}

/// Works out the later tile's offsets as it will itself.
void TileValues::prefetch_elements(const Access& access) {
  const TileSite::Ahead* ahead = ahead_of(access.buffer);
  if (!ahead || ahead->scanned_axis >= 0 || !access.offset->contains(Kind::Lookup)) return;
  Region region = region_;
  const Expr zero = builder_.arena().index(0);
  region.stores = {{StoreKind::Discard, -1, access.offset, zero, access.condition}};
  TileValues later(builder_, outer_, memories_, region, {.origin = ahead->origin});
  llvm::SmallSetVector<ir::Value, 4> offsets;
  for (ir::Emitter& emitter : later.emitters_) offsets.insert(emitter(access.offset));
  for (ir::Value offset : offsets)
    prefetch(builder_, memories_[access.buffer], offset, elements_of(access.type));
}

/// Goes through the entries in order, as the tiles go along the scanned axis.
void TileValues::prefetch_table(const Access& access) {
  const TileSite::Ahead* ahead = ahead_of(access.buffer);
  if (!ahead || ahead->scanned_axis < 0) return;
  const int axis = ahead->scanned_axis;
  const std::optional<Table> found = table_of(access, axis_bit(axis));
  if (!found) return;
  const Table& table = *found;
  const int64_t entries = std::max<int64_t>(estimate(table.lookup[1]), 1);
  const int64_t extent = std::max<int64_t>(estimate(region_.upper[axis] - region_.lower[axis]), 1);
  const int64_t faster = ceil_div(entries, extent), slower = std::max<int64_t>(extent / entries, 1);
  if (faster > kLineBytes) return;
  const Expr start = quotient((region_.origin(axis) - region_.lower[axis]) * faster, slower) * table.step;

  Access first = table.first;
  first.condition = builder_.arena().truth(true);
  const int64_t line = kLineBytes / size_of(first.type);
  // A line that is not aligned reaches into one more, so each is fetched by its end.
  llvm::MapVector<std::pair<Expr, int64_t>, int64_t> ends;
  for (const auto [point, address] : llvm::enumerate(points_.addresses(first))) {
    const int64_t along = points_.coordinate(static_cast<int>(point), axis);
    for (int64_t entry = along * faster; entry < (along + 1) * faster; ++entry) {
      const Expr offset = address.base + address.step + table.step * (entry / slower);
      int64_t& end =
          ends.try_emplace({variable_part(offset), floor_div(offset->number, line)}, INT64_MIN).first->second;
      end = std::max(end, offset->number);
    }
  }
  ir::Emitter later = in_grains(ahead->origin);
  for (const auto& [where, end] : ends)
    prefetch(builder_, memories_[first.buffer], later(start + where.first + end), elements_of(first.type));
}

}  // namespace tvjit::host
