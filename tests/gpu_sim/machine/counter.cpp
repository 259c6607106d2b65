#include "machine/counter.h"

#include <algorithm>

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/JSON.h>
#include <llvm/Support/MathExtras.h>

namespace gpu_sim {
namespace {

constexpr int kSectorBytes = 32;
constexpr int kBanks = 32;
constexpr int kBankBytes = 4;

/// The distinct units of `unit` bytes that some lanes' accesses start in.
llvm::SmallVector<uint64_t, kLanes> distinct_units(Mask mask, const Lanes<uint64_t>& addresses, int unit) {
  llvm::SmallVector<uint64_t, kLanes> units;
  for_each_lane(mask, [&](int lane) { units.push_back(addresses[lane] / unit); });
  std::ranges::sort(units);
  units.erase(llvm::unique(units), units.end());
  return units;
}

void write_traffic(llvm::json::OStream& json, const char* name, const Traffic& traffic) {
  json.attributeObject(name, [&] {
    json.attribute("bytes", traffic.bytes());
    json.attributeObject("bytes_by_width", [&] {
      for (const auto& [width, bytes] : traffic.bytes_by_width) json.attribute(std::to_string(width), bytes);
    });
    json.attribute("requested_sectors", traffic.requested_sectors);
    json.attribute("distinct_sectors", traffic.distinct_sectors);
    json.attribute("used_bytes", traffic.used_bytes);
    json.attribute("request_ratio", traffic.request_ratio());
    json.attribute("used_fraction", traffic.used_fraction());
  });
}

}  // namespace

Counter::Counter(const Launch& launch, Counts& counts)
    : counts_(counts), flights_(llvm::divideCeil(volume(launch.block), kLanes)) {
  const Kernel& kernel = *launch.kernel;
  counts.kernel = kernel.name;
  counts.blocks = volume(launch.grid);
  counts.threads_per_block = volume(launch.block);
  counts.registers = kernel.registers;
  counts.shared_bytes = kernel.shared_bytes + launch.dynamic_shared_bytes;
  counts.local_bytes = kernel.local_bytes;
}

void Counter::count_step(const Warp& warp, const Step& step, Mask mask) {
  if (step.cost != Cost::Part) {
    ++counts_.warp_instructions;
    counts_.instructions += std::popcount(mask);
    if (step.cost == Cost::Move) counts_.moves += std::popcount(mask);
    if (step.cost == Cost::Division) counts_.divisions += std::popcount(mask);
  }
  Flight& flight = flights_[warp.index];
  flight.step = &step;
  if (warp.active) follow_values(flight, step, warp.active == warp.alive);
  if (flight.registers.empty() || !warp.active) return;
  const bool needs_load =
      llvm::any_of(step.in, [&](Slot in) { return in && llvm::is_contained(flight.registers, in); });
  if (needs_load && !step.copies) return land_loads(warp);
  // Temporaries are reused, so a register that is overwritten stops standing for a load.
  if (warp.active == warp.alive)
    llvm::erase_if(flight.registers, [&](Slot slot) { return llvm::is_contained(step.out, slot); });
  if (needs_load) llvm::append_range(flight.registers, step.out);
}

void Counter::follow_values(Flight& flight, const Step& step, bool is_overwritten) {
  const auto is_from_memory = [&](Slot slot) { return slot != 0 && flight.from_memory.contains(slot); };
  flight.is_indexed = is_from_memory(step.in[0]);
  const bool loads = step.bytes > 0 && (step.space == Space::Global || step.space == Space::Shared);
  if (loads || llvm::any_of(step.in, is_from_memory))
    flight.from_memory.insert(step.out.begin(), step.out.end());
  else if (is_overwritten)
    for (const Slot slot : step.out) flight.from_memory.erase(slot);
}

void Counter::land_loads(const Warp& warp) {
  flights_[warp.index].registers.clear();
  flights_[warp.index].bytes.fill(0);
}

void Counter::count_global(const Warp& warp, Mask mask, Access access, int bytes,
                           const Lanes<uint64_t>& addresses) {
  const bool loads = access == Access::Read;
  Flight& flight = flights_[warp.index];
  const uint64_t moved = static_cast<uint64_t>(bytes) * std::popcount(mask),
                 requested = distinct_units(mask, addresses, kSectorBytes).size();
  const bool gathers = loads && flight.is_indexed && bytes < 16 && 2 * moved <= requested * kSectorBytes;
  Traffic& traffic = gathers ? counts_.gathers : loads ? counts_.loads : counts_.stores;
  Sectors& sectors = gathers ? gathered_ : loads ? loaded_ : stored_;
  traffic.bytes_by_width[bytes] += moved;
  traffic.requested_sectors += requested;
  for_each_lane(mask, [&](int lane) {
    uint32_t& used = sectors[addresses[lane] / kSectorBytes];
    const uint32_t bits = llvm::maskTrailingOnes<uint32_t>(bytes) << addresses[lane] % kSectorBytes;
    traffic.distinct_sectors += used == 0;
    traffic.used_bytes += std::popcount(bits & ~used);
    used |= bits;
  });
  if (!loads) return;
  llvm::copy_if(flight.step->out, std::back_inserter(flight.registers), [](Slot slot) { return slot != 0; });
  for_each_lane(
      mask, [&](int lane) { flight.most[lane] = std::max(flight.most[lane], flight.bytes[lane] += bytes); });
}

void Counter::count_shared(const Warp& warp, Mask mask, int bytes, const Lanes<uint64_t>& offsets) {
  uint64_t& worst =
      flights_[warp.index].is_indexed ? counts_.worst_indexed_conflict : counts_.worst_bank_conflict;
  // A phase serves 128 bytes: a whole warp of words, half a warp of 8 bytes, or a quarter of 16.
  const int unit = std::max(bytes, kBankBytes);
  const int lanes = kBanks * kBankBytes / unit;
  for (int first = 0; first < kLanes; first += lanes) {
    const Mask phase = mask & llvm::maskTrailingOnes<Mask>(lanes) << first;
    if (!phase) continue;
    std::array<uint64_t, kBanks> depths{};
    for (const uint64_t index : distinct_units(phase, offsets, unit)) ++depths[index % lanes];
    const uint64_t passes = std::ranges::max(depths);
    worst = std::max(worst, passes);
    passes_ += passes;
    ++phases_;
  }
}

void Counter::end_block() {
  for (Flight& flight : flights_) {
    for (const uint64_t most : flight.most) {
      counts_.in_flight_per_thread = std::max(counts_.in_flight_per_thread, most);
      bytes_in_flight_ += most;
    }
    flight = {};
  }
  loaded_.clear();
  stored_.clear();
  gathered_.clear();
  counts_.in_flight_per_block = double(bytes_in_flight_) / double(++counts_.blocks_run);
  if (phases_) counts_.mean_bank_conflict = double(passes_) / double(phases_);
}

std::string to_json(const Counts& counts) {
  std::string text;
  llvm::raw_string_ostream out(text);
  llvm::json::OStream json(out);
  json.object([&] {
    json.attribute("kernel", counts.kernel);
    json.attribute("blocks", counts.blocks);
    json.attribute("blocks_run", counts.blocks_run);
    json.attribute("threads_per_block", counts.threads_per_block);
    write_traffic(json, "loads", counts.loads);
    write_traffic(json, "stores", counts.stores);
    write_traffic(json, "gathers", counts.gathers);
    json.attribute("worst_bank_conflict", counts.worst_bank_conflict);
    json.attribute("worst_indexed_conflict", counts.worst_indexed_conflict);
    json.attribute("mean_bank_conflict", counts.mean_bank_conflict);
    json.attribute("in_flight_per_thread", counts.in_flight_per_thread);
    json.attribute("in_flight_per_block", counts.in_flight_per_block);
    json.attribute("blocks_per_sm", counts.blocks_per_sm);
    json.attribute("registers", counts.registers);
    json.attribute("shared_bytes", counts.shared_bytes);
    json.attribute("local_bytes", counts.local_bytes);
    json.attribute("instructions", counts.instructions);
    json.attribute("moves", counts.moves);
    json.attribute("divisions", counts.divisions);
    json.attribute("warp_instructions", counts.warp_instructions);
  });
  return text;
}

}  // namespace gpu_sim
