// What the constants of compiler/cuda/tuning.h choose today. A change of tuning may change these, but no
// value.
#include <gmock/gmock.h>

#include "tests/cuda_kernels/tiled_programs.h"
#include "tvjit/program.h"

namespace tvjit::test {
namespace {

using testing::HasSubstr;

std::string source_of(const char* text) { return Program::parse(text).dump("cuda"); }

TEST(GpuTuning, GivesEachKindOfTileToItsProgram) {
  for (const auto [text, words] : kTiledPrograms) EXPECT_THAT(source_of(text), HasSubstr(words)) << text;
}

TEST(GpuTuning, StartsLoadingIndicesBeforeTheirTableHasCome) {
  const std::string source = source_of("output(input(u8, [256]).take(input(u8, [65536]), 0))");
  EXPECT_LT(source.find(")b1)["), source.rfind("finish_copies();"));
}

// Left to itself, the assembler spills to get from 78 registers to 56.
TEST(GpuTuning, KeepsRegistersOutOfMemory) {
  const Program program = Program::parse(
      "output(input(u8, [8124096])[None].broadcast_to([3, 8124096]).pad([[0, 1], [2, 3]], mode='edge'))");
  EXPECT_THAT(program.dump("ptx", {"sm_90"}), HasSubstr(" 0 bytes of stack and spills"));
}

// A row of 20,000 bytes pays for its stage only once a tile picks about a thousand of its elements.
TEST(GpuTuning, StagesLongRowsThatManyPointsPickFrom) {
  EXPECT_THAT(source_of("output(input(f32, [2000, 5000]).take(input(i64, [2500], values=[0, 5000]), 1))"),
              HasSubstr("a tile of [1, "));
}

TEST(GpuTuning, RunsCostlyTilesWithHalfTheThreads) {
  EXPECT_THAT(source_of("output(input(u8, [1601, 5479]).pad([[1, 1], [2, 2]]))"),
              HasSubstr("__launch_bounds__(128)"));
}

TEST(GpuTuning, ChecksTheIndexOfAPaddedRowOnce) {
  const std::string source = source_of(
      "x = input(f32, [50000])[None].broadcast_to([2, 50000]); "
      "output(x.take(input(i32, [4], values=[0, 2]), 0).pad([[3, 2], [3, 2]]))");
  EXPECT_LT(std::stoi(source.substr(std::string_view("// Launch: ").size())), 400)
      << "a check at each point takes 764 blocks";
}

}  // namespace
}  // namespace tvjit::test
