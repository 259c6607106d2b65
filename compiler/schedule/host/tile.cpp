#include "compiler/schedule/host/tile.h"

#include <bit>
#include <map>

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/SetVector.h>

#include "compiler/schedule/host/points.h"
#include "compiler/schedule/host/shuffle.h"
#include "compiler/schedule/host/walk.h"

namespace tvjit::host {
namespace {

using ir::Code;
using ir::Value;

/// Elements at known distances from each other: (buffer, type, base, condition).
using Family = std::tuple<int, DType, Expr, Expr>;
/// For each family, the lane that holds the element at each step.
using Elements = llvm::MapVector<Family, std::map<int64_t, Lane>>;

/// A narrower load is not worth a prefetch of its own.
constexpr int kLeastPrefetchedBytes = 16;
/// A gather from a longer table misses the cache again and again.
constexpr int64_t kLongTableBytes = 1 << 20;

Family family_of(const Access& access, const Address& address) {
  return {access.buffer, access.type, address.base, address.condition};
}

void emit_scatter(ir::Builder& builder, ir::Emitter& emitter, const Memories& memories, const Store& store) {
  const Value offset = emitter(store.offset);
  const Value value = emitter(store.value);
  const Value mask = emitter.mask(store.condition);
  const int lanes = std::max({offset->type.lanes, value->type.lanes, mask ? mask->type.lanes : 1});
  const Value offsets = builder.splat(offset, lanes);
  builder.store(memories[store.buffer], offsets, builder.splat(value, lanes), elements_of(store.value->type),
                mask);
}

class TileEmitter {
 public:
  TileEmitter(ir::Builder& builder, const ir::Emitter& emitter, const Memories& memories,
              const Region& region, const TileSite& site, int vector_bytes)
      : builder_(builder),
        memories_(memories),
        region_(region),
        site_(site),
        vector_bytes_(vector_bytes),
        points_(region),
        vectors_(points_.vectors()),
        accesses_(accesses_of(region.stores, region.tile.size())),
        at_origin_(in_grains(emitter, site.origin)),
        ahead_(in_grains(emitter, site.ahead)) {
    for (const Points::Vector& vector : vectors_) emitters_.push_back(over(emitter, site.origin, vector));
  }

  void emit() {
    load();
    for (ir::Emitter& emitter : emitters_)
      for (const Store& store : region_.stores) emitter(store.value);
    store();
  }

 private:
  struct Located {
    const Access* access;
    std::vector<Address> addresses;
  };

  /// An emitter for the expressions of an Address.
  ir::Emitter in_grains(ir::Emitter emitter, llvm::ArrayRef<Value> origin) {
    for (int axis = 0; axis < origin.size(); ++axis)
      emitter.bind_axis(axis, builder_.binary(Code::ShiftRight, origin[axis],
                                              std::countr_zero<uint64_t>(region_.grain[axis])));
    return emitter;
  }

  ir::Emitter over(ir::Emitter emitter, llvm::ArrayRef<Value> origin, const Points::Vector& vector) {
    for (int axis = 0; axis < origin.size(); ++axis) {
      llvm::SmallVector<int64_t, 16> steps;
      for (int lane = 0; lane < vector.lanes; ++lane)
        steps.push_back(points_.coordinate(vector.point(lane), axis));
      const Value step = llvm::all_equal(steps) ? builder_.index(steps[0])
                                                : builder_.constants(builder_.index_type(), steps);
      emitter.bind_axis(axis, builder_.binary(Code::Add, origin[axis], step));
    }
    return emitter;
  }

  [[nodiscard]] int width_of(DType type) const {
    return std::max(region_.lanes, vector_bytes_ / size_of(type));
  }

  /// Binds each load that vectors can serve. The emitters make gathers of the others.
  void load() {
    std::vector<Located> located;
    std::vector<const Access*> gathered;
    Elements elements;
    for (const Access& access : accesses_) {
      if (access.is_store() || (access.load->axes & points_.axes()) == 0) continue;
      std::optional<std::vector<Address>> addresses = points_.addresses(access);
      if (!addresses) {
        gathered.push_back(&access);
        continue;
      }
      for (const Address& address : *addresses)
        if (!is_false(address.condition)) elements[family_of(access, address)][address.step];
      located.push_back({&access, std::move(*addresses)});
    }
    for (auto& [family, lanes] : elements) cover(family, lanes);
    for (const Located& load : located) deliver(load, elements);
    for (const Access* access : gathered) {
      load_under_masks(*access);
      if (llvm::is_contained(site_.prefetched, access->buffer)) prefetch_gather(*access);
    }
  }

  /// Loads all of a family with few vectors. They stay between its first and last elements, and so in the
  /// buffer.
  void cover(const Family& family, std::map<int64_t, Lane>& elements) {
    const int64_t lowest = elements.begin()->first;
    const int64_t highest = elements.rbegin()->first;
    for (auto next = elements.begin(); next != elements.end();) {
      const auto end = elements.lower_bound(next->first + width_of(std::get<DType>(family)));
      const int64_t span = std::prev(end)->first + 1 - next->first;
      const auto lanes = std::min(static_cast<int64_t>(std::bit_ceil<uint64_t>(span)), highest + 1 - lowest);
      const int64_t start = std::min(next->first, highest + 1 - lanes);
      const Value vector = load_run(family, start, static_cast<int>(lanes));
      for (; next != end; ++next) next->second = {vector, static_cast<int>(next->first - start)};
    }
  }

  void prefetch_run(const Family& family, int64_t start, int lanes) {
    const auto [buffer, type, base, condition] = family;
    if (lanes * size_of(type) < kLeastPrefetchedBytes || !llvm::is_contained(site_.prefetched, buffer))
      return;
    // A run that is not aligned reaches into one more line.
    for (int lane = 0; lane < lanes - 1; lane += kLineBytes / size_of(type))
      prefetch(builder_, memories_[buffer], ahead_(base + (start + lane)), elements_of(type));
    prefetch(builder_, memories_[buffer], ahead_(base + (start + lanes - 1)), elements_of(type));
  }

  Value load_run(const Family& family, int64_t start, int lanes) {
    const auto [buffer, element, base, condition] = family;
    const ir::Type type{ir::carrier_of(element), lanes};
    prefetch_run(family, start, lanes);
    const Value offset = at_origin_(base + start);
    return builder_.load(type, memories_[buffer], offset, elements_of(element), at_origin_.mask(condition));
  }

  /// Shuffles the elements of one load into the order of the points.
  void deliver(const Located& load, Elements& elements) {
    const Access& access = *load.access;
    const Value zero = builder_.constant({ir::carrier_of(access.type)}, 0);
    std::vector<Lanes> wanted;
    for (const Points::Vector& vector : vectors_) {
      Lanes& lanes = wanted.emplace_back();
      for (int lane = 0; lane < vector.lanes; ++lane) {
        const Address& address = load.addresses[vector.point(lane)];
        lanes.push_back(is_false(address.condition) ? Lane{zero}
                                                    : elements[family_of(access, address)][address.step]);
      }
    }
    for (auto [emitter, value] : llvm::zip(emitters_, route(builder_, wanted, width_of(access.type))))
      emitter.bind(access.load, value);
  }

  /// A guard that varies from lane to lane still needs no gather where the lanes are neighbours.
  void load_under_masks(const Access& access) {
    const int last = region_.tile.size() - 1;
    if (access.constant_stride(last) != 1) return;
    for (auto [vector, emitter] : llvm::zip(vectors_, emitters_)) {
      if (points_.coordinate(vector.first, last) + vector.lanes > region_.tile[last] ||
          vector.count < vector.lanes)
        continue;
      ir::Emitter first = emitter;
      first.bind_axis(last,
                      builder_.binary(Code::Add, site_.origin[last], points_.coordinate(vector.first, last)));
      // An index that was loaded for the whole tile is a vector even here, and would make this load a gather.
      const Value offset = builder_.extract(first(access.offset), 0);
      emitter.bind(access.load,
                   builder_.load({ir::carrier_of(access.type), vector.lanes}, memories_[access.buffer],
                                 offset, elements_of(access.type), emitter.mask(access.condition)));
    }
  }

  /// Where indices pick neighbouring elements of a table: a short table is fetched in order, whatever the
  /// indices, and of a long one just the elements are.
  void prefetch_gather(const Access& access) {
    for (const auto [factor, lookup] : terms_of(access.offset)) {
      const int64_t step_bytes = std::abs(factor) * size_of(access.type);
      if (lookup->kind != Kind::Lookup || (lookup->axes & points_.axes()) == 0 || step_bytes > kLineBytes)
        continue;
      const int64_t entries = estimate(lookup[1]);
      if (entries > kLongTableBytes / step_bytes) {
        for (const Points::Vector& vector : vectors_)
          prefetch(builder_, memories_[access.buffer], over(ahead_, site_.ahead, vector)(access.offset),
                   elements_of(access.type));
        return;
      }
      int axis = region_.tile.size() - 1;
      while (region_.tile[axis] == 1 || !lookup->depends_on(axis)) --axis;
      const Expr coordinate = builder_.arena().axis(axis, region_.upper[axis]->range.high);
      Substitution in_order;
      in_order.replace(lookup, coordinate * ceil_div(entries, estimate(region_.upper[axis])));
      return prefetch_lines(access, in_order(access.offset));
    }
  }

  /// Prefetches once for each cache line of `access`, as if it had the offset `offset`.
  void prefetch_lines(Access access, Expr offset) {
    access.offset = offset;
    access.condition = builder_.arena().truth(true);
    for (int axis = 0; axis < access.strides.size(); ++axis)
      access.strides[axis] = stride_along(offset, axis);
    const int64_t line = kLineBytes / size_of(access.type);
    llvm::SmallSetVector<Expr, 8> lines;
    for (const Address& address : points_.addresses(access).value_or(std::vector<Address>()))
      lines.insert(address.base + floor_div(address.step, line) * line);
    if (2 * lines.size() > points_.size()) return;
    for (const Expr start : lines)
      prefetch(builder_, memories_[access.buffer], ahead_(start), elements_of(access.type));
  }

  void store() {
    Elements elements;
    Stores scattered;
    const Access* access = accesses_.data();
    for (const Store& store : region_.stores) {
      if (store.kind == StoreKind::Discard) continue;
      if (const auto addresses = points_.addresses(*access))
        collect(store, *access, *addresses, elements);
      else
        scattered.push_back(store);
      ++access;
    }
    // Addresses may need loads too.
    for (const auto& [family, lanes] : elements) {
      at_origin_(std::get<2>(family));
      at_origin_(std::get<3>(family));
    }
    for (ir::Emitter& emitter : emitters_)
      for (const Expr root : roots_of(scattered)) emitter(root);

    for (const auto& [family, lanes] : elements) store_runs(family, lanes);
    for (ir::Emitter& emitter : emitters_) emit_stores(builder_, emitter, memories_, scattered);
  }

  void collect(const Store& store, const Access& access, llvm::ArrayRef<Address> addresses,
               Elements& elements) {
    for (auto [vector, emitter] : llvm::zip(vectors_, emitters_)) {
      const Value value = builder_.splat(emitter(store.value), vector.lanes);
      for (int lane = 0; lane < vector.count; ++lane)
        if (const Address& address = addresses[vector.point(lane)]; !is_false(address.condition))
          elements[family_of(access, address)][address.step] = {value, lane};
    }
  }

  void store_runs(const Family& family, const std::map<int64_t, Lane>& elements) {
    const auto [buffer, type, base, condition] = family;
    std::vector<Lanes> runs;
    llvm::SmallVector<int64_t> starts;
    for (const auto& [step, lane] : elements) {
      if (runs.empty() || runs.back().size() == region_.lanes || starts.back() + runs.back().size() != step) {
        runs.emplace_back();
        starts.push_back(step);
      }
      runs.back().push_back(lane);
    }
    for (auto [start, vector] : llvm::zip(starts, route(builder_, runs, width_of(type)))) {
      prefetch_run(family, start, vector->type.lanes);
      ir::Addressing addressing = elements_of(type);
      const int bytes = std::min(vector->type.bytes(), kLineBytes);
      if (site_.streams && std::has_single_bit<unsigned>(vector->type.bytes()) &&
          alignment_of(builder_.nest().buffers[buffer], base + start, type) >= bytes)
        addressing = {addressing.unit, bytes, /*streaming=*/true};
      const Value offset = at_origin_(base + start);
      builder_.store(memories_[buffer], offset, vector, addressing, at_origin_.mask(condition));
    }
  }

  ir::Builder& builder_;
  const Memories& memories_;
  const Region& region_;
  const TileSite& site_;
  int vector_bytes_;
  Points points_;
  std::vector<Points::Vector> vectors_;
  std::vector<Access> accesses_;
  ir::Emitter at_origin_, ahead_;
  std::vector<ir::Emitter> emitters_;  ///< One for each vector.
};

}  // namespace

void emit_tile(ir::Builder& builder, const ir::Emitter& emitter, const Memories& memories,
               const Region& region, const TileSite& site, int vector_bytes) {
  TileEmitter(builder, emitter, memories, region, site, vector_bytes).emit();
}

void emit_stores(ir::Builder& builder, ir::Emitter& emitter, const Memories& memories,
                 llvm::ArrayRef<Store> stores) {
  for (const Expr root : roots_of(stores)) emitter(root);
  for (const Store& store : stores)
    if (store.kind != StoreKind::Discard) emit_scatter(builder, emitter, memories, store);
}

}  // namespace tvjit::host
