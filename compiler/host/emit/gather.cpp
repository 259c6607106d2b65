// The loads of a tile that shuffles cannot serve. One that stays unbound becomes a plain gather.

#include "compiler/host/emit/values.h"

namespace tvjit::host {

using ir::Code;
using ir::Value;

void TileValues::gather(const Access& access) {
  prefetch_elements(access);
  if (!region_.is_planar && access.constant_stride(region_.tile.size() - 1) == 1)
    return load_under_masks(access);
  // Vectors that differ only along axes that the load ignores share one gather.
  std::map<std::vector<int64_t>, ir::Emitter*> firsts;
  for (auto [vector, emitter] : llvm::zip(vectors_, emitters_)) {
    std::vector<int64_t> places;
    for (int lane = 0; lane < vector.lanes; ++lane)
      for (int axis = 0; axis < region_.tile.size(); ++axis)
        if (access.load->depends_on(axis)) places.push_back(points_.coordinate(vector.point(lane), axis));
    if (const auto [first, is_new] = firsts.emplace(places, &emitter); !is_new)
      emitter.bind(access.load, (*first->second)(access.load));
  }
}

std::optional<TileValues::ShortTable> TileValues::short_table_of(const Access& access) const {
  const std::optional<Table> table = table_of(access, points_.axes() & axis_bit(region_.tile.size() - 1));
  const std::optional<int64_t> span = table ? table->span() : std::nullopt;
  if (!span || region_.is_planar || size_of(access.type) <= region_.unpickable_bytes) return std::nullopt;
  ShortTable found{*table, points_.addresses(table->first)};
  if (found.firsts.empty()) return std::nullopt;

  const int64_t below = table->step->number < 0 ? *span - 1 : 0;
  for (const Points::Vector vector : vectors_) {
    const auto own = llvm::ArrayRef(found.firsts).slice(vector.first, vector.count);
    const auto [lowest, highest] = std::ranges::minmax(own, {}, &Address::step);
    const Range window{lowest.step - below, highest.step - below + *span - 1};
    if (vector.lanes == 1 || vector.lanes * size_of(access.type) > kLineBytes ||
        window.width() >= most_picked(access.type) ||
        llvm::any_of(own, [&](const Address& address) { return address.base != own[0].base; }))
      return std::nullopt;
    found.windows.push_back(window);
  }
  return found;
}

/// Loads the windows whole, and picks from them with permutations.
void TileValues::look_up_in_registers(const ShortTable& short_table) {
  const auto& [table, firsts, windows] = short_table;
  const Access& access = table.first;
  const int lanes = kLineBytes / size_of(access.type);
  Families families;
  for (auto [vector, window] : llvm::zip(vectors_, windows)) {
    Elements& elements = families[family_of(access, firsts[vector.first])];
    for (int64_t step = window.low; step <= window.high; ++step) elements[step];
  }
  for (auto& [family, elements] : families) cover(family, elements);
  for (auto [vector, window, emitter] : llvm::zip(vectors_, windows, emitters_)) {
    Elements& elements = families[family_of(access, firsts[vector.first])];
    std::vector<Lanes> registers(ceil_div(window.high + 1 - window.low, lanes), Lanes(lanes));
    for (int64_t k = 0; k <= window.high - window.low; ++k)
      registers[k / lanes][k % lanes] = elements[window.low + k];
    llvm::SmallVector<int64_t, 16> starts;
    for (int lane = 0; lane < vector.lanes; ++lane)
      starts.push_back(firsts[vector.point(lane)].step - window.low);
    Value entries = emitter(index_of(table.lookup) * table.step);
    Value positions = builder_.binary(Code::Add, entries, builder_.constants(builder_.index_type(), starts));
    emitter.bind(access.load, pick(builder_, route(builder_, registers, lanes), positions));
  }
}

/// A guard that varies from lane to lane still needs no gather where the lanes are neighbours.
void TileValues::load_under_masks(const Access& access) {
  const int last = region_.tile.size() - 1;
  for (auto [vector, emitter] : llvm::zip(vectors_, emitters_)) {
    const int64_t start = points_.coordinate(vector.first, last);
    if (start + vector.count > region_.tile[last]) continue;
    ir::Emitter first = emitter;
    first.bind_axis(last, builder_.binary(Code::Add, site_.origin[last], start));
    // An index that was loaded for the whole tile is a vector even here, and would make this load a gather.
    Value offset = builder_.extract(first(access.offset), 0);
    Value mask = builder_.splat(emitter(access.condition), vector.lanes);
    llvm::SmallVector<int64_t, 16> is_own(vector.lanes, 0);
    std::fill_n(is_own.begin(), vector.count, 1);
    mask = builder_.binary(Code::And, mask, builder_.constants(DType::Bool, is_own));
    Value own = builder_.load({ir::carrier_of(access.type), vector.lanes}, memories_[access.buffer], offset,
                              elements_of(access.type), mask);
    llvm::SmallVector<int, 16> lanes;
    for (int lane = 0; lane < vector.lanes; ++lane) lanes.push_back(vector.point(lane) - vector.first);
    emitter.bind(access.load, builder_.shuffle(own, own, lanes));
  }
}

}  // namespace tvjit::host
