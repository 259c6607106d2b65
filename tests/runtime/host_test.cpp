#include <pthread.h>

#include <atomic>
#include <cmath>
#include <cstring>
#include <fstream>
#include <latch>
#include <numeric>

#include "runtime/device/host/page_pool.h"
#include "runtime/device/host/thread_pool.h"
#include "runtime/device/toolchain.h"
#include "tests/runtime/support.h"

namespace tvjit {
namespace {

using testing::HasSubstr;

/// A kernel that runs `body` for each work item `%i`, with its first argument as `%out`.
KernelSource loop(const std::string& body, const std::string& declarations = "") {
  return {"kernel", declarations + R"(
define void @kernel(ptr %arguments, i64 %first, i64 %last) {
entry:
  %out = load ptr, ptr %arguments
  br label %loop
loop:
  %i = phi i64 [%first, %entry], [%next, %loop]
  )" + body + R"(
  %next = add i64 %i, 1
  %more = icmp slt i64 %next, %last
  br i1 %more, label %loop, label %done
done:
  ret void
})"};
}

const KernelSource iota = loop("%at = getelementptr i64, ptr %out, i64 %i  store i64 %i, ptr %at");

Backend& host() { return backend_of(Device::cpu()); }

void run(const KernelSource& source, void* out, LaunchShape shape = {}) {
  uint64_t argument = reinterpret_cast<uintptr_t>(out);
  host().launch({host().load(source), shape, argument});
}

void expect_iota(int count, int threads) {
  std::vector<int64_t> actual(count, -1);
  std::vector<int64_t> expected(count);
  std::iota(expected.begin(), expected.end(), 0);
  run(iota, actual.data(), {count, threads});
  EXPECT_EQ(actual, expected);
}

void expect_each_item_once(int count, int threads) {
  std::vector<int> visits(count);
  run_in_parallel(count, threads, [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) ++visits[i];
  });
  EXPECT_EQ(std::ranges::count(visits, 1), count);
}

/// Ends only if `threads` threads run at the same time.
void meet(int threads) {
  std::latch all(threads);
  run_in_parallel(threads, threads, [&](int64_t, int64_t) { all.arrive_and_wait(); });
}

TEST(Device, ParsesWhatItPrints) {
  for (const Device device : {Device::cpu(), Device::cuda(), Device::cuda(3)})
    EXPECT_EQ(Device::parse(device.to_string()), device);
  EXPECT_EQ(Device::parse("cuda"), Device::cuda(0));
  for (const char* text : {"", "gpu", "cuda:", "cuda:-1", "cuda:1x", "cuda:99999999999"})
    EXPECT_THAT([&] { Device::parse(text); }, throws<ValueError>("use cpu, cuda or cuda:N"));
}

TEST(Host, RunsEveryWorkItem) {
  for (const int count : {0, 1, 2, 1001})
    for (const int threads : {1, 2, 64}) expect_iota(count, threads);
}

TEST(Host, ReportsAFaultForThatLaunchOnly) {
  const auto kernel =
      host().load(loop("store {i32, i32, i64, i64} {i32 2, i32 3, i64 -1, i64 10}, ptr %out"));
  uint64_t argument = 0;
  EXPECT_THAT(
      [&] { host().launch({kernel, {}, argument, 0}); },
      throws<IndexError>("write: index 18446744073709551615 is out of range for an axis of extent 10"));
  EXPECT_NO_THROW(host().launch({host().load(loop("")), {}, argument, 0}));
}

TEST(Host, SurvivesKernelsThatDoNotBuild) {
  const auto expect_refused = [](const KernelSource& source, const char* reason) {
    EXPECT_THAT([&] { host().load(source); }, throws<DeviceError>(reason));
    expect_iota(3, 1);
  };
  expect_refused(loop("nonsense"), "expected instruction opcode");
  expect_refused(loop("%a = add i64 %next, 1"), "does not dominate");
  expect_refused(loop("call void @absent()", "declare void @absent()"), "absent");
  expect_refused({"other", iota.text}, "other");
  // In a child, since LLVM's fatal errors leak by design.
  EXPECT_TRUE(passes_in_child([&] {
    expect_refused(loop("call void @llvm.nvvm.barrier0()", "declare void @llvm.nvvm.barrier0()"),
                   "Cannot select");
  }));
}

TEST(Host, CompilesFromASmallStack) {
  std::string chain = "%v0 = load i64, ptr %out\n";
  for (int i = 0; i < 1000; ++i)
    chain += "%v" + std::to_string(i + 1) + (i % 2 ? " = add" : " = xor") + " i64 %v" + std::to_string(i) +
             ", %i\n";
  KernelSource source = loop(chain + "store i64 %v1000, ptr %out");
  const auto compile = [](void* argument) -> void* {
    EXPECT_THAT(host_assembly(*static_cast<KernelSource*>(argument), host_target()), HasSubstr("kernel:"));
    return nullptr;
  };
  host_target();
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, size_t{128} << 10);
  pthread_t thread;
  ASSERT_EQ(pthread_create(&thread, &attributes, compile, &source), 0);
  pthread_join(thread, nullptr);
}

#ifdef __x86_64__
TEST(Host, CallsTheSystemLibrariesOnAPlainCpu) {
  expect_in_new_process([] {
    setenv("TVJIT_CPU", "x86-64", 1);
    EXPECT_EQ(host_target().vector_bytes, 16);
    EXPECT_THAT(host_target().features, HasSubstr("-f16c"));
    std::array<double, 2> values{1.0, 2.0};
    run(loop(R"(%x = load <2 x double>, ptr %out, align 8
                %e = call <2 x double> @llvm.fma.v2f64(<2 x double> %x, <2 x double> %x, <2 x double> %x)
                %l = call <2 x double> @llvm.sin.v2f64(<2 x double> %e)
                %h = fptrunc <2 x double> %l to <2 x half>
                %w = fpext <2 x half> %h to <2 x double>
                store <2 x double> %w, ptr %out, align 8)"),
        values.data());
    EXPECT_EQ(values[0], std::round(std::sin(2.0) * 2048) / 2048);
    EXPECT_EQ(values[1], std::round(std::sin(6.0) * 4096) / 4096);
  });
}
#endif

TEST(Host, NamesABadSetting) {
  expect_in_new_process([] {
    setenv("TVJIT_CPU", "abacus", 1);
    EXPECT_THAT(host_target, throws<ValueError>("TVJIT_CPU is 'abacus'"));
    unsetenv("TVJIT_CPU");
    setenv("TVJIT_NUM_THREADS", "0", 1);
    EXPECT_THAT(host_target, throws<ValueError>("TVJIT_NUM_THREADS is '0'"));
    setenv("TVJIT_NUM_THREADS", "3", 1);
    EXPECT_EQ(host_target().threads, 3);
  });
}

TEST(Host, AllocatingLoadsNoCompilerAndNoDriver) {
  expect_in_new_process([] {
    const StoragePtr storage = host().allocate(size_t{1} << 20);
    const StreamScope scope(Device::cuda(), nullptr);
    std::string maps;
    std::getline(std::ifstream("/proc/self/maps"), maps, '\0');
    EXPECT_THAT(maps, HasSubstr("libc.so"));
    EXPECT_THAT(maps, testing::Not(testing::AnyOf(HasSubstr("tvjit_host"), HasSubstr("nvrtc"))));
  });
}

TEST(HostMemory, IsAlignedAndCounted) {
  const int64_t before = stats().live_bytes;
  for (const size_t bytes : {0, 1, 100, 65535, 65536, 1 << 20, (5 << 20) + 1}) {
    const StoragePtr storage = host().allocate(bytes);
    EXPECT_EQ(address(storage) % 64, 0);
    EXPECT_EQ(stats().live_bytes, before + bytes);
    host().clear(storage, storage->data, bytes);
  }
  for (const size_t bytes : {size_t{1} << 50, SIZE_MAX})
    EXPECT_THAT([&] { host().allocate(bytes); }, throws<MemoryError>(std::to_string(bytes)));
  EXPECT_EQ(stats().live_bytes, before);
}

TEST(HostMemory, PoolKeepsPagesUpToItsCap) {
  constexpr size_t size = size_t{2} << 20;
  PagePool pool(2 * size);
  std::array<PagePool::Block, 3> blocks{};
  for (PagePool::Block& block : blocks) {
    block = pool.take(size);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(block.data) % size, 0);
    *block.data = std::byte{1};
  }
  for (const PagePool::Block block : blocks) pool.give_back(block);
  // A page that went back to the system comes again as zeros.
  for (PagePool::Block& block : blocks) block = pool.take(size - 100);
  EXPECT_EQ(std::ranges::count(blocks, std::byte{1}, [](PagePool::Block block) { return *block.data; }), 2);
  for (const PagePool::Block block : blocks) pool.give_back(block);
}

TEST(HostMemory, PoolCutsAnIdleBufferAndJoinsItAgain) {
  constexpr size_t page = size_t{2} << 20;
  PagePool pool(8 * page);
  const PagePool::Block whole = pool.take(5 * page);
  pool.give_back(whole);
  const std::array parts{pool.take(2 * page), pool.take(3 * page)};
  EXPECT_EQ(parts[0].data, whole.data);
  EXPECT_EQ(parts[1].data, whole.data + parts[0].bytes);
  EXPECT_EQ(parts[0].bytes + parts[1].bytes, whole.bytes);
  for (const PagePool::Block part : parts) pool.give_back(part);
  const PagePool::Block again = pool.take(5 * page);
  EXPECT_EQ(again.data, whole.data);
  pool.give_back(again);
}

TEST(HostMemory, GoesBackToTheAllocatorThatGaveIt) {
  struct Arena : Allocator {
    void* allocate(size_t bytes, Stream /*stream*/) override {
      return bytes <= memory.size() ? memory.data() + bytes % 2 : nullptr;
    }
    void release(void* /*data*/, size_t bytes, Stream /*stream*/) noexcept override { released += bytes; }
    alignas(64) std::array<std::byte, 64> memory{};
    size_t released = 0;
  };
  const auto arena = std::make_shared<Arena>();
  set_allocator(Device::cpu(), arena);
  StoragePtr storage = host().allocate(10);
  EXPECT_THROW(host().allocate(100), MemoryError);
  EXPECT_THAT([] { host().allocate(3); }, throws<MemoryError>("must align to 64 bytes"));
  EXPECT_EQ(std::exchange(arena->released, 0), 3);
  set_allocator(Device::cpu(), nullptr);
  EXPECT_EQ(storage->data, arena->memory.data());
  storage.reset();
  EXPECT_EQ(arena->released, 10);
}

TEST(ThreadPool, ServesManyCallersAtOnce) {
  on_threads(8, [](int caller) {
    for (int count = 1; count < 300; ++count) expect_each_item_once(count, 1 + (caller + count) % 5);
  });
}

TEST(ThreadPool, HasWorkersOnBothSidesOfAFork) {
  meet(4);
  std::jthread busy([](const std::stop_token& stop) {
    while (!stop.stop_requested()) expect_each_item_once(100, 3);
  });
  for (int i = 0; i < 5; ++i)
    EXPECT_TRUE(passes_in_child([] {
      meet(4);
      expect_iota(100, 2);
    }));
}

TEST(ThreadPool, GivesWayToASuppliedLoop) {
  int calls = 0;
  set_parallel_for([&](int64_t count, const std::function<void(int64_t)>& task) {
    ++calls;
    while (count-- > 0) task(count);
  });
  expect_each_item_once(1000, 4);
  set_parallel_for({});
  expect_each_item_once(1000, 4);
  EXPECT_EQ(calls, 1);
}

}  // namespace
}  // namespace tvjit
