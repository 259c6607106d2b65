#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <functional>
#include <optional>
#include <thread>
#include <vector>

#include <gmock/gmock.h>

#include "runtime/device/backend.h"
#include "tvjit/error.h"

namespace tvjit {

/// Matches a function that throws `E` with `text` in its message.
template <class E>
auto throws(const std::string& text) {
  return testing::ThrowsMessage<E>(testing::HasSubstr(text));
}

inline uint64_t address(const StoragePtr& storage) { return reinterpret_cast<uintptr_t>(storage->data); }

inline void on_threads(int count, const std::function<void(int)>& work) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int i = 0; i < count; ++i) threads.emplace_back(work, i);
}

/// Whether `check` passes in a forked child, within a time limit.
inline bool passes_in_child(const std::function<void()>& check) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    EXPECT_NO_THROW(check());
    std::fflush(nullptr);
    _exit(testing::Test::HasFailure() ? 1 : 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

/// Runs `check` in a new process, for what the runtime decides only once.
inline void expect_in_new_process(const std::function<void()>& check) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto run = [&] {
    check();
    const testing::TestResult& result = *testing::UnitTest::GetInstance()->current_test_info()->result();
    for (int i = 0; i < result.total_part_count(); ++i)
      std::fputs(result.GetTestPartResult(i).message(), stderr);
    std::exit(testing::Test::HasFailure() ? 1 : 0);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), "");
}

class TemporaryFolder {
 public:
  TemporaryFolder() {
    std::string pattern = std::filesystem::temp_directory_path() / "tvjit-test-XXXXXX";
    path = mkdtemp(pattern.data());
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() { std::filesystem::remove_all(path); }

  [[nodiscard]] std::vector<std::filesystem::path> files() const {
    return {std::filesystem::directory_iterator(path), {}};
  }

  std::filesystem::path path;
};

}  // namespace tvjit
