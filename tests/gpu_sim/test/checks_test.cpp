// Plants each fault beside its correct twin, and reads counts from kernels whose answers are known.
#include <unistd.h>

#include <cstdio>
#include <fstream>
#include <thread>

#include <llvm/Support/JSON.h>

#include "fixture.h"

namespace {

using testing::ElementsAre;
using testing::Pair;

TEST_F(Simulated, GlobalAccessesAreChecked) {
  CUfunction kernel = compile("int* to, const int* from", "to[i] = from[i];");
  const CUdeviceptr from = zeros(256);
  OK(launch(kernel, 1, 32, allocate(128), from));
  expect_violation(launch(kernel, 1, 32, allocate(127), from), "write of 4 bytes at offset 124 of the 127");
  expect_violation(launch(kernel, 1, 32, allocate(128), from - 4), "read of 4 bytes at offset -4");
  expect_violation(launch(kernel, 1, 32, allocate(128), from + 2), "misaligned read");
  const CUdeviceptr partly = allocate(128);
  OK(launch(kernel, 1, 31, partly, from));
  OK(launch(kernel, 1, 31, from, partly));
  expect_violation(launch(kernel, 1, 32, from, partly), "unwritten memory at offset 124");
  expect_violation(cuMemcpyDtoD(from, partly, 128), "unwritten memory at offset 124");
  OK(cuMemFree(partly));
  expect_violation(launch(kernel, 1, 1, from, partly), "released memory");
}

TEST_F(Simulated, AnAsynchronousCopyOfAPartNeedsAllItsSource) {
  CUfunction kernel = compile("const int* from", R"(
    __shared__ __align__(16) int staged[4];
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, 8; cp.async.wait_all;"
                 :: "r"(unsigned(__cvta_generic_to_shared(staged))), "l"(from) : "memory");)");
  OK(launch(kernel, 1, 1, zeros(16)));
  expect_violation(launch(kernel, 1, 1, zeros(8)), "read of 16 bytes");
}

TEST_F(Simulated, SharedAccessesAreChecked) {
  CUfunction kernel = compile("int* out, int flip, int before, int after", R"(
    extern __shared__ volatile int s[];
    int t = threadIdx.x;
    s[t] = i;
    if (before == 1) __syncwarp();
    if (before == 2) __syncthreads();
    out[i] = s[t ^ flip];
    if (after) __syncthreads();
    s[t] = 0;)");
  const CUdeviceptr out = allocate(256);
  shared_bytes = 512;
  OK(launch(kernel, 2, 32, allocate(256), 0, 0, 0));
  OK(launch(kernel, 1, 64, out, 32, 2, 1));
  OK(launch(kernel, 1, 64, out, 1, 1, 1));
  expect_violation(launch(kernel, 1, 64, out, 1, 0, 1), "read follows a write");
  expect_violation(launch(kernel, 1, 64, out, 1, 2, 0), "write follows a read");
  expect_violation(launch(kernel, 1, 64, out, 64, 2, 1), "unwritten shared memory");
  expect_violation(launch(kernel, 1, 64, out, 128, 2, 1), "of 512 bytes of shared memory");
}

TEST_F(Simulated, LaunchesAreChecked) {
  CUfunction kernel = compile("int n", "if (i < n) __syncwarp(); __syncthreads();");
  OK(launch(kernel, 1, 1024, 1024));
  expect_violation(launch(kernel, 1, 32, 5), "deadlock");
  expect_violation(launch(kernel, 1, 1025, 0), "launch limit");
  expect_violation(launch(kernel, 0, 1, 0), "launch limit");
  shared_bytes = 49153;
  expect_violation(launch(kernel, 1, 1, 0), "dynamic shared bytes");
  OK(cuFuncSetAttribute(kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 49153));
  OK(launch(kernel, 1, 1, 0));
  std::thread([&] { expect_violation(launch(kernel, 1, 1, 0), "no current context"); }).join();
  expect_violation(cuModuleLoadData(&module, ".version 8.0\n.entry k() { pmevent 1; }"),
                   "'pmevent 1' is not simulated");
}

TEST_F(Simulated, BlocksRunOutOfOrderAndHugeLaunchesAreSampled) {
  CUfunction kernel = compile("unsigned* next, unsigned* order", "order[atomicAdd(next, 1)] = blockIdx.x;");
  const CUdeviceptr order = allocate(64);
  OK(launch(kernel, 16, 1, zeros(4), order));
  EXPECT_FALSE(std::ranges::is_sorted(download<unsigned>(order, 16)));
  sim.configure({.sample_blocks = 3});
  const CUdeviceptr huge = allocate(1ULL << 36);
  OK(launch(kernel, 2000000001, 1, zeros(4), huge + (1ULL << 35)));
  EXPECT_THAT(download<unsigned>(huge + (1ULL << 35), 4),
              testing::UnorderedElementsAre(
                  0, 0, testing::AllOf(testing::Gt(1000000000), testing::Lt(2000000000)), 2000000000));
}

TEST_F(Simulated, StreamsMustBeOrdered) {
  CUstream first = new_stream();
  stream = new_stream();
  CUevent event = nullptr;
  OK(cuEventCreate(&event, 0));
  const auto order = [&](CUstream before, CUstream after) {
    OK(cuEventRecord(event, before));
    OK(cuStreamWaitEvent(after, event, 0));
  };
  CUfunction kernel = compile("char* out", "out[i] = 1;");
  CUdeviceptr data = 0;
  OK(cuMemAllocAsync(&data, 64, first));
  expect_violation(launch(kernel, 1, 32, data), "not ordered after their allocation");
  order(first, stream);
  OK(launch(kernel, 1, 32, data));
  OK(cuMemsetD8Async(data + 32, 0, 32, first));
  expect_violation(cuMemsetD8Async(data + 31, 0, 1, first), "race between streams at offset 31");
  expect_violation(cuMemFreeAsync(data, first), "the release of the 64 bytes");
  order(stream, first);
  OK(cuMemFreeAsync(data, first));
}

TEST_F(Simulated, CaptureIsCheckedAndReplayed) {
  CUfunction kernel = compile("int* count", "++*count;");
  const CUdeviceptr count = zeros(4);
  stream = new_stream(CU_STREAM_DEFAULT);
  CUgraph graph = nullptr;
  CUdeviceptr unused = 0;
  const auto expect_illegal = [&](auto call) {
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    expect_violation(call(), "illegal during capture");
    EXPECT_EQ(cuStreamEndCapture(stream, &graph), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  };
  expect_illegal([&] { return cuStreamSynchronize(stream); });
  expect_illegal([&] { return cuCtxSynchronize(); });
  expect_illegal([&] { return cuMemAlloc(&unused, 4); });
  expect_illegal([&] { return cuMemsetD8(count, 0, 4); });
  expect_illegal([&] { return cuMemFreeAsync(count, stream); });

  OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  OK(launch(kernel, 1, 1, count));
  OK(cuStreamEndCapture(stream, &graph));
  CUgraphExec executable = nullptr;
  OK(cuGraphInstantiate(&executable, graph, 0));
  OK(cuGraphDestroy(graph));
  for (int i = 0; i < 3; ++i) OK(cuGraphLaunch(executable, stream));
  EXPECT_THAT(download<int>(count, 1), ElementsAre(3));
  expect_violation(cuModuleUnload(module), "a graph holds");
  OK(cuGraphExecDestroy(executable));
  OK(cuModuleUnload(module));
}

TEST_F(Simulated, TestsCanHoldWorkAndMakeCallsFail) {
  sim.configure({.memory_bytes = 100});
  CUdeviceptr data = 0;
  sim.fail_call("cuMemAlloc", 2, CUDA_ERROR_UNKNOWN);
  const uint64_t before = sim.calls()["cuMemAlloc"];
  OK(cuMemAlloc(&data, 60));
  EXPECT_EQ(cuMemAlloc(&data, 1), CUDA_ERROR_UNKNOWN);
  EXPECT_EQ(cuMemAlloc(&data, 41), CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_EQ(sim.calls()["cuMemAlloc"], before + 3);
  stream = new_stream();
  EXPECT_EQ(sim.live(), (gpu_sim::Live{.device_bytes = 60, .device_allocations = 1, .streams = 1}));
  sim.hold(stream, true);
  OK(cuStreamQuery(stream));
  OK(cuMemsetD8Async(data, 0, 60, stream));
  EXPECT_EQ(cuStreamQuery(stream), CUDA_ERROR_NOT_READY);
  sim.hold(stream, false);
  OK(cuStreamQuery(stream));
}

TEST_F(Simulated, ThreadsShareTheDriverButDevicesDoNotShareMemory) {
  sim.configure({.devices = 2});
  CUfunction kernel = compile("int* count", "atomicAdd(count, 1);");
  const CUdeviceptr count = zeros(4);
  std::vector<std::jthread> threads;
  while (threads.size() < 8)
    threads.emplace_back([&] {
      OK(cuCtxSetCurrent(context));
      for (int i = 0; i < 10; ++i) OK(launch(kernel, 2, 50, count));
    });
  threads.clear();
  EXPECT_THAT(download<int>(count, 1), ElementsAre(8000));

  CUcontext other = nullptr;
  OK(cuDevicePrimaryCtxRetain(&other, 1));
  OK(cuCtxSetCurrent(other));
  const CUdeviceptr remote = zeros(4);
  expect_violation(launch(kernel, 1, 1, remote), "different contexts");
  OK(cuCtxSetCurrent(context));
  expect_violation(launch(kernel, 1, 1, remote), "belongs to device 1");
  OK(cuDevicePrimaryCtxRelease(1));
}

TEST_F(Simulated, APeerNeedsLeaveForAContextAndForEachPool) {
  sim.configure({.devices = 2});
  CUfunction kernel = compile("int* out", "*out = 1;");
  CUcontext other = nullptr;
  CUmemoryPool pool = nullptr;
  CUdeviceptr pooled = 0, managed = 0;
  OK(cuDevicePrimaryCtxRetain(&other, 1));
  OK(cuCtxSetCurrent(other));
  const CUdeviceptr plain = allocate(4);
  OK(cuMemAllocManaged(&managed, 4, CU_MEM_ATTACH_GLOBAL));
  OK(cuDeviceGetDefaultMemPool(&pool, 1));
  OK(cuMemAllocAsync(&pooled, 4, nullptr));
  OK(cuCtxSynchronize());
  OK(cuCtxSetCurrent(context));
  OK(launch(kernel, 1, 1, managed));
  OK(cuCtxEnablePeerAccess(other, 0));
  OK(launch(kernel, 1, 1, plain));
  expect_violation(launch(kernel, 1, 1, pooled), "device 0 has no access");
  const CUmemAccessDesc access{{CU_MEM_LOCATION_TYPE_DEVICE, 0}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  OK(cuMemPoolSetAccess(pool, &access, 1));
  OK(launch(kernel, 1, 1, pooled));
  OK(cuMemFreeAsync(pooled, nullptr));
  sim.configure({.devices = 2, .peer_group = 1});
  expect_violation(cuMemPoolSetAccess(pool, &access, 1), "no peer");
  sim.configure({.devices = 2, .pools = false});
  expect_violation(cuMemAllocAsync(&pooled, 4, nullptr), "no memory pools");
  OK(cuDevicePrimaryCtxRelease(1));
}

TEST_F(Simulated, AUserObjectLivesAsLongAsAnyCopyOfItsGraph) {
  static CUresult call_in_destructor = CUDA_SUCCESS;
  int destroyed = 0;
  const auto destroy = [](void* count) {
    ++*static_cast<int*>(count);
    call_in_destructor = cuCtxSynchronize();
  };
  CUuserObject object = nullptr;
  expect_violation(cuUserObjectCreate(&object, &destroyed, destroy, 1, 0), "NO_DESTRUCTOR_SYNC");
  OK(cuUserObjectCreate(&object, &destroyed, destroy, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
  expect_violation(cuUserObjectRelease(object, 2), "releases 2 of 1");

  CUgraph graph = nullptr;
  CUgraphExec executable = nullptr;
  stream = new_stream();
  OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  OK(cuStreamEndCapture(stream, &graph));
  OK(cuGraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE));
  OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
  OK(cuGraphDestroy(graph));
  EXPECT_EQ(destroyed, 0);
  OK(cuGraphExecDestroy(executable));
  EXPECT_EQ(destroyed, 1);
  expect_violation(call_in_destructor, "may not call the driver");
}

TEST_F(Simulated, KernelsReachPinnedMemoryAndNoOtherOfTheHosts) {
  CUfunction kernel = compile("int* to", "to[i] = i + 1;");
  void* pinned = nullptr;
  OK(cuMemHostAlloc(&pinned, 4 * sizeof(int), CU_MEMHOSTALLOC_DEVICEMAP));
  EXPECT_EQ(sim.live().host_allocations, 1);
  OK(launch(kernel, 1, 4, pinned));
  OK(cuCtxSynchronize());
  EXPECT_EQ(static_cast<int*>(pinned)[3], 4);
  expect_violation(launch(kernel, 1, 5, pinned), "in kernel k");
  int pageable = 0;
  expect_violation(launch(kernel, 1, 1, &pageable), "in kernel k");
  OK(cuMemFreeHost(pinned));
  EXPECT_EQ(sim.live().host_allocations, 0);
  expect_violation(launch(kernel, 1, 1, pinned), "in kernel k");
}

TEST_F(Simulated, TheReportHasALineOfJsonForEachLaunch) {
  CUfunction kernel = compile("int* to", "to[i] = i;");
  const std::string path = testing::TempDir() + "gpu-sim-report-" + std::to_string(getpid());
  sim.configure({.report = path});
  for (const int blocks : {2, 3}) OK(launch(kernel, blocks, 32, allocate(1024)));
  std::ifstream report(path);
  std::remove(path.c_str());
  std::vector<std::optional<int64_t>> blocks;
  for (std::string line; std::getline(report, line);) {
    const llvm::json::Value counts = llvm::cantFail(llvm::json::parse(line));
    EXPECT_EQ(counts.getAsObject()->getString("kernel").value_or("").str(), "k");
    blocks.push_back(counts.getAsObject()->getInteger("blocks"));
  }
  EXPECT_THAT(blocks, ElementsAre(2, 3));
  sim.configure({.report = path + "/absent"});
  expect_violation(launch(kernel, 1, 1, allocate(4)), "cannot append");
}

class Counted : public Simulated {
 protected:
  gpu_sim::Counts count(CUfunction kernel, int argument) {
    sim.configure({.count = true});
    OK(launch(kernel, 2, 64, zeros(1 << 16), zeros(1 << 16), argument));
    return sim.take_counts().at(0);
  }
};

TEST_F(Counted, SectorsAndLoadsInFlight) {
  CUfunction kernel = compile("float4* to, const float* from, int stride",
                              "float a = from[i * stride], b = from[i * stride + 1]; to[i] = {a, b, a, b};");
  const gpu_sim::Counts dense = count(kernel, 2);
  EXPECT_THAT(dense.loads.bytes_by_width, ElementsAre(Pair(4, 1024)));
  EXPECT_THAT(dense.stores.bytes_by_width, ElementsAre(Pair(16, 2048)));
  EXPECT_EQ(dense.loads.requested_sectors, 64);
  EXPECT_EQ(dense.loads.distinct_sectors, 32);
  EXPECT_EQ(dense.loads.used_fraction(), 1);
  EXPECT_EQ(dense.stores.request_ratio(), 1);
  EXPECT_EQ(dense.in_flight_per_thread, 8);
  EXPECT_EQ(dense.in_flight_per_block, 512);
  EXPECT_EQ(dense.local_bytes + dense.divisions + dense.shared_bytes, 0);
  EXPECT_GT(dense.registers, 0);
  EXPECT_EQ(dense.blocks_per_sm, 32);
  EXPECT_EQ(count(kernel, 8).loads.used_fraction(), 0.25);

  const gpu_sim::Counts chain =
      count(compile("int* to, int* from, int n",
                    "int a[64]; for (int j = 0; j < n; ++j) a[j] = j; to[i] = a[from[from[i]] / n];"),
            3);
  EXPECT_EQ(chain.in_flight_per_thread, 4);
  EXPECT_EQ(chain.divisions, 128);
  EXPECT_EQ(chain.local_bytes, 256);
}

// The loaded values are zeros, so the stride alone spreads the lanes.
TEST_F(Counted, WhatIndicesDecideIsKeptApart) {
  CUfunction gather = compile("int* to, int* from, int n", "to[i] = from[1024 + from[i] + i * n];");
  EXPECT_EQ(count(gather, 1).gathers.bytes(), 0);
  const gpu_sim::Counts scattered = count(gather, 8);
  EXPECT_EQ(scattered.gathers.distinct_sectors, 128);
  EXPECT_EQ(scattered.loads.used_fraction(), 1);

  const gpu_sim::Counts picked = count(
      compile("int* to, int* from, int n",
              "__shared__ int s[64]; s[threadIdx.x] = i; __syncthreads(); to[i] = s[from[i] + i * n % 64];"),
      32);
  EXPECT_EQ(picked.worst_bank_conflict, 1);
  EXPECT_EQ(picked.worst_indexed_conflict, 2);
}

TEST_F(Counted, BankConflicts) {
  const std::string body =
      " s[2048]; s[threadIdx.x * n] = from[i]; __syncthreads(); to[i] = s[(threadIdx.x ^ 1) * n];";
  CUfunction words = compile("int* to, int* from, int n", "__shared__ int" + body);
  EXPECT_EQ(count(words, 31).worst_bank_conflict, 1);
  EXPECT_EQ(count(words, 2).mean_bank_conflict, 2);
  EXPECT_EQ(count(words, 32).worst_bank_conflict, 32);
  CUfunction vectors = compile("int4* to, int4* from, int n", "__shared__ int4" + body);
  EXPECT_EQ(count(vectors, 1).shared_bytes, 32768);
  EXPECT_EQ(count(vectors, 1).worst_bank_conflict, 1);
  EXPECT_EQ(count(vectors, 32).worst_bank_conflict, 8);
}

TEST_F(Counted, LanesMeetAgainAfterAnArmThatIsPrintedLast) {
  const gpu_sim::Counts counts = count(load(R"(.version 8.0
    .entry k() { .reg .pred p; .reg .b32 r;
      mov.u32 r, %laneid; setp.lt.u32 p, r, 8; @p bra arm;
      join: add.u32 r, r, 1; ret;
      arm: add.u32 r, r, 2; bra join; })"),
                                       0);
  EXPECT_EQ(counts.warp_instructions, 4 * 7);
  EXPECT_EQ(counts.instructions, 4 * (5 * 32 + 2 * 8));
  EXPECT_EQ(counts.moves, 128);
}

}  // namespace
