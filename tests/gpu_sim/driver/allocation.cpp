// Device memory, pools and pinned host memory.
#include <span>

#include "driver/state.h"

namespace gpu_sim {
namespace {

using Kind = Allocation::Kind;

void need_pools() {
  if (!state().settings.pools) violate(CUDA_ERROR_NOT_SUPPORTED, "the device has no memory pools");
}

uint64_t free_bytes(int device) {
  return state().settings.memory_bytes -
         std::min(state().bytes_in_use[device], state().settings.memory_bytes);
}

uint64_t reserve(int device, uint64_t size) {
  if (size > free_bytes(device)) throw Refusal{CUDA_ERROR_OUT_OF_MEMORY};
  return state().memory.reserve(size);
}

Allocation& allocate(Kind kind, int device, uint64_t address, uint64_t size) {
  if (size == 0) violate(CUDA_ERROR_INVALID_VALUE, "allocates no bytes");
  if (state().memory.find(address))
    violate(CUDA_ERROR_INVALID_VALUE, "a graph's allocation at {0:x} is still live", address);
  Allocation& allocation = state().memory.add(kind, address, size);
  allocation.device = device;
  if (allocation.on_device()) state().bytes_in_use[device] += size;
  if (kind != Kind::Pool) allocation.context = current_context();
  return allocation;
}

Allocation& allocation_at(uint64_t address, bool on_device) {
  Allocation* allocation = state().memory.find(address);
  if (!allocation || allocation->address != address || allocation->on_device() != on_device)
    violate(CUDA_ERROR_INVALID_VALUE, "{0:x} is not the start of a live allocation of that kind", address);
  return *allocation;
}

/// Waits for the device, except for memory from a pool.
void free_now(Allocation& allocation) {
  forbid_during_capture();
  if (allocation.kind != Kind::Pool)
    state().finished.join(state().contexts[static_cast<CUcontext>(allocation.context)].all);
  release({}, allocation);
}

CUmemoryPool default_pool(int device) {
  need_pools();
  CUmemoryPool& pool = state().default_pools[checked_device(device)];
  if (!pool) pool = state().pools.add(Pool{device});
  return pool;
}

CUdeviceptr allocate_async(uint64_t size, CUmemoryPool pool, Stream& stream) {
  current_context();
  if (!stream.capture) forbid_during_capture();
  if (size == 0) return 0;
  const int device = state().pools[pool].device;
  const uint64_t address = reserve(device, size);
  enqueue(stream, [=](Stream& on) {
    Allocation& allocation = allocate(Kind::Pool, device, address, size);
    allocation.pool = pool;
    allocation.allocated = now(on);
  });
  if (stream.capture) {
    state().graphs[stream.capture->graph].allocations.push_back(address);
    state().graph_addresses.insert(address);
  }
  return address;
}

CUresult allocate_pinned(const char* name, void** data, size_t size) {
  return call(name, [&] {
    forbid_during_capture();
    *data = allocate(Kind::Pinned, current_device(), 0, size).data();
  });
}

void get_pointer_attribute(void* value, CUpointer_attribute which, uint64_t address,
                           const Allocation& allocation) {
  const auto give = [&]<class T>(T answer) { *static_cast<T*>(value) = answer; };
  switch (which) {
    case CU_POINTER_ATTRIBUTE_CONTEXT: return give(allocation.context);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      return give(allocation.kind == Kind::Pinned ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER: return give(address);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED: return give(unsigned{allocation.kind == Kind::Managed});
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: return give(allocation.device);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: return give(allocation.address);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE: return give(allocation.size);
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE: return give(allocation.pool);
    default: violate(CUDA_ERROR_NOT_SUPPORTED, "the pointer attribute {0} is not simulated", int{which});
  }
}

const Allocation& known_allocation(uint64_t address) {
  const Allocation* allocation = state().memory.find(address);
  if (!allocation) throw Refusal{CUDA_ERROR_INVALID_VALUE};
  return *allocation;
}

uint64_t& pool_attribute(CUmemoryPool pool, CUmemPool_attribute which) {
  forbid_during_capture();
  if (which != CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
    violate(CUDA_ERROR_NOT_SUPPORTED, "the pool attribute {0} is not simulated", int{which});
  return state().pools[pool].release_threshold;
}

}  // namespace

extern "C" {

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  return call(__func__, [&] {
    *free = free_bytes(current_device());
    *total = state().settings.memory_bytes;
  });
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t size) {
  return call(__func__, [&] {
    forbid_during_capture();
    *address = allocate(Kind::Device, current_device(), reserve(current_device(), size), size).address;
  });
}

// Unlike real managed memory, the host cannot dereference it.
CUresult cuMemAllocManaged(CUdeviceptr* address, size_t size, unsigned /*flags*/) {
  return call(__func__, [&] {
    forbid_during_capture();
    *address = allocate(Kind::Managed, current_device(), reserve(current_device(), size), size).address;
  });
}

CUresult cuMemFree(CUdeviceptr address) {
  return call(__func__, [&] {
    current_context();
    if (address) free_now(allocation_at(address, true));
  });
}

CUresult cuMemAllocAsync(CUdeviceptr* address, size_t size, CUstream handle) {
  return call(__func__, [&] {
    Stream& stream = stream_of(handle);
    *address = allocate_async(size, default_pool(state().contexts[stream.context].device), stream);
  });
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr* address, size_t size, CUmemoryPool pool, CUstream stream) {
  return call(__func__, [&] { *address = allocate_async(size, pool, stream_of(stream)); });
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream handle) {
  return call(__func__, [&] {
    need_pools();
    current_context();
    Stream& stream = stream_of(handle);
    if (!stream.capture) forbid_during_capture();
    if (!address) return;
    if (stream.capture && !state().graph_addresses.contains(address))
      spoil(*stream.capture, CUDA_ERROR_INVALID_VALUE, "frees memory that no graph allocated");
    enqueue(stream, [=](Stream& on) { release(on.clock, allocation_at(address, true)); });
  });
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool* pool, CUdevice device) {
  return call(__func__, [&] { *pool = default_pool(device); });
}

CUresult cuMemPoolCreate(CUmemoryPool* pool, const CUmemPoolProps* properties) {
  return call(__func__, [&] {
    forbid_during_capture();
    need_pools();
    if (properties->allocType != CU_MEM_ALLOCATION_TYPE_PINNED ||
        properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE)
      violate(CUDA_ERROR_INVALID_VALUE, "a pool must be of pinned memory on a device");
    *pool = state().pools.add(Pool{checked_device(properties->location.id)});
  });
}

CUresult cuMemPoolDestroy(CUmemoryPool pool) {
  return call(__func__, [&] {
    forbid_during_capture();
    if (pool == default_pool(state().pools[pool].device))
      violate(CUDA_ERROR_INVALID_VALUE, "destroys a default pool");
    state().pools.remove(pool);
  });
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute which, void* value) {
  return call(__func__, [&] { pool_attribute(pool, which) = *static_cast<uint64_t*>(value); });
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute which, void* value) {
  return call(__func__, [&] { *static_cast<uint64_t*>(value) = pool_attribute(pool, which); });
}

CUresult cuMemPoolSetAccess(CUmemoryPool handle, const CUmemAccessDesc* accesses, size_t count) {
  return call(__func__, [&] {
    forbid_during_capture();
    Pool& pool = state().pools[handle];
    for (const auto& [location, flags] : std::span(accesses, count)) {
      if (location.type != CU_MEM_LOCATION_TYPE_DEVICE || flags != CU_MEM_ACCESS_FLAGS_PROT_READWRITE)
        violate(CUDA_ERROR_NOT_SUPPORTED, "only granting a device full access is simulated");
      if (location.id != pool.device && !are_peers(checked_device(location.id), pool.device))
        violate(CUDA_ERROR_INVALID_DEVICE, "device {0} is no peer of device {1}", location.id, pool.device);
      pool.peers.insert(location.id);
    }
  });
}

// A simulated pool keeps no idle memory.
CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t /*kept*/) {
  return call(__func__, [&] {
    forbid_during_capture();
    state().pools.share(pool);
  });
}

CUresult cuMemHostAlloc(void** data, size_t size, unsigned /*flags*/) {
  return allocate_pinned(__func__, data, size);
}

CUresult cuMemAllocHost(void** data, size_t size) { return allocate_pinned(__func__, data, size); }

CUresult cuMemFreeHost(void* data) {
  return call(__func__, [&] { free_now(allocation_at(reinterpret_cast<uintptr_t>(data), false)); });
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr* address, void* data, unsigned /*flags*/) {
  return call(__func__, [&] { known_allocation(*address = reinterpret_cast<uintptr_t>(data)); });
}

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute which, CUdeviceptr address) {
  return call(__func__, [&] { get_pointer_attribute(value, which, address, known_allocation(address)); });
}

}  // extern "C"
}  // namespace gpu_sim
