// Each CUDA schedule against the host, which shares no schedule with it.
#include <functional>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "compiler/support/fail.h"
#include "tools/common/made_up.h"
#include "tvjit/elementwise.h"

namespace tvjit {
namespace {

std::vector<uint8_t> bytes_of(const Tensor& tensor) {
  std::vector<uint8_t> bytes(tensor.size() * size_of(tensor.dtype()));
  tensor.to_host(bytes.data());
  return bytes;
}

/// Memory with made-up elements, and a view of it that leaves `margin` of them at each end.
struct Placed {
  Placed(Program::Port port, int64_t margin, Device device, uint64_t seed) {
    const Dims shape = port.shape;
    const int64_t count = count_elements(shape);
    port.shape = {count + 2 * margin};
    whole = tools::make_up(port, seed).to(device);
    view = whole.slice(0, {margin, margin + count}).reshape(shape);
  }

  Tensor whole, view;
};

/// The memory that holds the program's output, margins and all.
std::vector<uint8_t> run(const Program& program, int64_t margin, Device device) {
  std::vector<Tensor> inputs;
  for (const Program::Port& port : program.inputs())
    inputs.push_back(Placed(port, margin, device, inputs.size()).view.eval());
  const Placed output(program.outputs()[0], 3 * margin, device, inputs.size());
  output.view.assign(program.record(inputs)[0]);
  return bytes_of(output.whole);
}

class CudaKernels : public testing::Test {
  void SetUp() override {
    if (cuda_device_count() == 0) GTEST_SKIP() << "there is no CUDA device";
  }
};

class CudaSchedules : public CudaKernels, public testing::WithParamInterface<const char*> {};

// The first shape gets constants, the second parameters with known factors, and the rest ones with none.
TEST_P(CudaSchedules, AreRightAsShapesAndAlignmentChange) {
  constexpr std::array<std::array<int, 3>, 4> kRounds{
      {{96, 160, 0}, {144, 80, 0}, {131, 77, 1}, {45, 203, 5}}};
  for (const auto [a, b, margin] : kRounds) {
    const Program program = Program::parse(format("a = {0}; b = {1}; {2}", a, b, GetParam()));
    EXPECT_EQ(run(program, margin, Device::cuda()), run(program, margin, Device::cpu())) << program.text();
  }
}

INSTANTIATE_TEST_SUITE_P(
    Cuda, CudaSchedules,
    testing::Values(
        "x = input(u8, [a, b]); output(x.T.flip(0))", "x = input(f32, [a, b]); output(x.T * 3)",
        "x = input(f32, [a, b]); output(concat([x[:, 3:], x], 1))",
        "x = input(f32, [a, b]); output(x.take(input(i64, [b], values=[0, a]), 0).pad([[0, 0], [1, 2]]))",
        "x = input(i16, [a * b + 1]); output(x.flip(0))",
        "x = input(u8, [3, a, b]); output(x.permute(1, 2, 0))",
        "x = input(f16, [a, b]); output(x[:, ::3].pad([[0, 0], [2, 1]], value=7))",
        "x = input(f64, [a, b]); output(x.pad([[0, 0], [3, 3]], mode='reflect').windows(1, 3))",
        "x = input(i16, [a, b]); output(x.take(input(i32, [b], values=[-a, a]), 0))",
        "x = input(f32, [a, b]); output(x.take_along_axis(input(i64, [a, b], values=[0, b]), 1))",
        "x = input(i16, [a, b]); output(x.take_along_axis(input(i32, [3 * a, b], values=[-a, a]), 0))",
        "x = input(f32, [a, b]).roll(9, 1); output(x.take(input(i32, [b], values=[0, b]), 1))"));

/// Expects the right values from a program, and some words in the source of its kernel.
void expect_schedule(const std::string& text, const char* words) {
  const Program program = Program::parse(text);
  EXPECT_THAT(program.dump("cuda"), testing::HasSubstr(words)) << text;
  for (const int margin : {0, 3})
    EXPECT_EQ(run(program, margin, Device::cuda()), run(program, margin, Device::cpu())) << text;
}

// The extents end the last tile just past its halo, in the middle, and at its end.
TEST_F(CudaKernels, StoreWholeSectorsFromOverlappingTiles) {
  for (const int rows : {569, 591, 623})
    expect_schedule(format("output(input(f32, [{0}, 15]).T)", rows), "Tiles overlap");
  expect_schedule("output(input(u8, [2001, 15]).T)", "Tiles overlap");
  expect_schedule("output(input(f32, [71, 3, 7, 13]).permute(3, 1, 0, 2))", "Tiles overlap");
}

// A copy of each would take 6,080 bytes.
TEST_F(CudaKernels, StageRepeatedRowsOnce) {
  expect_schedule("output(input(i16, [600, 40]).windows(1, 5)[None].broadcast_to([4, 600, 36, 5]))",
                  "stores staged in 1760 bytes");
}

// A stage for each row would take 12,336 bytes. The corners of these stencils lie outside the tensor.
TEST_F(CudaKernels, StageTheRowsOfAStencilOnce) {
  const char* cross = "output(x[:-2, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:] + x[2:, 1:-1])";
  expect_schedule(format("x = input(f32, [40, 2050]); {0}", cross), "staged in 5280 bytes");
  expect_schedule(format("x = input(u8, [67, 987]).flip(1); {0}", cross), "staged");
  expect_schedule("x = input(i16, [51, 483]); output(x[:-1, 2:] - x[1:, :-2])", "staged");
}

TEST_F(CudaKernels, StageEachRowThatIndicesMayPick) {
  expect_schedule(
      "output(input(f32, [24, 3001]).take_along_axis(input(i32, [50, 3001], values=[-24, 24]), 0))",
      "a tile of [32, 32]");
}

// Its range, and not the sum of its parts', lets the row fit.
TEST_F(CudaKernels, StageARowThatIsIndexedThroughARemainder) {
  expect_schedule("output(input(f32, [8, 4000]).roll(77, 1).take(input(i32, [4000], values=[0, 4000]), 1))",
                  "loads staged in 16000 bytes");
}

TEST_F(CudaKernels, StageARowThatIsIndexedThroughADivision) {
  expect_schedule(
      "x = input(f32, [65535]).windows(0, 3, 2).reshape(-1, 1057); "
      "output(x.take(input(i32, [1024], values=[0, 1057]), 1))",
      "loads staged");
}

// The rows of the indices are gathered too, and take 4,096 of these bytes.
TEST_F(CudaKernels, StageIndicesThatAreGathered) {
  expect_schedule(
      "x = input(f32, [9, 160, 16]).take_along_axis(input(i64, [9, 160, 16], values=[0, 16]), 2); "
      "output(x.take(input(i64, [20], values=[0, 9]), 0).repeat(3, 2))",
      "staged in 12288 bytes");
}

TEST_F(CudaKernels, TileATransposeThroughADivisionByItsUsualStrides) {
  expect_schedule("output(input(f64, [130, 3001]).flip(0).reshape(-1, 65).T)", "a tile of [16, 32]");
}

TEST_F(CudaKernels, StartLoadingIndicesBeforeTheirTableHasCome) {
  const std::string source =
      Program::parse("output(input(u8, [256]).take(input(u8, [65536]), 0))").dump("cuda");
  EXPECT_LT(source.find(")b1)["), source.rfind("finish_copies();"));
}

// Left to itself, the assembler spills to get from 78 registers to 56.
TEST_F(CudaKernels, KeepRegistersOutOfMemory) {
  const Program program = Program::parse(
      "output(input(u8, [8124096])[None].broadcast_to([3, 8124096]).pad([[0, 1], [2, 3]], mode='edge'))");
  EXPECT_THAT(program.dump("ptx", {"sm_90"}), testing::HasSubstr(" 0 bytes of stack and spills"));
}

TEST_F(CudaKernels, StageShortRowsThatManyPointsPickFrom) {
  expect_schedule(
      "x = input(u8, [114, 69, 24]).take(input(i32, [21], values=[-69, 69]), 1); "
      "output(x.take(input(i32, [21], values=[-24, 24]), 2).permute(2, 1, 0))",
      "loads and stores staged");
}

// A row of 20,000 bytes pays for its stage only once a tile picks about a thousand of its elements.
TEST_F(CudaKernels, StageLongRowsThatManyPointsPickFrom) {
  const Program program =
      Program::parse("output(input(f32, [2000, 5000]).take(input(i64, [2500], values=[0, 5000]), 1))");
  EXPECT_THAT(program.dump("cuda"), testing::HasSubstr("a tile of [1, "));
}

TEST_F(CudaKernels, RunCostlyTilesWithHalfTheThreads) {
  expect_schedule("output(input(u8, [1601, 5479]).pad([[1, 1], [2, 2]]))", "__launch_bounds__(128)");
}

// Only a large nest keeps a bound on the length of its rows, which a stage needs.
TEST_F(CudaKernels, GatherWithinStagedRowsOfChangingLength) {
  for (const int length : {700, 1001}) {
    const Program program = Program::parse(format(
        "x = input(f64, [800, {0}]); output(x.take(input(i32, [{0}], values=[-{0}, {0}]), 1))", length));
    EXPECT_EQ(run(program, 1, Device::cuda()), run(program, 1, Device::cpu())) << length;
  }
}

TEST_F(CudaKernels, UpdateMemoryInPlace) {
  const auto updated = [](Device device) {
    const Placed target({"", DType::I16, {75, 131}}, 3, device, 1),
        other({"", DType::I16, {131, 75}}, 1, device, 2);
    target.view.assign(target.view * 3 + other.view.T());
    return bytes_of(target.whole);
  };
  EXPECT_EQ(updated(Device::cuda()), updated(Device::cpu()));
}

TEST_F(CudaKernels, WriteOnlyTheElementsOfAView) {
  const std::array<std::function<Tensor(const Tensor&)>, 4> views{
      [](const Tensor& x) { return x.slice(1, {3, 40}).flip(); },
      [](const Tensor& x) { return x.slice(0, {1, 298, 2}).slice(1, {.start = 8}).T(); },
      [](const Tensor& x) { return x.slice(1, {.step = 3}); },
      [](const Tensor& x) { return x.reshape({300, 3, 51}).slice(2, {1, 50}).permute({1, 0, 2}); }};
  for (const auto& view_of : views) {
    const auto written = [&](Device device) {
      const Placed target({"", DType::U8, {300, 153}}, 5, device, 1);
      const Tensor view = view_of(target.view);
      view.assign(Placed({"", DType::U8, view.shape()}, 2, device, 2).view);
      return bytes_of(target.whole);
    };
    EXPECT_EQ(written(Device::cuda()), written(Device::cpu()));
  }
}

TEST_F(CudaKernels, ScatterMisalignedRowsWithTheLastDuplicateWinning) {
  const auto scattered = [](Device device) {
    const Placed target({"", DType::I16, {90, 75}}, 3, device, 1),
        rows({"", DType::I16, {200, 75}}, 1, device, 2);
    const Tensor index = tools::make_up({"", DType::I32, {200}, ValueRange{-5, 95}}, 3).to(device);
    target.view.put_in_place(index, rows.view, {.mode = PutMode::Drop});
    return bytes_of(target.whole);
  };
  EXPECT_EQ(scattered(Device::cuda()), scattered(Device::cpu()));
}

TEST_F(CudaKernels, ReportABadIndexOfAStagedRow) {
  std::vector<int32_t> rows(100, 1);
  rows.back() = 77;
  const Tensor table = tools::make_up({"", DType::F32, {50, 23}}, 1).to(Device::cuda());
  EXPECT_THROW(bytes_of(table.take(Tensor::from(rows, Device::cuda()), 0)), IndexError);
}

// Each thread picks eight elements, with one report for them all.
TEST_F(CudaKernels, ReportTheBadIndexAmongThoseCheckedTogether) {
  const Tensor table = tools::make_up({"", DType::I16, {50000}}, 1).to(Device::cuda());
  for (const int place : {800, 803, 807}) {
    std::vector<int32_t> picks(4096, -5);
    picks[place] = -50001;
    const Tensor picked = table.take(Tensor::from(picks, Device::cuda()), 0);
    EXPECT_THAT([&] { bytes_of(picked); }, testing::ThrowsMessage<IndexError>(testing::HasSubstr("-50001")));
  }
}

// No element depends on these indices, so a box of its own checks them.
TEST_F(CudaKernels, CheckTheIndexOfAPaddedRowOnce) {
  const Program program = Program::parse(
      "x = input(f32, [50000])[None].broadcast_to([2, 50000]); "
      "output(x.take(input(i32, [4], values=[0, 2]), 0).pad([[3, 2], [3, 2]]))");
  const int blocks = std::stoi(program.dump("cuda").substr(std::string_view("// Launch: ").size()));
  EXPECT_LT(blocks, 400) << "a check at each point takes 764";
  const std::vector inputs{tools::make_up(program.inputs()[0], 1).to(Device::cuda()),
                           Tensor::from<int32_t>({0, 1, 2, 0}, Device::cuda())};
  EXPECT_THROW(bytes_of(program.record(inputs)[0]), IndexError);
}

TEST_F(CudaKernels, AddSubnormalsExactly) {
  constexpr float kTiny = std::numeric_limits<float>::denorm_min();
  const Device gpu = Device::cuda();
  const Tensor sums = Tensor::from<float>({kTiny, kTiny}, gpu);
  sums.put_add_in_place(Tensor::from<int32_t>({0, 0, 1, 1}, gpu),
                        Tensor::from<float>({kTiny, 2 * kTiny, 1, 2}, gpu));
  EXPECT_EQ(sums.to_vector<float>(), (std::vector<float>{4 * kTiny, 3}));
}

TEST_F(CudaKernels, AddToBytesAtOddEndsOfMemory) {
  for (const auto [count, margin] :
       std::array<std::array<int, 2>, 5>{{{3, 0}, {1, 0}, {4, 1}, {21, 3}, {7, 2}}}) {
    const auto added = [count, margin](Device device) {
      const Placed sums({"", DType::I8, {count}}, margin, device, 1);
      const Tensor index = tools::make_up({"", DType::I32, {700}, ValueRange{0, count - 1}}, 2).to(device);
      sums.view.put_add_in_place(index, tools::make_up({"", DType::I8, {700}}, 3).to(device));
      return bytes_of(sums.whole);
    };
    EXPECT_EQ(added(Device::cuda()), added(Device::cpu())) << count;
  }
}

TEST_F(CudaKernels, AddBytesWithoutCarryingIntoNeighbours) {
  const Device gpu = Device::cuda();
  const Tensor sums = Tensor::from<uint8_t>({200, 1, 250, 2}, gpu);
  sums.put_add_in_place(Tensor::from<int32_t>({0, 0, 2, 3, 0}, gpu),
                        Tensor::from<uint8_t>({100, 255, 6, 254, 7}, gpu));
  EXPECT_EQ(sums.to_vector<uint8_t>(), (std::vector<uint8_t>{50, 1, 0, 0}));
}

}  // namespace
}  // namespace tvjit
