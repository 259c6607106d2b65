// What is dropped, evicted or borrowed while work still needs it.
#include "tests/faults/support.h"

namespace tvjit {
namespace {

using Lifetime = OnSimulator;

TEST_F(Lifetime, ATensorDroppedWhileItsKernelRunsKeepsItsMemory) {
  const UserStream stream;
  const Tensor lender = Tensor::from<int32_t>({1, 2}, gpu);
  Memory memory = lender.memory();
  const std::weak_ptr<void> owner = memory.owner = std::make_shared<int>();
  sim->hold(stream.handle, true);
  Tensor pooled = Tensor::from<int32_t>({10, 20}, gpu), borrowed = Tensor::borrow(std::move(memory));
  const Tensor sum = stream.run([&] { return (pooled + borrowed).eval(); });
  // The simulator objects if the pool's memory is released out of order.
  pooled = borrowed = {};
  poll_errors(gpu);
  EXPECT_FALSE(owner.expired());
  EXPECT_EQ(ints(sum), Ints({11, 22}));
  EXPECT_TRUE(owner.expired());
}

TEST_F(Lifetime, BorrowsOfOneBufferAreOrderedAcrossStreams) {
  const PrimaryContext context;
  const UserStream a, b;
  const Tensor lender = Tensor::from<int32_t>({0, 1, 2, 3}, gpu);
  const Tensor left = Tensor::borrow(lender.slice(0, {0, 2}).memory()),
               right = Tensor::borrow(lender.slice(0, {2, 4}).memory());
  a.run([&] { left += 10; });
  const Tensor whole = Tensor::borrow(lender.memory());
  const Tensor before = b.run([&] { return (whole + 0).eval(); });
  a.run([&] { right += 10; });
  b.run([&] { lender += 100; });
  EXPECT_EQ(ints(whole), Ints({110, 111, 112, 113}));
  EXPECT_EQ(ints(before), Ints({10, 11, 2, 3}));
}

TEST_F(Lifetime, ABorrowThatBridgesTwoOthersFollowsBoth) {
  const PrimaryContext context;
  const UserStream a, b, c;
  CUdeviceptr address = 0;
  DRIVER(cuMemAlloc, &address, 16);
  const auto borrow = [&](int64_t first, int64_t count) {
    return Tensor::borrow({as_pointer(address + 4 * first), DType::I32, Shape({count}), gpu});
  };
  const Tensor left = borrow(0, 2), right = borrow(2, 2);
  a.run([&] { left.assign(1); });
  // Buffers that do not meet do not wait for each other, and neither do readers of one buffer.
  b.run([&] { EXPECT_EQ(calls_of([&] { borrow(2, 2).assign(2); })["cuStreamWaitEvent"], 0); });
  c.run([&] { EXPECT_EQ(ints(borrow(0, 4)), Ints({1, 1, 2, 2})); });
  a.run([&] { (borrow(0, 4) + 1).eval(); });
  c.run([&] { EXPECT_EQ(calls_of([&] { (borrow(0, 4) + 1).eval(); })["cuStreamWaitEvent"], 0); });
  b.run([&] { left.assign(3); });
  EXPECT_EQ(ints(borrow(1, 2)), Ints({3, 2}));
  synchronize(gpu);
  DRIVER(cuMemFree, address);
}

TEST(Eviction, SparesAKernelThatAGraphHolds) {
  expect_with_cold_caches([](gpu_sim::Control& sim) {
    const Numbers total(0);
    const UserStream stream;
    const auto loaded = [&] { return synchronize(Device::cuda()), sim.live().libraries; };
    {
      const CapturedGraph replay(stream, [&] { total.increment_into(total); });
      // The last of these makes the cache drop its first 1024, the graph's among them.
      run_new_gpu_kernels(2048);
      EXPECT_EQ(loaded(), 1026);
      replay();
      EXPECT_EQ(total.first(), 1);
    }
    EXPECT_EQ(loaded(), 1025);
  });
}

TEST(Exit, LeavesTensorsFunctionsAndWorkInFlight) {
  expect_with_new_simulator([](gpu_sim::Control& sim) {
    static const Function add([](std::span<const Tensor> in) { return Tensors{in[0] + 1}; });
    static Tensors kept;
    DRIVER(cuInit, 0);
    static const UserStream& stream = *new UserStream;
    static const StreamScope scope(stream.device, stream.handle);
    sim.hold(stream.handle, true);
    for (const Device device : {Device::cpu(), Device::cuda()})
      kept.push_back(add({Tensor::from<int32_t>({1}, device)})[0].flip(0) * 2);
    // This is how a driver that has shut down answers.
    std::atexit([] { gpu_sim::control()->fail_call("", 1, CUDA_ERROR_DEINITIALIZED); });
  });
}

}  // namespace
}  // namespace tvjit
