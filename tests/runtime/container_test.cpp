// The host device under the limits of a container or a service.
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>

#include <cstring>
#include <fstream>

#include "runtime/device/host/cgroup.h"
#include "runtime/device/host/page_pool.h"
#include "runtime/device/toolchain.h"
#include "tests/runtime/support.h"
#include "tvjit/elementwise.h"

namespace tvjit {
namespace {

using testing::FieldsAre;

constexpr size_t mb = size_t{1} << 20;
constexpr uint64_t none = CgroupLimits::none;

/// Made-up files of /proc/self and of the groups, which limit nothing.
class Cgroups : public testing::Test {
 protected:
  void write(const std::string& name, const std::string& text) const {
    std::filesystem::create_directories((folder.path / name).parent_path());
    std::ofstream(folder.path / name, std::ios::app) << text << "\n";
  }

  void add_mount(const std::string& root, const std::string& name, const std::string& kind) const {
    write("mountinfo", "36 27 0:32 " + root + " " + (folder.path / name).string() + " rw shared:9 - " + kind);
  }

  /// Runs `check` in a new process, which alone sees these files as its own.
  void expect_inside(const std::function<void()>& check) const {
    const auto enter = [&] {
      if (unshare(CLONE_NEWNS) != 0 && unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0) return false;
      const auto cover = [&](const std::string& name) {
        return mount((folder.path / name).c_str(), ("/proc/self/" + name).c_str(), "", MS_BIND, "") == 0;
      };
      return mount("", "/", "", MS_REC | MS_PRIVATE, "") == 0 && cover("cgroup") && cover("mountinfo");
    };
    if (!passes_in_child([&] { _exit(enter() ? 0 : 1); })) GTEST_SKIP() << "needs a mount namespace";
    expect_in_new_process([&] {
      ASSERT_TRUE(enter());
      check();
      std::filesystem::remove_all(folder.path);
    });
  }

  TemporaryFolder folder;
};

TEST_F(Cgroups, GiveTheTightestLimitOnTheWayToTheRoot) {
  EXPECT_THAT(cgroup_limits(folder.path), FieldsAre(none, none, none, none));
  write("cgroup", "1:name=systemd:/other\n0::/pod/app");
  add_mount("/", "disk", "ext4 /dev/vda rw");
  add_mount("/", "groups", "cgroup2 cgroup2 rw,nsdelegate");
  write("disk/memory.max", "1");
  write("groups/other/memory.max", "1");
  write("groups/pod/memory.max", "5000");
  write("groups/pod/cpu.max", "max 100000");
  write("groups/pod/app/memory.max", "max");
  write("groups/pod/app/memory.swap.max", "0");
  write("groups/pod/app/cpu.max", "125000 50000");
  EXPECT_THAT(cgroup_limits(folder.path), FieldsAre(5000, 0, none, 3));
}

TEST_F(Cgroups, AreReadInVersionOneFromAContainersMounts) {
  write("cgroup", "5:cpuset:/\n4:memory:/box\\x2d1/job\n2:cpu,cpuacct:/box\\x2d1\n0::/");
  add_mount("/box\\134x2d1", "the\\040memory", "cgroup cgroup rw,memory");
  add_mount("/box\\134x2d1", "cpu", "cgroup cgroup rw,cpu,cpuacct");
  add_mount("/elsewhere", "foreign", "cgroup cgroup rw,memory");
  write("foreign/memory.limit_in_bytes", "1");
  write("the memory/memory.limit_in_bytes", "9223372036854771712");
  write("the memory/job/memory.limit_in_bytes", "7000");
  write("the memory/job/memory.memsw.limit_in_bytes", "9000");
  write("cpu/cpu.cfs_quota_us", "20000");
  write("cpu/cpu.cfs_period_us", "100000");
  EXPECT_THAT(cgroup_limits(folder.path), FieldsAre(7000, none, 9000, 1));
}

/// A field of /proc/self/smaps_rollup, in bytes.
int64_t bytes_of(const std::string& field) {
  std::ifstream file("/proc/self/smaps_rollup");
  for (std::string word; file >> word && word != field + ":";) continue;
  int64_t kilobytes = 0;
  EXPECT_TRUE(file >> kilobytes) << field;
  return kilobytes << 10;
}

class SmallPod : public Cgroups {
  void SetUp() override {
    write("cgroup", "0::/");
    add_mount("/", "groups", "cgroup2 cgroup2 rw");
    write("groups/memory.max", std::to_string(128 * mb));
    write("groups/memory.swap.max", "0");
    write("groups/cpu.max", "50000 100000");
  }
};

TEST_F(SmallPod, GetsThreadsForItsQuota) {
  expect_inside([] { EXPECT_EQ(host_target().threads, 1); });
}

TEST_F(SmallPod, KeepsAQuarterOfItsMemoryIdle) {
  expect_inside([] {
    Backend& host = backend_of(Device::cpu());
    std::vector<StoragePtr> buffers(12);
    for (StoragePtr& buffer : buffers) std::memset((buffer = host.allocate(8 * mb))->data, 1, 8 * mb);
    const int64_t full = bytes_of("Rss");
    buffers.clear();
    EXPECT_GT(full - bytes_of("Rss"), 60 * mb);
  });
}

TEST_F(SmallPod, RefusesABufferThatWouldKillItUntilItGrows) {
  expect_inside([&] {
    const auto allocate = [] { backend_of(Device::cpu()).allocate(129 * mb); };
    EXPECT_THAT(allocate, throws<MemoryError>("cgroup, has 134217728"));
    std::ofstream(folder.path / "groups/memory.max") << 256 * mb;
    EXPECT_NO_THROW(allocate());
  });
}

TEST(HostMemory, PoolLetsTheKernelTakeAllButItsNewestPages) {
  PagePool pool(64 * mb);
  const int64_t before = bytes_of("LazyFree");
  const auto offered_mb = [&] { return static_cast<double>(bytes_of("LazyFree") - before) / mb; };
  const auto fill = [&](size_t bytes) {
    const PagePool::Block block = pool.take(bytes);
    std::memset(block.data, 1, block.bytes);
    return block;
  };
  pool.give_back(fill(8 * mb));
  EXPECT_EQ(offered_mb(), 0);
  pool.give_back(fill(32 * mb));
  EXPECT_NEAR(offered_mb(), 32, 1);
  // What is written again is the buffer's own.
  const std::array blocks{fill(32 * mb), fill(8 * mb)};
  EXPECT_NEAR(offered_mb(), 0, 1);
  for (const PagePool::Block block : blocks) pool.give_back(block);
}

TEST(Host, SaysWhatAServiceThatMayMakeNoCodeNeeds) {
  const auto deny_write_execute = [] { return prctl(/*PR_SET_MDWE=*/65, 1UL, 0UL, 0UL, 0UL); };
  if (!passes_in_child([&] { _exit(deny_write_execute()); })) GTEST_SKIP() << "needs Linux 6.3";
  expect_in_new_process([&] {
    ASSERT_EQ(deny_write_execute(), 0);
    const Tensor x = Tensor::from<int>({1, 2, 3});
    EXPECT_THAT([&] { return (x * 2).to_vector<int>(); }, throws<DeviceError>("MemoryDenyWriteExecute=no"));
    EXPECT_THAT(x.to_vector<int>(), testing::ElementsAre(1, 2, 3));
  });
}

}  // namespace
}  // namespace tvjit
