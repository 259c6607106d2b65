// Work runs as soon as it is enqueued. Clocks keep the order that was promised, and only that order counts.
#include <algorithm>

#include "driver/state.h"

namespace gpu_sim {
namespace {

/// Bounds what is remembered for a stream that the host never waits for.
constexpr size_t kMostUses = 64;

bool is_after(const Clock& clock, Moment moment) {
  return clock.covers(moment) || state().finished.covers(moment);
}

/// The legacy stream and the blocking streams of a context wait for each other.
void wait_implicitly(Stream& stream) {
  if (!stream.blocking) return;
  if (!stream.legacy)
    return stream.clock.join(state().streams[state().contexts[stream.context].legacy].clock);
  if (Capture* capture = implicit_capture(stream))
    spoil(*capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
          "uses the legacy stream while a blocking stream captures");
  for (const auto& [handle, other] : state().streams.objects)
    if (other->context == stream.context && other->blocking) stream.clock.join(other->clock);
}

void check_allocated(const Clock& clock, const Allocation& allocation, const char* what) {
  if (!is_after(clock, allocation.allocated))
    violate(CUDA_ERROR_ILLEGAL_ADDRESS,
            "the {0} of the {1} bytes at {2:x} is not ordered after their allocation on stream {3}", what,
            allocation.size, allocation.address, allocation.allocated.stream);
}

}  // namespace

bool Clock::covers(Moment moment) const {
  const auto found = ticks.find(moment.stream);
  return moment.tick <= (found == ticks.end() ? 0 : found->second);
}

bool Clock::covers(const Clock& other) const {
  return std::ranges::all_of(other.ticks,
                             [&](const auto& entry) { return covers(Moment{entry.first, entry.second}); });
}

void Clock::join(const Clock& other) {
  for (const auto& [stream, tick] : other.ticks) ticks[stream] = std::max(ticks[stream], tick);
}

Moment now(const Stream& stream) {
  const auto found = stream.clock.ticks.find(stream.id);
  return {stream.id, found == stream.clock.ticks.end() ? 0 : found->second};
}

void enqueue(Stream& stream, std::function<void(Stream&)> work) {
  if (Capture* capture = stream.capture.get()) {
    if (capture->invalidated) throw Refusal{CUDA_ERROR_STREAM_CAPTURE_INVALIDATED};
    capture->all.ticks[stream.id] = ++stream.captured.ticks[stream.id];
    state().graphs[capture->graph].nodes.push_back(std::move(work));
    return;
  }
  wait_implicitly(stream);
  ++stream.clock.ticks[stream.id];
  state().contexts[stream.context].all.join(stream.clock);
  work(stream);
}

void use(const Stream& stream, Allocation& allocation, Use use) {
  if (!allocation.on_device()) return;
  check_allocated(stream.clock, allocation, name_of(use.access));
  for (const Use& earlier : allocation.uses) {
    const bool conflicts = use.access != earlier.access || use.access == Access::Write;
    if (conflicts && use.begin < earlier.end && earlier.begin < use.end &&
        !is_after(stream.clock, earlier.moment))
      violate(CUDA_ERROR_ILLEGAL_ADDRESS,
              "race between streams at offset {0} of the {1} bytes at {2:x}: the {3} on stream {4} is not "
              "ordered "
              "after the {5} on stream {6}",
              std::max(use.begin, earlier.begin), allocation.size, allocation.address, name_of(use.access),
              stream.id, name_of(earlier.access), earlier.moment.stream);
  }
  std::erase_if(allocation.uses, [&](const Use& earlier) {
    const bool implied = use.begin <= earlier.begin && earlier.end <= use.end &&
                         stream.clock.covers(earlier.moment) &&
                         (use.access == earlier.access || use.access == Access::Write);
    return implied || state().finished.covers(earlier.moment);
  });
  const auto oldest =
      std::ranges::find(allocation.uses, stream.id, [](const Use& own) { return own.moment.stream; });
  if (allocation.uses.size() >= kMostUses && oldest != allocation.uses.end()) allocation.uses.erase(oldest);
  use.moment = now(stream);
  allocation.uses.push_back(use);
}

void release(const Clock& clock, Allocation& allocation) {
  check_allocated(clock, allocation, "release");
  for (const Use& earlier : allocation.uses)
    if (!is_after(clock, earlier.moment))
      violate(CUDA_ERROR_ILLEGAL_ADDRESS,
              "the release of the {0} bytes at {1:x} is not ordered after the {2} on stream {3}",
              allocation.size, allocation.address, name_of(earlier.access), earlier.moment.stream);
  if (allocation.on_device()) state().bytes_in_use[allocation.device] -= allocation.size;
  state().memory.allocations.erase(uint64_t{allocation.address});
}

}  // namespace gpu_sim
