// Checks every access that a kernel makes.
#include <algorithm>

#include <llvm/Support/MathExtras.h>

#include "machine/block.h"
#include "violation.h"

namespace gpu_sim {
namespace {

/// The addresses of a request. Lanes outside it repeat one within it, so that loops need no mask.
struct Spread {
  Spread(const Lanes<uint64_t>& all, const Request& request) {
    const uint64_t first = all[std::countr_zero(request.mask)];
    // Shared addresses are worked out in 32 bits, and may wrap.
    const uint64_t kept = request.space == Space::Shared ? UINT32_MAX : UINT64_MAX;
    uint64_t low = UINT64_MAX;
    uint64_t high = 0;
    uint64_t bits = 0;
    for (int lane = 0; lane < kLanes; ++lane) {
      const uint64_t chosen = -uint64_t{request.mask >> lane & 1};
      const uint64_t address = ((all[lane] & chosen) | (first & ~chosen)) & kept;
      addresses[lane] = address;
      low = std::min(low, address);
      high = std::max(high, address);
      bits |= address;
    }
    least = low;
    most = high;
    aligned = (bits & (request.bytes - 1)) == 0;
  }

  Lanes<uint64_t> addresses;
  uint64_t least;
  uint64_t most;
  bool aligned;
};

Space space_of(uint64_t generic) {
  for (const Space space : {Space::Shared, Space::Local, Space::Parameter})
    if (generic >> 32 == window_of(space) >> 32) return space;
  return Space::Global;
}

void check_bounds(uint64_t offset, int bytes, Access access, uint64_t size, const char* space) {
  if (offset > size || bytes > size - offset)
    violate(CUDA_ERROR_ILLEGAL_ADDRESS, "out of bounds: {0} of {1} bytes at offset {2} of {3} bytes of {4}",
            name_of(access), bytes, static_cast<int32_t>(offset), size, space);
}

Footprint& footprint_at(Block& block, uint64_t address, const Request& request) {
  for (Footprint& footprint : block.footprints)
    if (footprint.allocation->holds(address, request.bytes)) return footprint;
  Allocation& allocation = block.memory.at(address, request.bytes, request.access);
  return block.footprints.emplace_back(Footprint{&allocation});
}

/// An aligned access lies within one word of the allocation's bits.
void track_written(const Block& block, const Allocation& allocation, const Request& request,
                   const Spread& spread) {
  uint32_t* written = allocation.written();
  if (!written || !block.checks_unwritten) return;
  const auto bits = llvm::maskTrailingOnes<uint32_t>(request.bytes);
  const uint64_t start = allocation.address;
  if (request.access == Access::Write) {
    for (const uint64_t address : spread.addresses) written[(address - start) / 32] |= bits << address % 32;
    return;
  }
  for (const uint64_t address : spread.addresses)
    if (~written[(address - start) / 32] & bits << address % 32)
      report_unwritten(allocation, allocation.first_unwritten(address - start, request.bytes));
}

void point_into(const std::byte* data, uint64_t start, const Spread& spread, Places& places) {
  for (int lane = 0; lane < kLanes; ++lane)
    places[lane] = const_cast<std::byte*>(data) + static_cast<int64_t>(spread.addresses[lane] - start);
}

void locate_global(Warp& warp, const Request& request, const Spread& spread, Places& places) {
  Footprint& footprint = footprint_at(*warp.block, spread.least, request);
  const Allocation& allocation = *footprint.allocation;
  if (!allocation.holds(spread.most, request.bytes)) {
    // The lanes are in several allocations, or some are in none.
    for_each_lane(request.mask, [&](int lane) {
      Places one;
      const Request alone{request.space, request.access, request.bytes, 1U << lane};
      locate_global(warp, alone, Spread(spread.addresses, alone), one);
      if (lane == std::countr_zero(request.mask)) places = one;
      places[lane] = one[lane];
    });
    return;
  }
  Use& use = footprint.uses[static_cast<int>(request.access)];
  use.begin = std::min(use.begin, spread.least - allocation.address);
  use.end = std::max(use.end, spread.most - allocation.address + request.bytes);
  track_written(*warp.block, allocation, request, spread);
  point_into(allocation.data(), allocation.address, spread, places);
}

/// Takes the lanes of each space in turn.
Places locate_generic(Warp& warp, const Request& request, const Lanes<uint64_t>& addresses) {
  const Space space = space_of(addresses[std::countr_zero(request.mask)]);
  Lanes<uint64_t> within;
  Mask others = 0;
  for (int lane = 0; lane < kLanes; ++lane) {
    within[lane] = addresses[lane] - window_of(space);
    others |= Mask{space_of(addresses[lane]) != space} << lane;
  }
  others &= request.mask;
  Places places = locate(warp, {space, request.access, request.bytes, request.mask & ~others}, within);
  if (!others) return places;
  const Places rest =
      locate_generic(warp, {Space::Generic, request.access, request.bytes, others}, addresses);
  for_each_lane(others, [&](int lane) { places[lane] = rest[lane]; });
  return places;
}

}  // namespace

const std::byte* locate_parameter(const Block& block, uint64_t offset, int bytes) {
  check_bounds(offset, bytes, Access::Read, block.launch.parameters.size(), "parameters");
  return block.launch.parameters.data() + offset;
}

Places locate(Warp& warp, const Request& request, const Lanes<uint64_t>& addresses) {
  if (request.space == Space::Generic) return locate_generic(warp, request, addresses);
  Block& block = *warp.block;
  const Spread spread(addresses, request);
  if (!spread.aligned)
    violate(CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned {0} of {1} bytes at {2:x}", name_of(request.access),
            request.bytes, *std::ranges::find_if(spread.addresses, [&](uint64_t address) {
              return address % request.bytes;
            }));

  Places places;
  if (request.space == Space::Shared) {
    check_bounds(spread.most, request.bytes, request.access, block.shared.size(), "shared memory");
    block.shared.record(warp.index, request.mask, request.access, request.bytes, spread.addresses);
    point_into(block.shared.data(), 0, spread, places);
    if (block.counter) block.counter->count_shared(warp, request.mask, request.bytes, spread.addresses);
  } else if (request.space == Space::Local) {
    const size_t size = block.launch.kernel->frame_bytes;
    check_bounds(spread.most, request.bytes, request.access, size, "local memory");
    for (int lane = 0; lane < kLanes; ++lane)
      places[lane] = warp.frames + lane * size + spread.addresses[lane];
  } else if (request.space == Space::Parameter) {
    if (request.access != Access::Read) violate(CUDA_ERROR_ILLEGAL_ADDRESS, "write to a kernel's parameter");
    point_into(locate_parameter(block, spread.most, request.bytes), spread.most, spread, places);
  } else {
    locate_global(warp, request, spread, places);
    if (block.counter && request.space == Space::Global)
      block.counter->count_global(warp, request.mask, request.access, request.bytes, spread.addresses);
  }
  return places;
}

}  // namespace gpu_sim
