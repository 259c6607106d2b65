// Contexts, and each thread's stack of them.
#include "driver/state.h"

namespace gpu_sim {
namespace {

/// Has no destructor, so that it still works while its thread exits.
struct ContextStack {
  std::array<CUcontext, 64> contexts;
  size_t depth;
};
thread_local ContextStack stack;

CUcontext top() { return stack.depth ? stack.contexts[stack.depth - 1] : nullptr; }

CUcontext checked(CUcontext handle) {
  if (!state().contexts.objects.contains(handle) || state().contexts[handle].retains == 0)
    violate(CUDA_ERROR_CONTEXT_IS_DESTROYED, "the context has been destroyed or released");
  return handle;
}

void push(CUcontext handle) {
  if (stack.depth == stack.contexts.size())
    violate(CUDA_ERROR_INVALID_VALUE, "contexts are pushed but never popped");
  stack.contexts[stack.depth++] = handle;
}

void retain(CUcontext handle) {
  Context& context = state().contexts[handle];
  if (context.retains++ > 0) return;
  context.id = ++state().last_id;
  context.legacy = state().streams.add(Stream{++state().last_id, handle, true, true});
}

/// The last release destroys all that the context owns.
void let_go(CUcontext handle) {
  State& all = state();
  Context& context = all.contexts[checked(handle)];
  if (--context.retains > 0) return;
  all.finished.join(context.all);
  const auto owned = [&](const auto& entry) { return entry.second->context == handle; };
  std::erase_if(all.streams.objects, owned);
  std::erase_if(all.events.objects, owned);
  std::erase_if(all.libraries.objects, owned);
  for (const auto& entry : all.memory.allocations)
    if (owned(entry) && entry.second->on_device()) all.bytes_in_use[context.device] -= entry.second->size;
  std::erase_if(all.memory.allocations, owned);
  context = {context.device};
}

CUresult create(CUcontext* handle, CUdevice device) {
  return call("cuCtxCreate", [&] {
    retain(*handle = state().contexts.add(Context{checked_device(device)}));
    push(*handle);
  });
}

}  // namespace

CUcontext current_context() {
  if (!top()) violate(CUDA_ERROR_INVALID_CONTEXT, "there is no current context");
  return checked(top());
}

int current_device() { return state().contexts[current_context()].device; }

void synchronize(CUcontext context) {
  for (const auto& [handle, stream] : state().streams.objects)
    if (stream->context == context && stream->capture)
      spoil(*stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
            "waits for a context in which a stream captures");
  state().finished.join(state().contexts[context].all);
}

extern "C" {

CUresult cuDevicePrimaryCtxRetain(CUcontext* handle, CUdevice device) {
  return call(__func__, [&] {
    CUcontext& primary = state().primary_contexts[checked_device(device)];
    if (!primary) primary = state().contexts.add(Context{device});
    retain(*handle = primary);
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  return call(__func__, [&] { let_go(state().primary_contexts[checked_device(device)]); });
}

CUresult cuCtxCreate_v2(CUcontext* handle, unsigned /*flags*/, CUdevice device) {
  return create(handle, device);
}

CUresult cuCtxCreate_v3(CUcontext* handle, CUexecAffinityParam* /*affinities*/, int /*count*/,
                        unsigned /*flags*/, CUdevice device) {
  return create(handle, device);
}

#if CUDA_VERSION >= 12050
CUresult cuCtxCreate_v4(CUcontext* handle, CUctxCreateParams* /*options*/, unsigned /*flags*/,
                        CUdevice device) {
  return create(handle, device);
}
#endif

CUresult cuCtxDestroy(CUcontext handle) {
  return call(__func__, [&] {
    let_go(handle);
    if (top() == handle) --stack.depth;
  });
}

CUresult cuCtxPushCurrent(CUcontext handle) {
  return call(__func__, [&] { push(checked(handle)); });
}

CUresult cuCtxPopCurrent(CUcontext* handle) {
  return call(__func__, [&] {
    if (!top()) violate(CUDA_ERROR_INVALID_CONTEXT, "there is no current context");
    if (handle) *handle = top();
    --stack.depth;
  });
}

CUresult cuCtxSetCurrent(CUcontext handle) {
  return call(__func__, [&] {
    if (handle) checked(handle);
    if (top()) --stack.depth;
    if (handle) push(handle);
  });
}

CUresult cuCtxGetCurrent(CUcontext* handle) {
  return call(__func__, [&] { *handle = top(); });
}

CUresult cuCtxGetDevice(CUdevice* device) {
  return call(__func__, [&] { *device = state().contexts[current_context()].device; });
}

CUresult cuCtxGetId(CUcontext handle, unsigned long long* id) {
  return call(__func__, [&] { *id = state().contexts[handle ? checked(handle) : current_context()].id; });
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned /*flags*/) {
  return call(__func__, [&] {
    if (!are_peers(current_device(), state().contexts[checked(peer)].device))
      throw Refusal{CUDA_ERROR_PEER_ACCESS_UNSUPPORTED};
    if (!state().contexts[current_context()].peers.insert(peer).second)
      throw Refusal{CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED};
  });
}

CUresult cuCtxSynchronize() {
  return call(__func__, [&] { synchronize(current_context()); });
}

}  // extern "C"
}  // namespace gpu_sim
