// Each CUDA schedule against the host, which shares no schedule with it.
#include <functional>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "compiler/support/fail.h"
#include "tests/candidates.h"
#include "tests/cuda_kernels/tiled_programs.h"
#include "tests/placed.h"
#include "tvjit/elementwise.h"

namespace tvjit::test {
namespace {

using Bytes = std::vector<uint8_t>;

/// `work` must give on the GPU, under every candidate schedule, what it gives on the host.
void expect_hosts_bytes(const std::function<Bytes(Device, const std::string&)>& work) {
  const Bytes expected = work(Device::cpu(), "");
  for_each_candidate(
      [&](const std::string& schedule) { EXPECT_TRUE(work(Device::cuda(), schedule) == expected); });
}

void expect_hosts_bytes(const std::string& text, int64_t margin) {
  SCOPED_TRACE(text);
  const Program program = Program::parse(text);
  expect_hosts_bytes(
      [&](Device device, const std::string& schedule) { return run(program, margin, device, schedule); });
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
  for (const auto [a, b, margin] : kRounds)
    expect_hosts_bytes(format("a = {0}; b = {1}; {2}", a, b, GetParam()), margin);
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

TEST_F(CudaKernels, AreRightForEachKindOfTile) {
  for (const TiledProgram& program : kTiledPrograms)
    for (const int margin : {0, 3}) expect_hosts_bytes(program.text, margin);
}

// Only a large nest keeps a bound on the length of its rows, which a stage needs.
TEST_F(CudaKernels, GatherWithinStagedRowsOfChangingLength) {
  for (const int length : {700, 1001})
    expect_hosts_bytes(
        format("x = input(f64, [800, {0}]); output(x.take(input(i32, [{0}], values=[-{0}, {0}]), 1))",
               length),
        1);
}

TEST_F(CudaKernels, UpdateMemoryInPlace) {
  expect_hosts_bytes([](Device device, const std::string& schedule) {
    const Placed target({"", DType::I16, {75, 131}}, 3, device, 1),
        other({"", DType::I16, {131, 75}}, 1, device, 2);
    {
      const ScheduleScope forced(schedule);
      target.view.assign(target.view * 3 + other.view.T());
    }
    return bytes_of(target.whole);
  });
}

TEST_F(CudaKernels, WriteOnlyTheElementsOfAView) {
  const std::array<std::function<Tensor(const Tensor&)>, 4> views{
      [](const Tensor& x) { return x.slice(1, {3, 40}).flip(); },
      [](const Tensor& x) { return x.slice(0, {1, 298, 2}).slice(1, {.start = 8}).T(); },
      [](const Tensor& x) { return x.slice(1, {.step = 3}); },
      [](const Tensor& x) { return x.reshape({300, 3, 51}).slice(2, {1, 50}).permute({1, 0, 2}); }};
  for (const auto& view_of : views) {
    expect_hosts_bytes([&](Device device, const std::string& schedule) {
      const Placed target({"", DType::U8, {300, 153}}, 5, device, 1);
      const Tensor view = view_of(target.view);
      {
        const ScheduleScope forced(schedule);
        view.assign(Placed({"", DType::U8, view.shape()}, 2, device, 2).view);
      }
      return bytes_of(target.whole);
    });
  }
}

TEST_F(CudaKernels, ScatterMisalignedRowsWithTheLastDuplicateWinning) {
  expect_hosts_bytes([](Device device, const std::string& schedule) {
    const Placed target({"", DType::I16, {90, 75}}, 3, device, 1),
        rows({"", DType::I16, {200, 75}}, 1, device, 2);
    const Tensor index = tools::make_up({"", DType::I32, {200}, ValueRange{-5, 95}}, 3).to(device);
    {
      const ScheduleScope forced(schedule);
      target.view.put_in_place(index, rows.view, {.mode = PutMode::Drop});
    }
    return bytes_of(target.whole);
  });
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
TEST_F(CudaKernels, CheckTheIndexOfAPaddedRow) {
  const Program program = Program::parse(
      "x = input(f32, [50000])[None].broadcast_to([2, 50000]); "
      "output(x.take(input(i32, [4], values=[0, 2]), 0).pad([[3, 2], [3, 2]]))");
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
    expect_hosts_bytes([count, margin](Device device, const std::string& schedule) {
      const Placed sums({"", DType::I8, {count}}, margin, device, 1);
      const Tensor index = tools::make_up({"", DType::I32, {700}, ValueRange{0, count - 1}}, 2).to(device);
      {
        const ScheduleScope forced(schedule);
        sums.view.put_add_in_place(index, tools::make_up({"", DType::I8, {700}}, 3).to(device));
      }
      return bytes_of(sums.whole);
    });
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
}  // namespace tvjit::test
