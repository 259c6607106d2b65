#include "runtime/device/toolchain.h"
#include "tests/runtime/cuda_fixture.h"

namespace tvjit {
namespace {

using testing::AnyOf;
using testing::Each;
using testing::Key;

TEST_F(OnGpu, RunsAKernel) {
  const Numbers numbers = Numbers(41).incremented();
  EXPECT_EQ(numbers.first(), 42);
  numbers.backend().clear(numbers.storage, numbers.storage->data, 4);
  EXPECT_EQ(numbers.first(), 0);
}

TEST_F(OnGpu, RefusesWhatIsNotThere) {
  EXPECT_THAT([] { backend_of(Device::cuda(63)); }, throws<DeviceError>("there is no cuda:63"));
  EXPECT_THAT([] { backend_of(Device::cuda(-1)); }, throws<DeviceError>("there is no cuda:-1"));
  EXPECT_THAT([] { backend_of(gpu).allocate(SIZE_MAX); }, throws<MemoryError>("the GPU has"));
}

TEST_F(OnGpu, GrantsLargeSharedMemory) {
  const auto kernel = backend_of(gpu).load({"fill", R"(extern "C" __global__ void fill(int* out) {
    extern __shared__ int tile[];
    tile[15000 + threadIdx.x] = 7;
    __syncthreads();
    out[threadIdx.x] = tile[15003 - threadIdx.x];
  })"});
  const Numbers out(0);
  uint64_t argument = address(out.storage);
  backend_of(gpu).launch({kernel, {1, 4, 60 << 10}, argument, -1, {{&out.storage, true}}});
  EXPECT_EQ(out.first(), 7);
}

TEST_F(OnGpu, UsesTheCallersContextAndLeavesItCurrent) {
  const auto current = [] {
    CUcontext context = nullptr;
    DRIVER(cuCtxGetCurrent, &context);
    return context;
  };
  const Numbers one(1);
  EXPECT_EQ(current(), nullptr);
  CUcontext own = nullptr;
  EXPECT_EQ((driver_function<CUresult(CUcontext*, unsigned, CUdevice)>("cuCtxCreate_v2")(&own, 0, 0)),
            CUDA_SUCCESS);
  const Numbers two = one.incremented();
  EXPECT_EQ(current(), own);
  DRIVER(cuCtxPopCurrent, &own);
  EXPECT_EQ(two.first(), 2);
}

TEST_F(OnGpu, OrdersReadsWritesAndReleasesAcrossStreams) {
  const UserStream a;
  const UserStream b;
  std::optional<Numbers> x = a.run([] { return Numbers(0).incremented(); });
  const Numbers y = b.run([&] { return x->incremented(); });
  a.run([&] { x->increment_into(*x); });
  const Numbers z = x->incremented();
  x.reset();
  EXPECT_EQ(y.first(), 2);
  EXPECT_EQ(z.first(), 3);
}

TEST_F(OnGpu, OutlivesTheStreamsThatItUsed) {
  Numbers numbers(0);
  for (int i = 0; i < 100; ++i) numbers = UserStream().run([&] { return numbers.incremented(); });
  EXPECT_EQ(numbers.first(), 100);
  if (!sim) return;
  EXPECT_LT(sim->live().events, 64);
}

TEST_F(OnGpu, TellsPerThreadStreamsApart) {
  Numbers numbers(0);
  for (int i = 0; i < 3; ++i)
    on_threads(1, [&](int) {
      const StreamScope scope(gpu, CU_STREAM_PER_THREAD);
      numbers = numbers.incremented();
    });
  EXPECT_EQ(numbers.first(), 3);
}

/// Shared memory that its consumer copies, on a stream that is gone by now.
struct ExportBeingCopied {
  ExportBeingCopied() {
    const UserStream consumer;
    backend_of(gpu).share(exported->storage, consumer.handle);
    DRIVER(cuMemcpyDtoDAsync, address(copy.storage), address(exported->storage), 16, consumer.handle);
  }

  void expect_release_to_wait() {
    exported.reset();
    synchronize(gpu);
    EXPECT_EQ(copy.first(), 5);
  }

  static constexpr Device gpu = Device::cuda();
  const Numbers copy{0};
  const PrimaryContext context;
  std::optional<Numbers> exported = Numbers(4).incremented();
};

TEST_F(OnGpu, ReleasesSharedMemoryAfterItsConsumer) {
  ExportBeingCopied exported;
  exported.expect_release_to_wait();
}

TEST_F(OnGpu, RaisesAnIndexErrorOnceOnTheStreamThatDependsOnIt) {
  const UserStream stream;
  const Numbers good(1);
  const Numbers bad = stream.run([&] { return good.incremented(1); });
  EXPECT_EQ(good.first(), 1);
  EXPECT_THAT([&] { return bad.first(); },
              throws<IndexError>("gather: index 4 is out of range for an axis of extent 4"));
  EXPECT_EQ(good.incremented().first(), 2);
}

TEST_F(OnGpu, KeepsTheIndexErrorOfEveryStream) {
  const Numbers numbers(1);
  for (int i = 0; i < 40; ++i) UserStream().run([&] { return numbers.incremented(1); });
  const PrimaryContext context;
  DRIVER(cuCtxSynchronize);
  for (int i = 0; i < 39; ++i) EXPECT_THROW(poll_errors(gpu), IndexError);
  EXPECT_THROW(synchronize(gpu), IndexError);
}

TEST_F(OnGpu, ReplaysWhatItCaptured) {
  const UserStream stream;
  const Numbers total(0);
  std::optional<Numbers> earlier = stream.run([&] { return total.incremented(); });
  synchronize(gpu);
  const CapturedGraph replay(stream, [&] {
    earlier.reset();
    total.incremented().increment_into(total);
    EXPECT_THAT([&] { return total.first(); }, throws<DeviceError>("captures"));
    EXPECT_THAT([] { synchronize(gpu); }, throws<DeviceError>("captures"));
    on_threads(1, [](int) { EXPECT_EQ(Numbers(1).incremented().first(), 2); });
  });
  synchronize(gpu);
  replay();
  replay();
  EXPECT_EQ(total.first(), 4);
}

/// Runs `work` on another thread, while this one captures on a stream that tvjit knows nothing of.
void beside_a_capture(const std::function<void()>& work) {
  const UserStream stream;
  const CapturedGraph replay(stream, [&] { on_threads(1, [&](int) { EXPECT_NO_THROW(work()); }); });
}

TEST_F(OnGpu, ReleasesAnExportBesideACapture) {
  ExportBeingCopied exported;
  beside_a_capture([&] { exported.expect_release_to_wait(); });
}

TEST_F(OnGpu, AllocatesBesideACaptureOnceDroppedExportsHaveGathered) {
  const UserStream consumer;
  std::vector<StoragePtr> exports(600);
  for (StoragePtr& storage : exports)
    backend_of(gpu).share(storage = backend_of(gpu).allocate(1), consumer.handle);
  beside_a_capture([&] {
    exports.clear();
    EXPECT_EQ(Numbers(1).first(), 1);
    if (!sim) return;
    EXPECT_LT(sim->live().device_allocations, 100);
  });
}

TEST_F(OnGpu, SynchronizesWhileTheStreamOfADroppedExportCaptures) {
  static const UserStream& stream = *new UserStream;
  std::optional<Numbers> exported;
  {
    const StreamScope scope(gpu, stream.handle, StreamLifetime::Process);
    backend_of(gpu).share(exported.emplace(1).storage, stream.handle);
  }
  const CapturedGraph replay(stream, [&] {
    exported.reset();
    on_threads(1, [](int) { EXPECT_NO_THROW(synchronize(gpu)); });
  });
}

// The scope ends too late to leave an event.
TEST_F(OnGpu, FollowsWorkThatACaptureHasHidden) {
  const PrimaryContext context;
  const UserStream stream;
  const Numbers one(1);
  const Numbers two = stream.run([&] {
    const Numbers result = one.incremented();
    DRIVER(cuStreamBeginCapture, stream.handle, CU_STREAM_CAPTURE_MODE_GLOBAL);
    return result;
  });
  on_threads(1, [&](int) { EXPECT_NO_THROW(EXPECT_EQ(two.first(), 2)); });
  CUgraph graph = nullptr;
  DRIVER(cuStreamEndCapture, stream.handle, &graph);
  DRIVER(cuGraphDestroy, graph);
}

TEST_F(OnGpu, CapturesConstantsAndIndexErrors) {
  const UserStream stream;
  const Numbers out(0);
  const CapturedGraph replay(stream, [&] { Numbers(8).increment_into(out, 1); });
  poll_errors(gpu);
  replay();
  EXPECT_THROW(poll_errors(gpu), IndexError);
  EXPECT_EQ(out.first(), 9);
}

TEST_F(OnGpu, AForkedChildLeavesCudaAlone) {
  std::optional<Numbers> numbers(1);
  EXPECT_TRUE(passes_in_child([&] {
    EXPECT_THAT([&] { return numbers->first(); }, throws<DeviceError>("forked"));
    EXPECT_EQ(Device::best(), Device::cpu());
    numbers.reset();
    if (!sim) return;
    EXPECT_THAT(sim->take_violations(), testing::IsEmpty());
  }));
  EXPECT_EQ(numbers->first(), 1);
}

TEST_F(OnGpu, ExitsWithWorkInFlight) {
  expect_in_new_process([] { static const Numbers pending = Numbers(1).incremented(); });
}

TEST_F(OnSimulator, AGraphHoldsItsResourcesUntilItIsDestroyed) {
  const UserStream stream;
  const std::weak_ptr<LoadedKernel> kernel = backend_of(gpu).load(increment_source);
  std::weak_ptr<void> owner;
  const Numbers numbers(0);
  {
    const CapturedGraph replay(stream, [&] { numbers.borrowed(owner).increment_into(numbers); });
    synchronize(gpu);
    EXPECT_FALSE(owner.expired());
    EXPECT_EQ(kernel.use_count(), 2);
  }
  synchronize(gpu);
  EXPECT_TRUE(owner.expired());
  EXPECT_EQ(kernel.use_count(), 1);  // The cache's.
}

TEST_F(OnSimulator, AWarmLaunchOnlyLaunches) {
  static const UserStream& stream = *new UserStream;
  const Numbers numbers(0);
  const auto launch = [&] {
    const StreamScope scope(gpu, stream.handle, StreamLifetime::Process);
    numbers.increment_into(numbers);
  };
  launch();
  const PrimaryContext context;
  EXPECT_THAT(calls_of(launch), Each(Key(AnyOf("cuLaunchKernel", "cuCtxGetCurrent", "cuStreamGetId",
                                               "cuStreamIsCapturing", "cuThreadExchangeStreamCaptureMode"))));
}

TEST_F(OnSimulator, HoldsOwnersUntilTheirWorkEndsWithFewEvents) {
  const UserStream stream;
  const StreamScope scope(gpu, stream.handle);
  const Numbers numbers(0);
  std::vector<std::weak_ptr<void>> owners(320);
  const auto alive = [&] { return std::ranges::count(owners, false, &std::weak_ptr<void>::expired); };
  const auto use_all = [&] {
    for (std::weak_ptr<void>& owner : owners) numbers.borrowed(owner).increment_into(numbers);
  };
  sim->hold(stream.handle, true);
  auto calls = calls_of(use_all);
  EXPECT_EQ(alive(), 320);
  EXPECT_LE(calls["cuEventRecord"], 11);
  EXPECT_EQ(calls["cuEventSynchronize"] + calls["cuStreamSynchronize"] + calls["cuCtxSynchronize"], 0);
  sim->hold(stream.handle, false);
  use_all();
  EXPECT_LE(alive(), 32);
}

TEST_F(OnSimulator, TellsAnAllocatorOnlyOnceOtherStreamsAreDone) {
  struct Lender : Allocator {
    void* allocate(size_t /*bytes*/, Stream /*stream*/) override { return memory.storage->data; }
    void release(void* /*data*/, size_t /*bytes*/, Stream /*stream*/) noexcept override { ++releases; }
    Numbers memory{0};
    int releases = 0;
  };
  const auto lender = std::make_shared<Lender>();
  const UserStream other;
  const Numbers out(0);
  set_allocator(gpu, lender);
  EXPECT_EQ(Numbers(3).first(), 3);
  EXPECT_EQ(lender->releases, 1);
  sim->hold(other.handle, true);
  {
    const Numbers lent(5);
    other.run([&] { lent.increment_into(out); });
  }
  set_allocator(gpu, nullptr);
  poll_errors(gpu);
  EXPECT_EQ(lender->releases, 1);
  synchronize(gpu);
  EXPECT_EQ(lender->releases, 2);
}

TEST_F(OnSimulator, ReclaimsMemoryBeforeGivingUp) {
  gpu_sim::Settings settings = sim->settings();
  const gpu_sim::Settings usual = settings;
  settings.memory_bytes = sim->live().device_bytes + (2 << 20);  // Not a byte is left over.
  sim->configure(settings);
  StoragePtr storage = backend_of(gpu).allocate(2 << 20);
  EXPECT_THAT([] { backend_of(gpu).allocate(2 << 20); },
              throws<MemoryError>("cannot allocate 2097152 bytes on cuda:0"));
  backend_of(gpu).share(storage, UserStream().handle);
  storage.reset();
  EXPECT_NO_THROW(backend_of(gpu).allocate(2 << 20));
  sim->configure(usual);
}

TEST(CudaStart, SaysWhatIsMissing) {
  expect_with_new_simulator([](gpu_sim::Control& sim) {
    sim.configure({.driver_version = 11080});
    EXPECT_THAT([] { backend_of(Device::cuda()); },
                throws<DeviceError>("CUDA 11.8, and tvjit needs 12.0; install"));
    sim.configure({});
    sim.fail_call("cuInit", 1, CUDA_ERROR_NOT_INITIALIZED);
    EXPECT_THAT([] { backend_of(Device::cuda()); }, throws<DeviceError>("start workers with spawn"));
    sim.configure({.devices = 0});
    EXPECT_THAT([] { backend_of(Device::cuda()); }, throws<DeviceError>("finds no GPU"));
    EXPECT_EQ(Device::best(), Device::cpu());
  });
}

TEST(CudaStart, GivesPtxToAGpuThatIsNewerThanNvrtc) {
  expect_with_new_simulator([](gpu_sim::Control& sim) {
    sim.configure({.architecture = 190});
    EXPECT_EQ(Numbers(1).incremented().first(), 2);
  });
}

TEST(CudaStart, ServesManyThreadsOnTwoGpus) {
  expect_with_new_simulator([](gpu_sim::Control& sim) {
    sim.configure({.devices = 2});
    const std::array<Numbers, 2> shared{Numbers(0, Device::cuda(0)), Numbers(100, Device::cuda(1))};
    on_threads(16, [&](int thread) {
      const UserStream stream(thread % 2);
      const PrimaryContext current(thread / 8);
      Numbers numbers = shared[thread % 2];
      for (int i = 0; i < 20; ++i)
        numbers = i % 5 ? stream.run([&] { return numbers.incremented(); }) : numbers.incremented();
      EXPECT_EQ(numbers.first(), thread % 2 * 100 + 20);
    });
    EXPECT_EQ(stats().compiles + stats().disk_hits, 2);
  });
}

/// Touches every part of the back end but graphs.
void do_a_bit_of_everything(const UserStream& stream) {
  std::weak_ptr<void> owner;
  const Numbers one(1);
  const Numbers two = stream.run([&] { return one.borrowed(owner).incremented(); });
  two.backend().share(two.storage, stream.handle);
  const Numbers three = two.incremented();
  two.backend().clear(two.storage, two.storage->data, 16);
  EXPECT_EQ(three.first() + two.first(), 3);
  synchronize(Device::cuda());
}

TEST(CudaStart, RecoversFromEachDriverCallFailing) {
  expect_with_new_simulator([](gpu_sim::Control& sim) {
    // Each failure gets a process in which CUDA has not begun. Compiling here fills the disk cache for them
    // all.
    EXPECT_TRUE(passes_in_child([] { backend_of(Device::cuda()).load(increment_source); }));
    cuda_architectures();
    const TemporaryFolder folder;
    const auto fail_in_turn = [&](uint64_t nth) {
      DRIVER(cuInit, 0);
      const UserStream stream;
      sim.fail_call("", nth, nth % 2 ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_UNKNOWN);
      try {
        do_a_bit_of_everything(stream);
      } catch (const DeviceError& error) {
        EXPECT_THAT(error.what(), testing::ContainsRegex("cu[A-Z]|CUDA|out of memory"));
      }
      if (sim.failure_pending()) std::filesystem::create_directory(folder.path / "done");
      sim.fail_call("", 0, 0);
      do_a_bit_of_everything(stream);
      synchronize(Device::cuda());
      EXPECT_EQ(sim.live().device_bytes, 0);
      EXPECT_EQ(sim.live().libraries, 1);
      EXPECT_EQ(sim.live().pools, sim.settings().pools);
      EXPECT_THAT(sim.take_violations(), testing::IsEmpty());
    };
    uint64_t nth = 1;
    for (; folder.files().empty(); ++nth)
      ASSERT_TRUE(passes_in_child([&] { fail_in_turn(nth); })) << "call " << nth;
    EXPECT_GT(nth, 100);
  });
}

}  // namespace
}  // namespace tvjit
