#include <numeric>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <llvm/Support/JSON.h>

#include "runtime/lazy/extract.h"
#include "runtime/stages/debug.h"
#include "tvjit/elementwise.h"
#include "tvjit/program.h"

namespace tvjit {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

std::string bytes_of(const Tensor& tensor) {
  std::string bytes(tensor.size() * size_of(tensor.dtype()), 0);
  tensor.to_host(bytes.data());
  return bytes;
}

Tensor counting(const Dims& shape) {
  std::vector<int32_t> values(count_elements(shape));
  std::iota(values.begin(), values.end(), 0);
  return Tensor::from_host(values.data(), DType::I32, shape);
}

void expect_same(const std::vector<Tensor>& found, const std::vector<Tensor>& expected,
                 const std::string& text) {
  ASSERT_EQ(found.size(), expected.size());
  for (size_t k = 0; k < found.size(); ++k) {
    EXPECT_EQ(found[k].dtype(), expected[k].dtype()) << "output " << k << " of\n" << text;
    EXPECT_EQ(found[k].shape(), expected[k].shape()) << "output " << k << " of\n" << text;
    EXPECT_EQ(bytes_of(found[k]), bytes_of(expected[k])) << "output " << k << " of\n" << text;
  }
}

TEST(GraphStage, ParsesBackToTheSameValues) {
  const std::vector<Tensor> inputs{counting({2}), counting({4, 6}), counting({3})};
  for (const char* outputs : {
           "x[::-1, 5:0:-2], x[1, None, 4::-3], x[3:1], x[..., :-1], x[2, 3], x[1, 1].reshape([])",
           "x.T.flip(0).reshape(2, 12).windows(1, 3, 2), x.diagonal(1).broadcast_to(2, 4)",
           "x.as_strided([2, 2], [-5, 1], 7), x.repeat(2, 0).tile(2)",
           "x.pad([[1, 0], [2, 3]], value=-7), x.pad(5, 'reflect').roll([1, -2], [0, 1]), stack([x, "
           "x.flip()], 1)",
           "x[i, i], x[:, [[5], [-1]]], x.take(i * 9 - 9, 1, 'fill', 4), x.take(i * 9, 0, 'wrap'), x.take(i "
           "* 9, 0, 'clip')",
           "x.put(i, 5, 1), x.put_add(i - 1, x[1:], mode='drop', unique=True)",
           "(-2) ** i, 1 - x, -x // 5, where(x > 3, 1, 2.5), ~(x == 3) & True, x.astype(f16) * 0.1, "
           "x.bitcast(u8)",
           "arange(9, 0, -4, dtype=i8), full(bf16, [2], -inf), constant(f32, [[0.1], [-0.0]]), full(u64, [], "
           "2**64 - 1)",
       }) {
    const Program program = Program::parse(
        std::string("unused = input(i32, [2]); x = input(i32, [4, 6]); i = input(i32, [3])\noutput(") +
        outputs + ")");
    const std::string text = program.dump("graph");
    expect_same(Program::parse(text).record(inputs), program.record(inputs), text);
  }
}

TEST(GraphStage, KeepsTheRangesOfMadeUpData) {
  EXPECT_THAT(Program::parse("i = input(u64, [2], values=[3, 2**64]); output(i)").dump("graph"),
              HasSubstr("i = input(u64, [2], values=[3, 18446744073709551616])"));
}

TEST(BugReports, ReproduceTheLayoutOfAnInput) {
  const Tensor memory = counting({24});
  const std::vector<Tensor> outputs{memory.reshape({4, 6}).T().flip(0) + 3};
  const ExtractedGraph recording = extract_graph(outputs, Views::AsEvaluated);
  const std::string text = to_tv(recording.graph, recording.scalars);
  EXPECT_THAT(text, HasSubstr("input(i32, [24]).as_strided([6, 4], [-1, 6], 5)"));
  expect_same(Program::parse(text).record({&memory, 1}), outputs, text);
}

TEST(BugReports, SpellAScatterWithTwoIndices) {
  const auto input = [](int64_t buffer, const Dims& shape) {
    return GraphNode{
        {Primitive::Input, DType::I32, shape, pack(attribute::Input{buffer, 0, Shape(shape).strides})}};
  };
  const auto result = [&](IndexMode mode) {
    const GraphNode put{{Primitive::Put, DType::I32, {2, 3}, pack(attribute::Indexing{0, 2, mode})},
                        {0, 1, 2, 3}};
    const Graph graph{{input(0, {2, 3}), input(1, {2}), input(2, {2}), input(3, {2}), put}, {{4}}};
    const std::vector<Tensor> inputs{counting({2, 3}), Tensor::from<int32_t>({0, 1}),
                                     Tensor::from<int32_t>({1, -1}), Tensor::from<int32_t>({8, 9})};
    return Program::parse(to_tv(graph, {})).record(inputs)[0].to_vector<int32_t>();
  };
  EXPECT_THAT(result(IndexMode::Raise), testing::ElementsAre(0, 8, 2, 3, 4, 9));
  EXPECT_THAT(result(IndexMode::Skip), testing::ElementsAre(0, 8, 2, 3, 4, 5));
}

/// Such a stage refuses a chain that computes.
bool prints_index_map(const Stage& stage) { return stage.name.starts_with("map-"); }

TEST(Dump, NamesStayText) {
  const Tensor x = Tensor::input(DType::F32, {2, 3}), y = x.T(), z = y + 1, w = abs(z);
  const DumpOptions options{.labels = {{x, "<b>\"&\n*/\xFF"}, {y, "abs"}, {z, "if"}, {w, "2nd"}}};
  for (const Stage& stage : stages())
    EXPECT_THAT(dump({prints_index_map(stage) ? y : w}, stage.name, options), Not(HasSubstr("<b>")))
        << stage.name;
  EXPECT_EQ(Program::parse(dump({w}, "graph", options)).outputs()[0].name, "_2nd");
  EXPECT_FALSE(llvm::errorToBool(llvm::json::parse(dump({w}, "json", options)).takeError()));
}

TEST(Dump, ShowsEveryStageOfOddTensorsAndRunsNothing) {
  const int64_t launches = stats().launches;
  for (const char* text :
       {"x = input(f32, [0, 3]); output(x.T)", "x = input(c128, []); output(x, arange(3), 2)",
        "x = input(u8, [2] * 40); output(x.T.flatten())"}) {
    const Program program = Program::parse(text);
    for (const Stage& stage : stages()) {
      if (prints_index_map(stage) && program.outputs().size() > 1) continue;
      EXPECT_THAT(program.dump(stage.name), testing::EndsWith("\n")) << stage.name;
    }
  }
  EXPECT_EQ(stats().launches, launches);
}

}  // namespace
}  // namespace tvjit
