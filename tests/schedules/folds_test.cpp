// Folds under every candidate schedule, and how many kernels they take.
#include "compiler/support/fail.h"
#include "tests/candidates.h"
#include "tests/placed.h"

namespace tvjit::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

class Folds : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    if (device_.is_cuda() && cuda_device_count() == 0) GTEST_SKIP() << "there is no CUDA device";
  }

  /// Down columns, a fold is unrolled, and so shares no code with one along rows.
  void expect_bits_of_columns(const char* formula, int64_t rows, int64_t length) {
    const std::string input = format("x = input(f32, [{0}, {1}]); ", rows, length);
    const Program program = Program::parse(input + format("output({0})", formula));
    const Tensor x = Placed(program.inputs()[0], 0, Device::cpu(), 0).view;
    const auto expected = bytes_of(program.record(std::vector{x.T().copy().eval().T()})[0]);
    const std::vector inputs{x.to(device_).eval()};
    for_each_candidate([&](const std::string& schedule) {
      const Tensor result = program.record(inputs)[0];
      {
        const ScheduleScope forced(schedule);
        result.eval();
      }
      EXPECT_TRUE(bytes_of(result) == expected) << program.text();
    });
  }

  int64_t launches_of(const std::string& text) {
    const Program program = Program::parse(text);
    std::vector<Tensor> inputs;
    for (const Program::Port& port : program.inputs())
      inputs.push_back(tools::make_up(port, 1).to(device_).eval());
    const Function function = program.function(device_);
    const int64_t before = stats().launches;
    function(std::vector<Operand>(inputs.begin(), inputs.end()));
    return stats().launches - before;
  }

  const Device device_ = Device::parse(GetParam());
};

TEST_P(Folds, HaveTheSameBitsAlongRowsOfAnyLength) {
  for (const auto [rows, length] :
       std::vector<std::array<int64_t, 2>>{{70, 49}, {33, 768}, {19, 1031}, {70, 33'000}, {3, 300'001}})
    expect_bits_of_columns("x.softmax(-1)", rows, length);
}

TEST_P(Folds, HaveTheSameBitsInTheLongestRow) { expect_bits_of_columns("x.sum(-1)", 64, 1 << 18); }

TEST_P(Folds, TakeOneKernelForANormOrASoftmax) {
  for (const char* result : {"x.softmax(-1)", "x.log_softmax(-1), x.argmax(-1)",
                             "(x - x.mean(-1, keepdims=True)) * rsqrt(x.var(-1, keepdims=True))",
                             "x.reshape(40, 6, 32) / abs(x.reshape(40, 6, 32)).max(-1, keepdims=True)",
                             "x.windows(0, 2, 2).windows(1, 2, 2).max((2, 3))"})
    EXPECT_EQ(launches_of(format("x = input(f32, [40, 192]); output({0})", result)), 1) << result;
}

TEST_P(Folds, TakeTwoKernelsForColumnsOrForAll) {
  for (const char* result : {"x.sum(0), (x * x).sum(0)", "x.sum(), x.max()"})
    EXPECT_EQ(launches_of(format("x = input(f32, [5001, 96]); output({0})", result)), 2) << result;
}

TEST_P(Folds, ShareAKernelAsARowGrows) {
  const auto kernels = [] { return stats().compiles + stats().disk_hits; };
  const auto run_length = [&](int length) {
    launches_of(format("output(input(f64, [12, {0}]).softmax(-1))", length));
  };
  for (const int length : {20, 21, 22}) run_length(length);
  const int64_t before = kernels();
  for (int length = 23; length < 700; length += 7) run_length(length);
  EXPECT_EQ(kernels(), before);
}

TEST_P(Folds, MayChooseAnIndexOrFeedAWriteInPlace) {
  const Program program = Program::parse(
      "x = input(f32, [30, 100]); output(x.take_along_axis(x.argmax(-1, keepdims=True), -1) - x.max(-1, "
      "keepdims=True))");
  const Tensor x = tools::make_up(program.inputs()[0], 1).to(device_).eval();
  EXPECT_EQ(program.record(std::vector{x})[0].to_vector<float>(), std::vector<float>(30, 0));

  const auto expected = bytes_of(x.softmax(-1));
  x.assign(x.softmax(-1));
  EXPECT_TRUE(bytes_of(x) == expected);
}

TEST_P(Folds, ReportABadIndexBeneathThem) {
  std::vector<int32_t> indices(100, 1);
  indices[77] = 50;
  const Tensor table = Tensor::from(std::vector<float>(50, 1), device_);
  EXPECT_THROW(bytes_of(table.take(Tensor::from(indices, device_), 0).sum()), IndexError);
}

INSTANTIATE_TEST_SUITE_P(Host, Folds, testing::Values("cpu"));
INSTANTIATE_TEST_SUITE_P(Cuda, Folds, testing::Values("cuda"));

TEST(FoldStages, ShowTheFoldsOrSayWhyNot) {
  const Program program =
      Program::parse("x = input(i16, [40, 192]); output(x - x.sum(-1, keepdims=True, dtype=i16))");
  EXPECT_THAT(program.dump("schedule"), HasSubstr("f0 = sum over i1 of b0[192 * i0 + i1]"));
  EXPECT_TRUE(run(Program::parse(program.dump("graph")), 0, Device::cpu()) == run(program, 0, Device::cpu()));
  EXPECT_THAT([&] { return program.dump("map-c"); }, ThrowsMessage<ValueError>(HasSubstr("reduction")));
  EXPECT_THAT([&] { return program.dump("standalone", {.source = {.any_batch = true}}); },
              ThrowsMessage<ValueError>(HasSubstr("reduction")));
}

}  // namespace
}  // namespace tvjit::test
