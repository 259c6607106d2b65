#include "runtime/device/cuda/timeline.h"

#include "compiler/support/fail.h"

namespace tvjit::cu {
namespace {

/// Past this many events in flight, the newest is moved on instead.
constexpr size_t most_marks = 8;

}  // namespace

bool Timeline::is_capturing() const {
  const ContextScope scope(context);
  return cu::is_capturing(stream);
}

EventPtr Timeline::unused_event() {
  for (const EventPtr& event : events_)
    if (event.use_count() == 1) return event;
  Event event = nullptr;
  driver().EventCreate(&event, event_without_timing);
  return events_.emplace_back(event, driver().EventDestroy.unchecked);
}

void Timeline::mark() {
  if (marked() == issued) return;
  const ContextScope scope(context);
  if (cu::is_capturing(stream)) return;
  if (marks_.size() == most_marks) poll();
  EventPtr event = unused_event();
  driver().EventRecord(event.get(), stream);
  if (marks_.size() == most_marks) marks_.pop_back();
  marks_.push_back({issued, std::move(event)});
}

EventPtr Timeline::event_after(Ticket ticket) {
  if (ticket > marked() && is_reachable()) mark();
  const auto first = llvm::find_if(marks_, [&](const Mark& mark) { return mark.ticket >= ticket; });
  return first == marks_.end() ? nullptr : first->event;
}

void Timeline::poll() {
  while (!marks_.empty()) {
    const Result result = driver().EventQuery.unchecked(marks_.front().event.get());
    if (result == not_ready) return;
    if (result != success) throw_driver_error("cuEventQuery", result);
    reached(marks_.front().ticket);
  }
}

void Timeline::reached(Ticket ticket) {
  done_ = std::max(done_, ticket);
  while (!marks_.empty() && marks_.front().ticket <= done_) marks_.pop_front();
}

void Timeline::follow(Timeline& other, Ticket ticket) {
  if (!other.fault || ticket <= follows.lookup(&other)) return;
  if (other.is_stranded(ticket)) {
    drain(other.context);
    other.reached(other.issued);
  }
  if (!other.is_done(ticket)) {
    const EventPtr event = other.event_after(ticket);
    if (!event)
      fail<DeviceError>(
          "cannot wait for earlier work on a stream that is now capturing a CUDA graph; call tvjit's "
          "synchronize before the capture begins");
    driver().StreamWaitEvent(stream, event.get(), 0);
  }
  follows[&other] = ticket;
}

FaultRecord* Timeline::close() {
  events_.clear();
  follows.clear();
  return std::exchange(fault, nullptr);
}

void Usage::order(Timeline& timeline, bool writes) const {
  for (const Access& access : accesses_)
    if (access.timeline.get() != &timeline)
      timeline.follow(*access.timeline, writes ? access.last : access.last_write);
}

Usage::Access& Usage::access_on(const TimelinePtr& timeline) {
  for (Access& access : accesses_)
    if (access.timeline == timeline) return access;
  llvm::erase_if(accesses_, [](const Access& access) { return !access.timeline->fault; });
  return accesses_.emplace_back(Access{timeline});
}

void Usage::note(const TimelinePtr& timeline, bool writes) {
  Access& access = access_on(timeline);
  access.last = timeline->issued;
  if (writes) access.last_write = access.last;
}

void Usage::absorb(const Usage& other) {
  for (const Access& theirs : other.accesses_) {
    Access& ours = access_on(theirs.timeline);
    ours.last = std::max(ours.last, theirs.last);
    ours.last_write = std::max(ours.last_write, theirs.last_write);
  }
}

void Usage::share(const TimelinePtr& timeline) {
  if (!std::exchange(access_on(timeline).is_shared, true)) ++timeline->shares;
}

void Usage::end_sharing() {
  for (Access& access : accesses_) {
    if (!std::exchange(access.is_shared, false)) continue;
    access.last = ++access.timeline->issued;
    --access.timeline->shares;
  }
}

bool Usage::is_done() const {
  return llvm::all_of(accesses_, [](const Access& access) { return access.timeline->is_done(access.last); });
}

bool Usage::is_stranded() const {
  return llvm::any_of(accesses_,
                      [](const Access& access) { return access.timeline->is_stranded(access.last); });
}

}  // namespace tvjit::cu
