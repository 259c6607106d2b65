// Machines other than one H100: old GPUs, GPUs without memory pools, and several GPUs.
#include "tests/runtime/cuda_fixture.h"

namespace tvjit {
namespace {

constexpr size_t mb = size_t{1} << 20;

TEST(OldGpu, IsRefusedAndIsNotTheDefault) {
  expect_with_new_simulator([](gpu_sim::Control& sim) {
    sim.configure({.devices = 2, .architecture = 70});
    EXPECT_EQ(Device::best(), Device::cpu());
    EXPECT_THAT([] { backend_of(Device::cuda()); }, throws<DeviceError>("an sm_70, and tvjit needs sm_75"));
    sim.configure({.devices = 2, .architecture = 70, .other_architectures = {{1, 86}}});
    EXPECT_EQ(Device::best(), Device::cuda(1));
    EXPECT_EQ(Numbers(1, Device::best()).incremented().first(), 2);
  });
}

// CTest also runs all the tests of streams, graphs and failures on such a GPU.
TEST(GpuWithoutPools, ReusesBuffersAcrossStreamsWithoutWaiting) {
  expect_with_new_simulator([](gpu_sim::Control& sim) {
    sim.configure({.pools = false});
    Numbers numbers(0, Device::best());
    const std::array<UserStream, 2> streams;
    const std::array totals{Numbers(0), Numbers(0)};
    auto before = sim.calls();
    // The streams share nothing but the blocks of their temporaries.
    for (int i = 0; i < 100; ++i)
      streams[i % 2].run([&] { totals[i % 2].incremented().increment_into(totals[i % 2]); });
    auto after = sim.calls();
    EXPECT_EQ(after["cuMemAlloc"] - before["cuMemAlloc"], 1);
    for (const char* wait : {"cuMemFree", "cuEventSynchronize", "cuStreamSynchronize"})
      EXPECT_EQ(after[wait], before[wait]) << wait;
    for (const Numbers& total : totals) EXPECT_EQ(total.first(), 100);
    std::weak_ptr<void> owner;
    EXPECT_EQ(numbers.borrowed(owner).incremented().first(), 1);
  });
}

TEST(GpuWithoutPools, GivesUpIdleMemoryOverItsCapAndWhenShort) {
  expect_with_new_simulator([](gpu_sim::Control& sim) {
    sim.configure({.memory_bytes = 16 * mb, .pools = false});
    const auto held_after = [&](size_t bytes) {
      backend_of(Device::cuda()).allocate(bytes);
      synchronize(Device::cuda());
      return sim.live().device_bytes;
    };
    EXPECT_EQ(held_after(3 * mb), 3 * mb);
    EXPECT_EQ(held_after(3 * mb - 1000), 3 * mb);
    EXPECT_EQ(held_after(15 * mb), 0);
    const StoragePtr most = backend_of(Device::cuda()).allocate(15 * mb);
    EXPECT_THAT([&] { held_after(2 * mb); }, throws<MemoryError>("cannot allocate 2097152 bytes on cuda:0"));
  });
}

/// What a kernel on `device` makes of `numbers`, as a consumer of an export would run it.
int32_t incremented_on(Device device, const Numbers& numbers) {
  const StoragePtr& far = numbers.storage;
  return Numbers(backend_of(device).borrow(far->data, far->bytes, nullptr)).incremented().first();
}

TEST(SeveralGpus, ReadAnExportIfTheyArePeers) {
  for (const bool pools : {true, false})
    expect_with_new_simulator([&](gpu_sim::Control& sim) {
      sim.configure({.devices = 4, .pools = pools, .peer_group = 2});
      const Numbers numbers(1, Device::cuda(3));
      EXPECT_EQ(sim.calls()["cuMemPoolSetAccess"], 0);
      numbers.backend().share(numbers.storage, nullptr);
      const PrimaryContext producer(3), consumer(2);
      DRIVER(cuCtxEnablePeerAccess, producer.context, 0);
      EXPECT_EQ(incremented_on(Device::cuda(2), numbers), 2);
      EXPECT_THROW(incremented_on(Device::cuda(1), numbers), DeviceError);
      EXPECT_THAT(sim.take_violations(), testing::ElementsAre(testing::HasSubstr("device 1 has no access")));
    });
}

TEST(SeveralGpus, StillExportWhereOneHasTooManyPeers) {
  expect_with_new_simulator([](gpu_sim::Control& sim) {
    sim.configure({.devices = 3});
    const Numbers numbers(1);
    sim.fail_call("cuMemPoolSetAccess", 1, CUDA_ERROR_TOO_MANY_PEERS);
    numbers.backend().share(numbers.storage, nullptr);
    EXPECT_EQ(incremented_on(Device::cuda(2), numbers), 2);
  });
}

}  // namespace
}  // namespace tvjit
