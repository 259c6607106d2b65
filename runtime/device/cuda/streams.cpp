#include "runtime/device/cuda/streams.h"

#include <algorithm>

#include <llvm/ADT/SetVector.h>

#include "runtime/device/fault.h"

namespace tvjit::cu {
namespace {

/// A collection costs an event, so it comes once in 32 releases, or sooner for large buffers.
constexpr size_t least_weight = size_t{1} << 20;
constexpr size_t collection_weight = 32 * least_weight;
constexpr size_t most_stranded_weight = 512 * least_weight;
constexpr size_t most_idle_timelines = 32;

size_t weight_of(size_t bytes) { return std::max(bytes, least_weight); }

template <class Visit>
void for_each_usage(llvm::ArrayRef<Touch> touches, const Visit& visit) {
  for (const auto& [resource, writes] : touches) {
    visit(resource->usage, writes);
    if (resource->range) visit(resource->range->usage(), writes);
  }
}

std::atomic_ref<uint32_t> state_of(FaultRecord& record) { return std::atomic_ref(record.state); }

/// A record that is only claimed is still being written, and stays for a later look.
void raise_if_ready(FaultRecord& record) {
  if (state_of(record) != FaultRecord::Ready) return;
  const std::string message = describe(record);
  state_of(record) = FaultRecord::Clear;
  throw IndexError(message);
}

/// Expires once the graph, its copies and their launches are gone. The driver tells of that from a thread
/// that may not call CUDA, so the resources cannot hang on the graph themselves.
std::weak_ptr<void> lifetime_of(Graph graph) {
  using Token = std::shared_ptr<char>;
  const Driver& api = driver();
  auto token = std::make_unique<Token>(std::make_shared<char>());
  UserObject object = nullptr;
  api.UserObjectCreate(
      &object, token.get(), +[](void* held) { delete static_cast<Token*>(held); }, 1, no_destructor_sync);
  const std::weak_ptr<void> lifetime = *token.release();
  const Result result = api.GraphRetainUserObject.unchecked(graph, object, 1, user_object_move);
  if (result == success) return lifetime;
  api.UserObjectRelease.unchecked(object, 1);
  throw_driver_error(api.GraphRetainUserObject.name, result);
}

}  // namespace

Caller::Caller(Context primary, int device, detail::StreamBinding& binding)
    : scope_(primary, device),
      binding_(binding),
      stream_(reinterpret_cast<uintptr_t>(binding.stream) == legacy_stream ? nullptr : binding.stream),
      is_capturing_(stream_ && cu::is_capturing(stream_)) {}

void Streams::reserve_fault_records(Context primary) {
  const std::lock_guard lock(mutex_);
  primary_ = primary;
  if (!graph_fault_) graph_fault_ = new_fault_record();
}

FaultRecord* Streams::new_fault_record() {
  if (spare_faults_.empty()) {
    constexpr size_t count = 128;
    const ContextScope scope(primary_);  // Pinned memory dies with its context.
    void* page = nullptr;
    driver().MemHostAlloc(&page, count * sizeof(FaultRecord), host_portable | host_mapped);
    for (size_t i = 0; i < count; ++i)
      spare_faults_.push_back(new (static_cast<FaultRecord*>(page) + i) FaultRecord);
  }
  FaultRecord* record = spare_faults_.back();
  spare_faults_.pop_back();
  return record;
}

TimelinePtr Streams::timeline_of(const Caller& caller) {
  detail::StreamBinding& binding = caller.binding();
  if (binding.timeline) return static_cast<Timeline*>(binding.timeline)->shared_from_this();

  const Stream stream = caller.stream();
  Id id = 0;
  if (stream) driver().StreamGetId(stream, &id);
  const bool is_default = reinterpret_cast<uintptr_t>(stream) <= per_thread_stream;
  const std::pair key(is_default ? caller.context() : nullptr, id);
  auto found = timelines_.find(key);
  if (found == timelines_.end()) {
    close_idle_timelines();
    found = timelines_.emplace(key, std::make_shared<Timeline>(caller.context(), stream, new_fault_record()))
                .first;
  }
  Timeline& timeline = *found->second;
  if (!stream || (!is_default && binding.lifetime == StreamLifetime::Process)) timeline.is_permanent = true;
  if (stream) {
    ++timeline.scopes;
    binding.timeline = &timeline;
  }
  return found->second;
}

void Streams::close_idle_timelines() {
  if (timelines_.size() < most_idle_timelines) return;
  for (auto position = timelines_.begin(); position != timelines_.end();) {
    Timeline& timeline = *position->second;
    timeline.poll();
    if (timeline.is_permanent || timeline.scopes > 0 || timeline.shares > 0 ||
        !timeline.is_done(timeline.issued) || state_of(*timeline.fault) != FaultRecord::Clear) {
      ++position;
      continue;
    }
    for (const auto& [key, other] : timelines_) other->follows.erase(&timeline);
    spare_faults_.push_back(timeline.close());
    position = timelines_.erase(position);
  }
}

void Streams::submit(const Caller& caller, llvm::ArrayRef<Touch> touches, Work work) {
  if (caller.is_capturing()) {
    hold_for_graph(caller.stream(), touches);
    work(graph_fault_);
    return;
  }
  std::unique_lock lock(mutex_);
  const TimelinePtr timeline = timeline_of(caller);
  for_each_usage(touches, [&](Usage& usage, bool writes) { usage.order(*timeline, writes); });
  lock.unlock();
  work(timeline->fault);
  // The ticket is drawn after the work is sent, so that an event recorded for it cannot come before the work.
  lock.lock();
  ++timeline->issued;
  for_each_usage(touches, [&](Usage& usage, bool writes) { usage.note(timeline, writes); });
  if (timeline->is_per_thread()) timeline->mark();  // No other thread can name this stream.
}

void Streams::hold_for_graph(Stream stream, llvm::ArrayRef<Touch> touches) {
  const Driver& api = driver();
  int status = capture_none;
  uint64_t id = 0;
  Graph graph = nullptr;
  api.StreamGetCaptureInfo(stream, &status, &id, &graph, nullptr, nullptr);
  if (status != capture_active)
    fail<DeviceError>("an earlier error has spoilt this stream's capture; end it");

  const std::lock_guard lock(mutex_);
  auto found = captures_.find(id);
  if (found == captures_.end()) found = captures_.emplace(id, Capture{lifetime_of(graph)}).first;
  for (const Touch& touch : touches) found->second.held.insert(touch.resource->shared_from_this());
}

void Streams::share(const Caller& caller, Resource& resource) {
  if (caller.is_capturing()) {
    hold_for_graph(caller.stream(), Touch{&resource, true});
    return;
  }
  const std::lock_guard lock(mutex_);
  const TimelinePtr timeline = timeline_of(caller);
  for_each_usage(Touch{&resource, true}, [&](Usage& usage, bool writes) { usage.order(*timeline, writes); });
  resource.usage.share(timeline);
}

void Streams::expose(Resource& resource, const void* data, size_t bytes) {
  const auto begin = reinterpret_cast<uintptr_t>(data);
  const std::lock_guard lock(mutex_);
  if (bytes > 0 && !resource.range) resource.range = ranges_.cover(begin, begin + bytes);
}

void Streams::leave(Timeline& timeline) {
  const std::lock_guard lock(mutex_);
  if (--timeline.scopes > 0 || timeline.is_permanent) return;
  const RelaxedCapture relaxed;
  timeline.mark();
}

void Streams::wait(const Caller& caller) {
  std::unique_lock lock(mutex_);
  const TimelinePtr timeline = timeline_of(caller);
  const Ticket ticket = timeline->issued;
  lock.unlock();
  driver().StreamSynchronize(caller.stream());
  lock.lock();
  timeline->reached(ticket);
}

void Streams::wait_for_all() {
  std::vector<std::tuple<TimelinePtr, Ticket, EventPtr>> pending;
  std::unique_lock lock(mutex_);
  for (const auto& [key, timeline] : timelines_) {
    const Ticket ticket = timeline->issued;
    if (timeline->is_done(ticket)) continue;
    pending.emplace_back(timeline, ticket, timeline->event_after(ticket));
  }
  lock.unlock();
  std::unordered_set<Context> drained;
  for (const auto& [timeline, ticket, event] : pending) {
    const ContextScope scope(timeline->context);
    if (event)
      driver().EventSynchronize(event.get());
    else if (drained.insert(timeline->context).second)
      drain(timeline->context);
  }
  lock.lock();
  is_clogged_ = false;
  for (const auto& [timeline, ticket, event] : pending) timeline->reached(ticket);
}

void Streams::raise_fault(const Caller* caller) {
  const std::lock_guard lock(mutex_);
  llvm::SmallSetVector<Timeline*, 8> suspects;
  if (caller)
    suspects.insert(timeline_of(*caller).get());
  else
    for (const auto& [key, timeline] : timelines_) suspects.insert(timeline.get());
  for (size_t i = 0; i < suspects.size(); ++i) {
    const Timeline& timeline = *suspects[i];
    raise_if_ready(*timeline.fault);
    for (const auto& [other, ticket] : timeline.follows) suspects.insert(other);
  }
  raise_if_ready(*graph_fault_);
}

bool Streams::release_in_order(Usage& usage, Stream spare, llvm::function_ref<void(Stream)> release) {
  const std::lock_guard lock(mutex_);  // Keeps the streams' scopes from ending.
  usage.end_sharing();
  if (usage.accesses().size() == 1 && usage.accesses()[0].timeline->is_reachable()) {
    const Timeline& only = *usage.accesses()[0].timeline;
    const ContextScope scope(only.context);
    if (is_capturing(only.stream)) return false;
    release(only.stream);
    return true;
  }
  for (const Usage::Access& access : usage.accesses()) {
    if (access.timeline->is_done(access.last)) continue;
    const EventPtr event = access.timeline->event_after(access.last);
    if (!event) return false;
    driver().StreamWaitEvent(spare, event.get(), 0);
  }
  release(spare);
  return true;
}

bool Streams::is_confined_to(Usage& usage, Stream stream) {
  const std::lock_guard lock(mutex_);
  usage.end_sharing();
  if (usage.accesses().size() != 1) return false;
  const Timeline& only = *usage.accesses()[0].timeline;
  return only.stream == stream && !only.is_per_thread() && !only.is_capturing();
}

bool Streams::is_untouched(const Resource& resource) {
  const std::lock_guard lock(mutex_);
  return resource.usage.accesses().empty() && llvm::none_of(captures_, [&](const auto& entry) {
           return entry.second.held.contains(resource.shared_from_this());
         });
}

void Streams::retire(Usage usage, const void* data, size_t bytes, llvm::unique_function<void()> release) {
  const std::lock_guard lock(mutex_);
  usage.end_sharing();
  retired_.push_back({std::move(usage), bytes, std::move(release)});
  // Holding a buffer that is borrowed again and again, such as a model's weights, keeps nothing from reuse.
  if (seen_.size() > 4096) seen_.clear();
  retired_weight_ += weight_of(seen_.insert(data).second ? bytes : 0);
}

bool Streams::is_due() const { return retired_weight_ >= collection_weight; }

std::vector<Streams::Retired> Streams::take_finished() {
  const std::lock_guard lock(mutex_);
  retired_weight_ = 0;
  if (retired_.empty()) return {};
  // Releasing runs the owners' code and unloads kernels, and either may do what a capture forbids.
  for (const auto& [key, timeline] : timelines_)
    if (timeline->is_reachable() && timeline->is_capturing()) return {};
  for (const Retired& entry : retired_)
    for (const Usage::Access& access : entry.usage.accesses()) access.timeline->event_after(access.last);
  for (const auto& [key, timeline] : timelines_) timeline->poll();

  const auto ended =
      std::ranges::partition(retired_, [](const Retired& entry) { return !entry.usage.is_done(); });
  std::vector<Retired> finished(std::move_iterator(ended.begin()), std::move_iterator(ended.end()));
  retired_.erase(ended.begin(), ended.end());
  size_t stranded = 0;
  for (const Retired& entry : retired_) stranded += entry.usage.is_stranded() ? weight_of(entry.bytes) : 0;
  is_clogged_ = stranded > most_stranded_weight;
  return finished;
}

void Streams::drop_destroyed_graphs() {
  std::vector<decltype(captures_)::node_type> dropped;  // Their resources take the lock as they go.
  const std::lock_guard lock(mutex_);
  for (auto position = captures_.begin(); position != captures_.end();)
    if (const auto capture = position++; capture->second.graph.expired())
      dropped.push_back(captures_.extract(capture));
}

void Streams::collect(const Caller& caller) {
  if (caller.is_capturing()) return;
  drop_destroyed_graphs();
  for (Retired& entry : take_finished()) {
    try {
      entry.release();
    } catch (const DeviceError&) {
      retire({}, nullptr, entry.bytes, std::move(entry.release));
    }
  }
}

}  // namespace tvjit::cu
