// Schedules as text: parsing, listing, forcing and refusing.
#include <filesystem>
#include <fstream>
#include <sstream>

#include <gmock/gmock.h>

#include "compiler/schedule/schedule.h"
#include "tvjit/elementwise.h"
#include "tvjit/inspect.h"
#include "tvjit/program.h"

namespace tvjit {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(ScheduleText, ParsesKernelsBoxesAndSettings) {
  const std::vector<Schedule> schedules = parse_schedules(" tiles  tile=64,32 overlap=yes;; steps=2 | 3 |");
  ASSERT_EQ(schedules.size(), 3);
  EXPECT_EQ(to_string(schedules[0]), "tiles tile=64,32 overlap=yes; auto; auto steps=2");
  EXPECT_EQ(schedules[0].box(0).numbers("tile", 2), (Dims{64, 32}));
  EXPECT_EQ(schedules[0].box(0).numbers("tile", 3), std::nullopt);
  EXPECT_EQ(schedules[0].box(0).flag("overlap"), true);
  EXPECT_EQ(schedules[1].candidate, 3);
  EXPECT_EQ(to_string(schedules[2]), "auto");
}

TEST(ScheduleText, IsRefusedWithItsCause) {
  const Program program = Program::parse("output(input(f32, [640, 640]).T)");
  const std::tuple<const char*, const char*, const char*> cases[] = {
      {"cuda", "tiles tile = 8,8", "'tile' is not a setting"},
      {"cuda", "tiles tile=8,8 tile=4,4", "'tile' is given twice"},
      {"cuda", "whole", "a GPU knows no 'whole'"},
      {"cuda", "tiles size=8", "a GPU knows no 'size='"},
      {"cuda", "tiles pack=4,4 tile=30,32", "a multiple of the pack"},
      {"cuda", "tiles tile=640,640", "at most 48 KiB"},
      {"cuda", "tiles tile=99999999999999999999,-1", "a multiple of the pack"},
      {"cuda", "vectors steps=9", "from 1 to 8"},
      {"cuda", "threads=512", "128 or 256"},
      {"cuda", "tiles; vectors", "names box 2, but the kernel has only 1"},
      {"cuda", "tiles | tiles", "for 2 kernels, but the work takes 1"},
      {"standalone", "99", "there is no candidate 99"},
      {"llvm", "tile=3,4", "a power of two"},
      {"llvm", "tile=4,4 chunk=6,8", "a multiple of the tile"},
      {"llvm", "pieces", "an interior"},
      {"llvm", "order=1,1", "each of several axes once"},
      {"llvm", "stores=quickly", "it is `cached`"},
      {"llvm", "prefetch=maybe", "`yes` or `no`"},
      {"schedule", "fastest", "the host knows no 'fastest'"}};
  for (const auto& [stage, schedule, message] : cases)
    EXPECT_THAT([&] { return program.dump(stage, {.schedule = schedule}); },
                ThrowsMessage<ValueError>(HasSubstr(message)))
        << schedule;
}

TEST(ScheduleText, CannotReorderAScatterOrStreamAWriteInPlace) {
  const Program scatter = Program::parse(
      "output(input(f32, [90, 64]).put_add(input(i32, [200], values=[0, 90]), input(f32, [200, 64]), 0))");
  for (const char* schedule : {"| tile=2,16", "| chunk=8,64", "| inner=1,0"})
    EXPECT_THROW((void)scatter.dump("llvm", {.schedule = schedule}), ValueError) << schedule;
  for (const char* schedule : {"| vectors", "| tiles"})
    EXPECT_THAT([&] { return scatter.dump("cuda", {.schedule = schedule}); },
                ThrowsMessage<ValueError>(HasSubstr("not legal")));

  const Tensor x = Tensor::from(std::vector<int32_t>(4096, 1), Device::cpu());
  const ScheduleScope forced("stores=staged");
  EXPECT_THROW(x.assign(x + 1), ValueError);
  EXPECT_EQ(x.to_vector<int32_t>(), std::vector<int32_t>(4096, 1));
}

TEST(ScheduleScope, LeavesNoTraceOnLaterWork) {
  const Tensor x = Tensor::from(std::vector<int16_t>(777, 1), Device::cpu());
  const auto compiles_under = [&](const char* schedule) {
    const Stats before = stats();
    const ScheduleScope forced(schedule);
    (x * x - x).eval();
    return stats().compiles + stats().disk_hits - before.compiles - before.disk_hits;
  };
  EXPECT_EQ(compiles_under("points"), 1);
  EXPECT_EQ(compiles_under(""), 1);
  EXPECT_EQ(compiles_under("points"), 0);
  EXPECT_THROW(compiles_under("tiles"), ValueError);
}

TEST(Candidates, StartWithTheChosenScheduleAndCanEachBeForced) {
  for (const auto& file : std::filesystem::directory_iterator(TVJIT_SOURCE_DIR "/tools/bench/workloads")) {
    if (file.path().extension() != ".tv") continue;
    SCOPED_TRACE(file.path());
    const Program program =
        Program::parse((std::ostringstream() << std::ifstream(file.path()).rdbuf()).str());
    const std::string chosen = program.dump("schedule");
    std::istringstream lines(program.dump("candidates"));
    int listed = 0;
    for (std::string line; std::getline(lines, line);) {
      if (!line.starts_with("  ")) continue;
      const std::string schedule = line.substr(6), shown = "schedule: " + schedule + "\n";
      EXPECT_EQ(chosen.find(shown) != std::string::npos, std::stoi(line) == 0) << line;
      EXPECT_THAT(program.dump("schedule", {.schedule = schedule}), HasSubstr(shown));
      ++listed;
    }
    EXPECT_GE(listed, 10);
  }
}

}  // namespace
}  // namespace tvjit
