#include "compiler/host/emit/stores.h"

#include <bit>

namespace tvjit::host {
namespace {

using ir::Value;

void collect(TileValues& tile, const Store& store, const Access& access, llvm::ArrayRef<Address> addresses,
             Families& families) {
  for (auto [vector, emitter] : tile.vectors()) {
    Value value = tile.builder().splat(emitter(store.value), vector.lanes);
    for (int lane = 0; lane < vector.count; ++lane)
      if (const Address& address = addresses[vector.point(lane)]; !is_false(address.condition))
        families[family_of(access, address)][address.step] = {value, lane};
  }
}

void store_runs(TileValues& tile, const Neighbours& family, const Elements& elements, bool streams) {
  ir::Builder& builder = tile.builder();
  const auto [buffer, type, base, condition] = family;
  std::vector<Lanes> runs;
  llvm::SmallVector<int64_t> starts;
  for (const auto& [step, lane] : elements) {
    if (runs.empty() || runs.back().size() == tile.region().lanes ||
        starts.back() + std::ssize(runs.back()) != step) {
      runs.emplace_back();
      starts.push_back(step);
    }
    runs.back().push_back(lane);
  }
  for (auto [start, vector] : llvm::zip(starts, route(builder, runs, tile.region().width_of(type)))) {
    Value offset = tile.offset_of_run(family, start, vector->type.lanes);
    ir::Addressing addressing = elements_of(type);
    const int bytes = std::min(vector->type.bytes(), kLineBytes);
    if (streams && std::has_single_bit<unsigned>(vector->type.bytes()) &&
        alignment_of(builder.nest().buffers[buffer], base + start, type) >= bytes)
      addressing = {addressing.unit, bytes, /*streaming=*/true};
    builder.store(tile.memories()[buffer], offset, vector, addressing, tile.at_origin().mask(condition));
  }
}

}  // namespace

void store_tile(TileValues tile, bool streams) {
  const Stores& stores = tile.region().stores;
  for (auto [vector, emitter] : tile.vectors())
    for (const Store& store : stores) emitter(store.value);

  Families families;
  Stores scattered;
  const Access* access = tile.accesses().data();
  for (const Store& store : stores) {
    if (store.kind == StoreKind::Discard) continue;
    if (const std::vector<Address> addresses = tile.points().addresses(*access); !addresses.empty())
      collect(tile, store, *access, addresses, families);
    else
      scattered.push_back(store);
    ++access;
  }
  // Addresses may need loads too.
  for (const auto& [buffer, type, base, condition] : llvm::make_first_range(families)) {
    tile.at_origin()(base);
    tile.at_origin()(condition);
  }
  for (auto [vector, emitter] : tile.vectors())
    for (const Expr root : roots_of(scattered)) emitter(root);

  for (const auto& [family, elements] : families) store_runs(tile, family, elements, streams);
  for (auto [vector, emitter] : tile.vectors())
    store_points(tile.builder(), emitter, tile.memories(), scattered);
}

void store_points(ir::Builder& builder, ir::Emitter& emitter, const Memories& memories,
                  llvm::ArrayRef<Store> stores) {
  for (const Expr root : roots_of(stores)) emitter(root);
  for (const Store& store : stores) {
    if (store.kind == StoreKind::Discard) continue;
    Value offset = emitter(store.offset);
    Value value = emitter(store.value);
    Value mask = emitter.mask(store.condition);
    const int lanes = std::max({offset->type.lanes, value->type.lanes, mask ? mask->type.lanes : 1});
    offset = builder.splat(offset, lanes);
    value = builder.splat(value, lanes);
    builder.store(memories[store.buffer], offset, value, elements_of(store.value->type), mask);
  }
}

}  // namespace tvjit::host
