#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

/// The part of the CUDA Driver API and of NVRTC that tvjit calls, declared here so that building the library
/// needs nothing of CUDA. A test holds all of it against NVIDIA's headers.
namespace tvjit::cu {

/// The version whose prototypes these are, and so the oldest driver that will do.
inline constexpr int api_version = 12000;

using Result = int;
using Address = unsigned long long;
using Id = unsigned long long;
using Stream = void*;
using Context = struct OpaqueContext*;
using Event = struct OpaqueEvent*;
using Function = struct OpaqueFunction*;  ///< Or a `CUkernel`, which belongs to no context.
using Graph = struct OpaqueGraph*;
using Library = struct OpaqueLibrary*;
using Pool = struct OpaquePool*;
using Program = struct OpaqueProgram*;
using UserObject = struct OpaqueUserObject*;

/// Each row gives the name here, the value, and NVIDIA's name.
#define TVJIT_CUDA_CONSTANTS(X)                                                              \
  X(success, 0, CUDA_SUCCESS)                                                                \
  X(out_of_memory, 2, CUDA_ERROR_OUT_OF_MEMORY)                                              \
  X(not_initialized, 3, CUDA_ERROR_NOT_INITIALIZED)                                          \
  X(stub_library, 34, CUDA_ERROR_STUB_LIBRARY)                                               \
  X(no_device, 100, CUDA_ERROR_NO_DEVICE)                                                    \
  X(not_ready, 600, CUDA_ERROR_NOT_READY)                                                    \
  X(capture_implicit, 906, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT)                               \
  X(lookup_legacy_stream, 1, CU_GET_PROC_ADDRESS_LEGACY_STREAM)                              \
  X(multiprocessors, 16, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)                           \
  X(threads_per_multiprocessor, 39, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)      \
  X(capability_major, 75, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)                      \
  X(capability_minor, 76, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)                      \
  X(shared_per_multiprocessor, 81, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR) \
  X(pools_supported, 115, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)                        \
  X(max_dynamic_shared, 8, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)                  \
  X(stream_non_blocking, 1, CU_STREAM_NON_BLOCKING)                                          \
  X(event_without_timing, 2, CU_EVENT_DISABLE_TIMING)                                        \
  X(host_portable, 1, CU_MEMHOSTALLOC_PORTABLE)                                              \
  X(host_mapped, 2, CU_MEMHOSTALLOC_DEVICEMAP)                                               \
  X(allocation_pinned, 1, CU_MEM_ALLOCATION_TYPE_PINNED)                                     \
  X(location_device, 1, CU_MEM_LOCATION_TYPE_DEVICE)                                         \
  X(release_threshold, 4, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)                                 \
  X(access_read_write, 3, CU_MEM_ACCESS_FLAGS_PROT_READWRITE)                                \
  X(pointer_context, 1, CU_POINTER_ATTRIBUTE_CONTEXT)                                        \
  X(pointer_device, 9, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)                                  \
  X(capture_none, 0, CU_STREAM_CAPTURE_STATUS_NONE)                                          \
  X(capture_active, 1, CU_STREAM_CAPTURE_STATUS_ACTIVE)                                      \
  X(capture_relaxed, 2, CU_STREAM_CAPTURE_MODE_RELAXED)                                      \
  X(no_destructor_sync, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC)                                \
  X(user_object_move, 1, CU_GRAPH_USER_OBJECT_MOVE)                                          \
  X(nvrtc_out_of_memory, 1, NVRTC_ERROR_OUT_OF_MEMORY)                                       \
  X(nvrtc_lacks_builtins, 7, NVRTC_ERROR_BUILTIN_OPERATION_FAILURE)

#define TVJIT_DEFINE_CONSTANT(name, value, original) inline constexpr int name = value;
TVJIT_CUDA_CONSTANTS(TVJIT_DEFINE_CONSTANT)
#undef TVJIT_DEFINE_CONSTANT

/// Handles that name a stream of the current context.
inline constexpr uintptr_t legacy_stream = 1;
inline constexpr uintptr_t per_thread_stream = 2;

struct PoolProperties {
  int allocation_type = allocation_pinned;
  int handle_types = 0;
  int location_type = location_device;
  int device = 0;
  std::array<uint64_t, 9> unused{};
};

struct PoolAccess {
  int location_type = location_device;
  int device = 0;
  int flags = access_read_write;
};

using GetProcAddress = Result (*)(const char* name, void** function, int version, uint64_t flags,
                                  int* status);

/// Each row gives a function's name after "cu", and its parameters.
#define TVJIT_DRIVER_FUNCTIONS(X)                                                                         \
  X(Init, unsigned)                                                                                       \
  X(GetErrorName, Result, const char**)                                                                   \
  X(GetErrorString, Result, const char**)                                                                 \
  X(DeviceGetCount, int*)                                                                                 \
  X(DeviceGet, int*, int)                                                                                 \
  X(DeviceGetName, char*, int, int)                                                                       \
  X(DeviceGetAttribute, int*, int, int)                                                                   \
  X(DeviceTotalMem, size_t*, int)                                                                         \
  X(DeviceCanAccessPeer, int*, int, int)                                                                  \
  X(DevicePrimaryCtxRetain, Context*, int)                                                                \
  X(CtxGetCurrent, Context*)                                                                              \
  X(CtxGetDevice, int*)                                                                                   \
  X(CtxPushCurrent, Context)                                                                              \
  X(CtxPopCurrent, Context*)                                                                              \
  X(StreamCreate, Stream*, unsigned)                                                                      \
  X(StreamGetId, Stream, Id*)                                                                             \
  X(StreamSynchronize, Stream)                                                                            \
  X(StreamWaitEvent, Stream, Event, unsigned)                                                             \
  X(StreamIsCapturing, Stream, int*)                                                                      \
  X(StreamGetCaptureInfo, Stream, int*, uint64_t*, Graph*, void* const**, size_t*)                        \
  X(ThreadExchangeStreamCaptureMode, int*)                                                                \
  X(UserObjectCreate, UserObject*, void*, void (*)(void*), unsigned, unsigned)                            \
  X(UserObjectRelease, UserObject, unsigned)                                                              \
  X(GraphRetainUserObject, Graph, UserObject, unsigned, unsigned)                                         \
  X(EventCreate, Event*, unsigned)                                                                        \
  X(EventRecord, Event, Stream)                                                                           \
  X(EventQuery, Event)                                                                                    \
  X(EventSynchronize, Event)                                                                              \
  X(EventDestroy, Event)                                                                                  \
  X(MemPoolCreate, Pool*, const PoolProperties*)                                                          \
  X(MemPoolSetAttribute, Pool, int, void*)                                                                \
  X(MemPoolSetAccess, Pool, const PoolAccess*, size_t)                                                    \
  X(MemAllocFromPoolAsync, Address*, size_t, Pool, Stream)                                                \
  X(MemFreeAsync, Address, Stream)                                                                        \
  X(MemAlloc, Address*, size_t)                                                                           \
  X(MemFree, Address)                                                                                     \
  X(MemHostAlloc, void**, size_t, unsigned)                                                               \
  X(MemFreeHost, void*)                                                                                   \
  X(PointerGetAttribute, void*, int, Address)                                                             \
  X(MemcpyHtoDAsync, Address, const void*, size_t, Stream)                                                \
  X(MemcpyDtoHAsync, void*, Address, size_t, Stream)                                                      \
  X(MemsetD8Async, Address, unsigned char, size_t, Stream)                                                \
  X(LibraryLoadData, Library*, const void*, int*, void**, unsigned, int*, void**, unsigned)               \
  X(LibraryGetKernel, Function*, Library, const char*)                                                    \
  X(LibraryUnload, Library)                                                                               \
  X(KernelGetFunction, Function*, Function)                                                               \
  X(KernelSetAttribute, int, int, Function, int)                                                          \
  X(LaunchKernel, Function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Stream, \
    void**, void**)

/// The same, after "nvrtc".
#define TVJIT_NVRTC_FUNCTIONS(X)                                                                    \
  X(Version, int*, int*)                                                                            \
  X(GetNumSupportedArchs, int*)                                                                     \
  X(GetSupportedArchs, int*)                                                                        \
  X(CreateProgram, Program*, const char*, const char*, int, const char* const*, const char* const*) \
  X(DestroyProgram, Program*)                                                                       \
  X(CompileProgram, Program, int, const char* const*)                                               \
  X(GetProgramLogSize, Program, size_t*)                                                            \
  X(GetProgramLog, Program, char*)                                                                  \
  X(GetPTXSize, Program, size_t*)                                                                   \
  X(GetPTX, Program, char*)                                                                         \
  X(GetCUBINSize, Program, size_t*)                                                                 \
  X(GetCUBIN, Program, char*)

/// A function of either library. Calling it throws where it fails; `unchecked` gives the result instead.
template <class Signature, void (*Throw)(const char* name, Result)>
struct Call {
  template <class... Arguments>
  void operator()(Arguments... arguments) const {
    if (const Result result = unchecked(arguments...); result != success) Throw(name, result);
  }

  const char* name;
  Signature* unchecked = nullptr;
};

}  // namespace tvjit::cu
