#include "compiler/host/emit/values.h"

#include <bit>

namespace tvjit::host {

using ir::Code;
using ir::Value;

TileValues::TileValues(ir::Builder& builder, const ir::Emitter& emitter, const Memories& memories,
                       const Region& region, const TileSite& site)
    : builder_(builder),
      memories_(memories),
      region_(region),
      site_(site),
      points_(region),
      vectors_(points_.vectors()),
      accesses_(accesses_of(region.stores, region.tile.size())),
      outer_(emitter),
      at_origin_(in_grains(site.origin)) {
  for (const Points::Vector vector : vectors_) emitters_.push_back(over(vector));
  load();
}

ir::Emitter TileValues::in_grains(llvm::ArrayRef<Value> origin) const {
  ir::Emitter emitter = outer_;
  for (int axis = 0; axis < origin.size(); ++axis) {
    const int shift = std::countr_zero<uint64_t>(region_.grain[axis]);
    emitter.bind_axis(axis, builder_.binary(Code::ShiftRight, origin[axis], shift));
  }
  emitter.bind_axis(region_.start_axis(), origin.back());
  return emitter;
}

ir::Emitter TileValues::over(Points::Vector vector) const {
  const llvm::ArrayRef<Value> origin = site_.origin;
  ir::Emitter emitter = outer_;
  for (int axis = 0; axis < origin.size(); ++axis) {
    llvm::SmallVector<int64_t, 16> steps;
    for (int lane = 0; lane < vector.lanes; ++lane)
      steps.push_back(points_.coordinate(vector.point(lane), axis));
    Value step =
        llvm::all_equal(steps) ? builder_.index(steps[0]) : builder_.constants(builder_.index_type(), steps);
    emitter.bind_axis(axis, builder_.binary(Code::Add, origin[axis], step));
  }
  emitter.bind_axis(region_.start_axis(), origin.back());
  return emitter;
}

/// Where strides are parameters, a row lies at a fixed distance from the first. Adding that in 64 bits lets
/// the rows share one pointer.
Value TileValues::offset_in(ir::Emitter& emitter, const Neighbours& family, int64_t step) {
  const auto [buffer, type, base, condition] = family;
  const Expr offset = base + step;
  if (!is_true(condition)) return emitter(offset);
  const Expr anchor = anchors_.try_emplace({buffer, size_of(type)}, offset).first->second;
  const Expr distance = offset - anchor;
  if (!distance->is_uniform() || constant_of(distance) || !llvm::isInt<20>(distance->number))
    return emitter(offset);
  const auto wide = [&](Expr index) { return builder_.convert(emitter(index), DType::I64); };
  Value first = wide(anchor);
  return builder_.binary(Code::Add, builder_.binary(Code::Add, first, wide(variable_part(distance))),
                         distance->number);
}

Value TileValues::offset_of_run(const Neighbours& family, int64_t start, int lanes) {
  prefetch_run(family, start, lanes);
  return offset_in(at_origin_, family, start);
}

/// Binds the loads that vary in the tile. Those that read the same memory share their vectors.
void TileValues::load() {
  std::vector<std::pair<const Access*, std::vector<Address>>> located;
  std::vector<std::pair<const Access*, std::optional<ShortTable>>> gathered;
  Families families;
  for (const Access& access : accesses_) {
    if (access.is_store()) continue;
    prefetch_table(access);
    if ((access.load->axes & points_.axes()) == 0) continue;
    if (std::optional<ShortTable> table = short_table_of(access)) {
      gathered.emplace_back(&access, std::move(table));
      continue;
    }
    std::vector<Address> addresses = points_.addresses(access);
    for (const Address& address : addresses)
      if (!is_false(address.condition)) families[family_of(access, address)][address.step];
    if (addresses.empty())
      gathered.emplace_back(&access, std::nullopt);
    else
      located.emplace_back(&access, std::move(addresses));
  }
  for (auto& [family, elements] : families) cover(family, elements);
  for (const auto& [access, addresses] : located) deliver(*access, addresses, families);
  for (const auto& [access, table] : gathered) table ? look_up_in_registers(*table) : gather(*access);
}

/// Loads all of a family with few vectors. They stay between its first and last elements, and so in the
/// buffer.
void TileValues::cover(const Neighbours& family, Elements& elements) {
  const auto [buffer, type, base, condition] = family;
  const int64_t lowest = elements.begin()->first;
  const int64_t highest = elements.rbegin()->first;
  for (auto next = elements.begin(); next != elements.end();) {
    const auto end = elements.lower_bound(next->first + region_.width_of(type));
    const int64_t span = std::prev(end)->first + 1 - next->first;
    const auto lanes =
        static_cast<int>(std::min<int64_t>(std::bit_ceil<unsigned>(span), highest + 1 - lowest));
    const int64_t start = std::min(next->first, highest + 1 - lanes);
    Value offset = offset_of_run(family, start, lanes);
    Value vector = builder_.load({ir::carrier_of(type), lanes}, memories_[buffer], offset, elements_of(type),
                                 at_origin_.mask(condition));
    for (; next != end; ++next) next->second = {vector, static_cast<int>(next->first - start)};
  }
}

/// Shuffles the elements of one load into the order of the points.
void TileValues::deliver(const Access& access, llvm::ArrayRef<Address> addresses, Families& families) {
  const Lane zero{builder_.constant({ir::carrier_of(access.type)}, 0)};
  std::vector<Lanes> wanted;
  for (const Points::Vector vector : vectors_) {
    Lanes& lanes = wanted.emplace_back();
    for (int lane = 0; lane < vector.lanes; ++lane) {
      const Address& address = addresses[vector.point(lane)];
      lanes.push_back(is_false(address.condition) ? zero
                                                  : families[family_of(access, address)][address.step]);
    }
  }
  for (auto [emitter, value] : llvm::zip(emitters_, route(builder_, wanted, region_.width_of(access.type))))
    emitter.bind(access.load, value);
}

}  // namespace tvjit::host
