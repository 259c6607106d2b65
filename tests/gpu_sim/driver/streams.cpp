// Streams and events.
#include "driver/state.h"

namespace gpu_sim {
namespace {

/// Held work is not ready. A query that succeeds tells the host as much as waiting does.
CUresult query(const Clock& clock) {
  for (const auto& [stream, last_ready] : state().holds) {
    const auto found = clock.ticks.find(stream);
    if (found != clock.ticks.end() && found->second > last_ready &&
        !state().finished.covers({stream, found->second}))
      return CUDA_ERROR_NOT_READY;
  }
  state().finished.join(clock);
  return CUDA_SUCCESS;
}

/// What the host would wait for, if it may.
const Clock& work_of(CUstream handle) {
  Stream& stream = stream_of(handle);
  if (stream.capture)
    spoil(*stream.capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "waits for or queries a capturing stream");
  forbid_during_capture();
  if (stream.legacy) enqueue(stream, [](Stream&) {});
  return stream.clock;
}

const Clock& work_of(CUevent handle) {
  const Event& event = state().events[handle];
  if (event.capture)
    spoil(*event.capture, CUDA_ERROR_CAPTURED_EVENT, "waits for or queries a captured event");
  forbid_during_capture();
  return event.clock;
}

void wait_within_capture(Stream& stream, const Event& event) {
  if (!event.capture)
    spoil(*stream.capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION, "a capture waits for work outside it");
  if (event.capture->ended)
    violate(CUDA_ERROR_CAPTURED_EVENT, "waits for an event of a capture that has ended");
  if (stream.legacy)
    spoil(*event.capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "the legacy stream joins a capture");
  if (stream.capture && stream.capture != event.capture)
    spoil(*stream.capture, CUDA_ERROR_STREAM_CAPTURE_MERGE, "joins two captures");
  stream.capture = event.capture;
  stream.captured.join(event.clock);
}

}  // namespace

Stream& legacy_stream() { return stream_of(nullptr); }

Stream& stream_of(CUstream handle) {
  if (handle && handle != CU_STREAM_LEGACY && handle != CU_STREAM_PER_THREAD) return state().streams[handle];
  Context& context = state().contexts[current_context()];
  if (handle != CU_STREAM_PER_THREAD) return state().streams[context.legacy];
  CUstream& own = context.per_thread[std::this_thread::get_id()];
  if (!own) own = state().streams.add(Stream{++state().last_id, current_context(), true});
  return state().streams[own];
}

extern "C" {

CUresult cuStreamCreate(CUstream* handle, unsigned flags) {
  return call(__func__, [&] {
    *handle =
        state().streams.add(Stream{++state().last_id, current_context(), !(flags & CU_STREAM_NON_BLOCKING)});
  });
}

CUresult cuStreamDestroy(CUstream handle) {
  return call(__func__, [&] {
    const Stream& stream = state().streams[handle];
    if (stream.capture)
      spoil(*stream.capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "destroys a capturing stream");
    // Its work goes on, and the legacy stream still has to wait for it.
    if (stream.blocking) state().streams[state().contexts[stream.context].legacy].clock.join(stream.clock);
    state().holds.erase(stream.id);
    state().streams.remove(handle);
  });
}

CUresult cuStreamQuery(CUstream handle) {
  return call_returning(__func__, [&] { return query(work_of(handle)); });
}

CUresult cuStreamSynchronize(CUstream handle) {
  return call(__func__, [&] { state().finished.join(work_of(handle)); });
}

CUresult cuStreamWaitEvent(CUstream handle, CUevent waited, unsigned flags) {
  return call(__func__, [&] {
    Stream& stream = stream_of(handle);
    const Event& event = state().events[waited];
    const auto wait = [clock = event.clock](Stream& on) { on.clock.join(clock); };
    if (!event.time) return;
    if (event.capture || (stream.capture && !(flags & CU_EVENT_WAIT_EXTERNAL)))
      return wait_within_capture(stream, event);
    enqueue(stream, wait);
  });
}

CUresult cuStreamGetCtx(CUstream handle, CUcontext* context) {
  return call(__func__, [&] { *context = stream_of(handle).context; });
}

CUresult cuStreamGetId(CUstream handle, unsigned long long* id) {
  return call(__func__, [&] { *id = stream_of(handle).id; });
}

CUresult cuStreamGetFlags(CUstream handle, unsigned* flags) {
  return call(__func__,
              [&] { *flags = stream_of(handle).blocking ? CU_STREAM_DEFAULT : CU_STREAM_NON_BLOCKING; });
}

CUresult cuEventCreate(CUevent* handle, unsigned flags) {
  return call(__func__, [&] {
    *handle = state().events.add(Event{current_context(), !(flags & CU_EVENT_DISABLE_TIMING)});
  });
}

CUresult cuEventDestroy(CUevent handle) {
  return call(__func__, [&] { state().events.remove(handle); });
}

CUresult cuEventRecord(CUevent handle, CUstream on) {
  return call(__func__, [&] {
    Event& event = state().events[handle];
    Stream& stream = stream_of(on);
    if (event.context != stream.context)
      violate(CUDA_ERROR_INVALID_HANDLE, "the event and the stream have different contexts");
    if (!stream.capture) enqueue(stream, [](Stream&) {});
    event.capture = stream.capture;
    event.clock = stream.capture ? stream.captured : stream.clock;
    event.time = std::chrono::steady_clock::now();
  });
}

CUresult cuEventQuery(CUevent handle) {
  return call_returning(__func__, [&] { return query(work_of(handle)); });
}

CUresult cuEventSynchronize(CUevent handle) {
  return call(__func__, [&] { state().finished.join(work_of(handle)); });
}

// The time is what the simulation took, and says nothing about a GPU.
#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return call(__func__, [&] {
    const auto time_of = [](CUevent handle) {
      const Event& event = state().events[handle];
      if (!event.timed || !event.time)
        violate(CUDA_ERROR_INVALID_HANDLE, "the event is untimed, or was never recorded");
      if (query(work_of(handle)) != CUDA_SUCCESS) throw Refusal{CUDA_ERROR_NOT_READY};
      return *event.time;
    };
    *milliseconds = std::chrono::duration<float, std::milli>(time_of(end) - time_of(start)).count();
  });
}

CUresult cuEventElapsedTime_v2(float* milliseconds, CUevent start, CUevent end) {
  return cuEventElapsedTime(milliseconds, start, end);
}

}  // extern "C"
}  // namespace gpu_sim
