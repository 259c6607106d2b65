// Stream capture, and the graphs that it makes. A graph runs its nodes in the order of their capture.
#include <algorithm>

#include "driver/state.h"

namespace gpu_sim {
namespace {

thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

CUstreamCaptureStatus status_of(const Stream& stream) {
  if (implicit_capture(stream)) throw Refusal{CUDA_ERROR_STREAM_CAPTURE_IMPLICIT};
  if (!stream.capture) return CU_STREAM_CAPTURE_STATUS_NONE;
  return stream.capture->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED : CU_STREAM_CAPTURE_STATUS_ACTIVE;
}

CUgraph end_capture(Stream& stream) {
  const std::shared_ptr<Capture> capture = stream.capture;
  if (!capture) violate(CUDA_ERROR_ILLEGAL_STATE, "the stream is not capturing");
  if (capture->origin != stream.id)
    spoil(*capture, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, "another stream began the capture");
  if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED && capture->thread != std::this_thread::get_id())
    spoil(*capture, CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "another thread began the capture");
  const bool joined = stream.captured.covers(capture->all);
  for (const auto& [handle, member] : state().streams.objects) {
    if (member->capture != capture) continue;
    member->capture.reset();
    member->captured = {};
  }
  capture->ended = true;
  std::erase(state().captures, capture);
  if (joined && !capture->invalidated) return capture->graph;
  state().graphs.remove(capture->graph);
  if (capture->invalidated) throw Refusal{CUDA_ERROR_STREAM_CAPTURE_INVALIDATED};
  violate(CUDA_ERROR_STREAM_CAPTURE_UNJOINED, "a stream that the capture forked has not joined it again");
}

/// Takes `count` of the caller's references to a user object.
void give_up(CUuserObject handle, unsigned count) {
  auto& references = state().user_objects[handle];
  if (count > references.size())
    violate(CUDA_ERROR_INVALID_VALUE, "releases {0} of {1} references", count, references.size());
  references.resize(references.size() - count);
  if (references.empty()) state().user_objects.remove(handle);
}

}  // namespace

void spoil(Capture& capture, CUresult code, const char* why) {
  capture.invalidated = true;
  violate(code, "illegal during capture: {0}", why);
}

void forbid_during_capture() {
  if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return;
  for (const auto& capture : state().captures) {
    const bool own = capture->thread == std::this_thread::get_id();
    if (own ? capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED
            : capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL && thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL)
      spoil(*capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
            "the call needs this thread's capture mode to be relaxed");
  }
}

Capture* implicit_capture(const Stream& stream) {
  if (!stream.legacy || state().captures.empty()) return nullptr;
  for (const auto& [handle, other] : state().streams.objects)
    if (other->context == stream.context && other->blocking && other->capture) return other->capture.get();
  return nullptr;
}

extern "C" {

CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode mode) {
  return call(__func__, [&] {
    Stream& stream = stream_of(handle);
    if (stream.legacy) violate(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the legacy stream cannot capture");
    if (stream.capture) violate(CUDA_ERROR_ILLEGAL_STATE, "the stream is capturing already");
    stream.capture = std::make_shared<Capture>(
        Capture{++state().last_id, stream.id, std::this_thread::get_id(), mode, state().graphs.add(Graph{})});
    state().captures.push_back(stream.capture);
  });
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph* graph) {
  return call(__func__, [&] {
    *graph = nullptr;
    *graph = end_capture(stream_of(handle));
  });
}

CUresult cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus* status) {
  return call(__func__, [&] { *status = status_of(stream_of(handle)); });
}

CUresult cuStreamGetCaptureInfo_v2(CUstream handle, CUstreamCaptureStatus* status, cuuint64_t* id,
                                   CUgraph* graph, const CUgraphNode** dependencies, size_t* count) {
  return call(__func__, [&] {
    if (dependencies || count) violate(CUDA_ERROR_NOT_SUPPORTED, "the nodes of a graph are not simulated");
    const Stream& stream = stream_of(handle);
    *status = status_of(stream);
    if (*status != CU_STREAM_CAPTURE_STATUS_ACTIVE) return;
    if (id) *id = stream.capture->id;
    if (graph) *graph = stream.capture->graph;
  });
}

#if CUDA_VERSION >= 13000
CUresult cuStreamGetCaptureInfo(CUstream handle, CUstreamCaptureStatus* status, cuuint64_t* id,
                                CUgraph* graph, const CUgraphNode** dependencies,
                                const CUgraphEdgeData** /*edges*/, size_t* count) {
  return cuStreamGetCaptureInfo_v2(handle, status, id, graph, dependencies, count);
}
#endif

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  return call(__func__, [&] { std::swap(*mode, thread_mode); });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph, unsigned long long flags) {
  return call(__func__, [&] {
    *executable = state().executables.add(state().graphs[graph]);
    state().executables[*executable].frees_on_launch =
        flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
  });
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream handle) {
  return call(__func__, [&] {
    Stream& stream = stream_of(handle);
    if (stream.capture) spoil(*stream.capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "launches a graph");
    const Graph& graph = state().executables[executable];
    enqueue(stream, [&](Stream&) {
      for (const uint64_t address : graph.allocations)
        if (Allocation* left = state().memory.find(address); left && graph.frees_on_launch)
          release(stream.clock, *left);
      for (const auto& node : graph.nodes) node(stream);
    });
  });
}

CUresult cuGraphDestroy(CUgraph graph) {
  return call(__func__, [&] { state().graphs.remove(graph); });
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  return call(__func__, [&] { state().executables.remove(executable); });
}

CUresult cuUserObjectCreate(CUuserObject* handle, void* data, CUhostFn destroy, unsigned references,
                            unsigned flags) {
  return call(__func__, [&] {
    if (!references || flags != CU_USER_OBJECT_NO_DESTRUCTOR_SYNC)
      violate(CUDA_ERROR_INVALID_VALUE,
              "a user object needs a reference, and CU_USER_OBJECT_NO_DESTRUCTOR_SYNC");
    const UserObject object(data,
                            [destroy](void* own) { state().callbacks.emplace_back([=] { destroy(own); }); });
    *handle = state().user_objects.add(std::vector(references, object));
  });
}

CUresult cuUserObjectRelease(CUuserObject handle, unsigned count) {
  return call(__func__, [&] { give_up(handle, count); });
}

CUresult cuGraphRetainUserObject(CUgraph graph, CUuserObject handle, unsigned count, unsigned flags) {
  return call(__func__, [&] {
    state().graphs[graph].user_objects.push_back(state().user_objects[handle].front());
    if (flags & CU_GRAPH_USER_OBJECT_MOVE) give_up(handle, count);
  });
}

}  // extern "C"
}  // namespace gpu_sim
