#include <sys/resource.h>

#include <atomic>
#include <fstream>
#include <latch>

#include "runtime/device/cache/kernel_cache.h"
#include "tests/runtime/support.h"

namespace tvjit {
namespace {

namespace fs = std::filesystem;

constexpr int64_t megabyte = 1 << 20;
const Digest key = digest_of({"key"});

struct TextKernel : LoadedKernel {
  std::string code;
};

/// A cache whose compiler copies its input, after calling `before_compile`.
class KernelCacheTest : public testing::Test {
 protected:
  KernelCache make(const std::string& identity, int64_t disk_bytes, size_t capacity = 8) {
    const auto compile = [this](const KernelSource& source) {
      ++compiles;
      before_compile(source.text);
      return source.text;
    };
    const auto load = [this](const KernelSource& /*source*/, const std::string& code) {
      if (refuse_next_load.exchange(false)) throw DeviceError("refused");
      auto kernel = std::make_shared<TextKernel>();
      kernel->code = code;
      return kernel;
    };
    return KernelCache({identity, compile, load}, {folder.path, disk_bytes}, capacity);
  }

  static std::string get(KernelCache& cache, const std::string& text) {
    return std::static_pointer_cast<TextKernel>(cache.get({"kernel", text}))->code;
  }

  TemporaryFolder folder;
  std::atomic<int> compiles = 0;
  std::atomic<bool> refuse_next_load = false;
  std::function<void(const std::string&)> before_compile = [](const std::string&) {};
};

TEST_F(KernelCacheTest, CompilesOnceAndMakesNoOtherKernelWait) {
  KernelCache cache = make("a", 0);
  std::latch slow_began(1);
  std::latch quick_ended(1);
  before_compile = [&](const std::string& text) {
    if (text != "slow") return;
    slow_began.count_down();
    quick_ended.wait();
  };
  on_threads(16, [&](int thread) {
    const std::string text = thread == 0 ? "quick" : "slow";
    if (thread == 0) slow_began.wait();
    EXPECT_EQ(get(cache, text), text);
    if (thread == 0) quick_ended.count_down();
  });
  EXPECT_EQ(compiles, 2);
}

TEST_F(KernelCacheTest, EvictsOnlyWhatWasNotUsedLately) {
  KernelCache cache = make("a", 0, 2);
  get(cache, "first");
  const std::weak_ptr<LoadedKernel> second = cache.get({"kernel", "second"});
  for (const char* text : {"third", "first", "fourth"}) get(cache, text);
  EXPECT_TRUE(second.expired());
  get(cache, "first");
  EXPECT_EQ(compiles, 4);
}

TEST_F(KernelCacheTest, ForgetsAFailure) {
  KernelCache cache = make("a", 0);
  refuse_next_load = true;
  EXPECT_THROW(get(cache, "text"), DeviceError);
  EXPECT_EQ(get(cache, "text"), "text");
}

TEST_F(KernelCacheTest, ReadsFromDiskOnlyWhatTheSameCompilerMade) {
  const int64_t hits = stats().disk_hits;
  for (const char* identity : {"a", "a", "b"}) EXPECT_TRUE(make(identity, megabyte).get({"kernel", "text"}));
  EXPECT_EQ(compiles, 2);
  EXPECT_EQ(stats().disk_hits, hits + 1);

  refuse_next_load = true;  // Code that does not load is compiled again.
  EXPECT_TRUE(make("a", megabyte).get({"kernel", "text"}));
  EXPECT_EQ(compiles, 3);
}

TEST_F(KernelCacheTest, LeavesAChildNoBuildToWaitFor) {
  KernelCache cache = make("a", 0);
  std::latch began(1);
  before_compile = [&](const std::string&) {
    began.count_down();
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  };
  const std::jthread compiler([&] { get(cache, "text"); });
  began.wait();
  EXPECT_TRUE(passes_in_child([&] { EXPECT_EQ(get(cache, "text"), "text"); }));
}

TEST(DiskCache, MissesEveryDamagedEntry) {
  const TemporaryFolder folder;
  const DiskCache cache(folder.path, megabyte);
  cache.write(key, "some code");
  const fs::path file = folder.files().at(0);
  std::string entry(fs::file_size(file), '\0');
  std::ifstream(file).read(entry.data(), std::ssize(entry));
  const auto read_as = [&](const std::string& content) {
    std::ofstream(file) << content;
    return cache.read(key);
  };
  for (size_t i = 0; i < entry.size(); ++i) {
    std::string flipped = entry;
    flipped[i] ^= 1;
    EXPECT_FALSE(read_as(flipped));
    EXPECT_FALSE(read_as(entry.substr(0, i)));
  }
  EXPECT_FALSE(read_as(entry + "x"));
  EXPECT_EQ(read_as(entry), "some code");
}

TEST(DiskCache, MissesAnEntryUnderAnotherName) {
  const TemporaryFolder ours;
  const TemporaryFolder other;
  const DiskCache cache(ours.path, megabyte);
  cache.write(key, "right");
  DiskCache(other.path, megabyte).write(digest_of({"other"}), "wrong");
  fs::rename(other.files().at(0), ours.files().at(0));
  EXPECT_FALSE(cache.read(key));
}

TEST(DiskCache, TrustsOnlyWhatIsPrivate) {
  const TemporaryFolder parent;
  const fs::path folder = parent.path / "new" / "cache";
  const DiskCache cache(folder, megabyte);
  cache.write(key, "code");
  for (const fs::path& path : {folder, fs::directory_iterator(folder)->path()}) {
    EXPECT_EQ(fs::status(path).permissions() & ~fs::perms::owner_all, fs::perms::none);
    fs::permissions(path, fs::perms::others_write, fs::perm_options::add);
    EXPECT_FALSE(cache.read(key));
    fs::permissions(path, fs::perms::others_write, fs::perm_options::remove);
    EXPECT_EQ(cache.read(key), "code");
  }
}

TEST(DiskCache, KeepsNothingWhereItCannotWrite) {
  const TemporaryFolder folder;
  std::ofstream(folder.path / "file") << "not a folder";
  for (const fs::path& path : {fs::path(), folder.path / "file", folder.path / "file" / "cache"}) {
    const DiskCache cache(path, megabyte);
    cache.write(key, "code");
    EXPECT_FALSE(cache.read(key));
  }
  // A limit on the size of files cuts the write short, as a full disk does.
  EXPECT_TRUE(passes_in_child([&] {
    const rlimit limit{100, 100};
    setrlimit(RLIMIT_FSIZE, &limit);
    DiskCache(folder.path, megabyte).write(key, std::string(1000, 'x'));
    EXPECT_EQ(folder.files().size(), 1);
  }));
}

TEST(DiskCache, StaysNearItsCapAmongManyWriters) {
  const TemporaryFolder folder;
  std::ofstream(folder.path / "notes.txt") << "the user's";
  on_threads(16, [&](int thread) {
    const DiskCache cache(folder.path, megabyte);
    for (int i = 0; i < 60; ++i) {
      const std::string code(8000, static_cast<char>(i));
      const Digest name = digest_of({code, std::to_string(thread / 2)});
      cache.write(name, code);
      EXPECT_EQ(cache.read(name).value_or(code), code);
    }
  });
  EXPECT_THAT(folder.files().size() * 8192,
              testing::AllOf(testing::Gt(megabyte / 2), testing::Lt(megabyte * 5 / 4)));
  EXPECT_TRUE(fs::exists(folder.path / "notes.txt"));
}

}  // namespace
}  // namespace tvjit
