// What the fuser makes of programs, with no device.
#include "compiler/fuse/plan.h"

#include <filesystem>
#include <fstream>
#include <sstream>

#include <gmock/gmock.h>

#include "compiler/nest/generalize.h"
#include "runtime/lazy/extract.h"
#include "tvjit/elementwise.h"
#include "tvjit/program.h"

namespace tvjit {
namespace {

Tensor input(const Dims& shape, DType type = DType::F32) { return Tensor::input(type, shape); }

Plan plan_of(const std::vector<Tensor>& outputs, Execution execution = Execution::Gpu) {
  return make_plan(extract_graph(outputs, Views::AsEvaluated).graph, execution);
}

MapSummary summary_of(const Tensor& output) {
  const Graph graph = extract_graph({&output, 1}, Views::AsRecorded).graph;
  return summarize(graph, graph.outputs[0].node);
}

bool is_plain(llvm::ArrayRef<Store> stores) {
  return llvm::none_of(roots_of(stores), [](Expr root) {
    return root->contains(Kind::NonNegative) || root->contains(Kind::Quotient) ||
           root->contains(Kind::Minimum);
  });
}

/// The share of the stores that run with no guard and no division.
double plain_share(const Tensor& output) {
  const Plan plan = plan_of({output});
  EXPECT_EQ(plan.steps.size(), 1);
  const Nest& nest = plan.steps[0].nest;
  double plain = 0;
  for (const Box& box : nest.boxes) {
    if (is_plain(box.stores))
      plain += static_cast<double>(volume_of(*nest.arena, box)->number * box.stores.size());
    for (const Piece& piece : box.pieces) {
      auto points = static_cast<double>(is_plain(piece.stores) ? piece.stores.size() : 0);
      for (int axis = 0; axis < box.rank(); ++axis)
        points *= static_cast<double>((piece.upper[axis] - piece.lower[axis])->number);
      plain += points;
    }
  }
  return plain / static_cast<double>(output.size());
}

TEST(Summary, NamesEachKindOfMap) {
  const Tensor x = input({4, 6}), index = input({3}, DType::I32);
  EXPECT_EQ(summary_of(x.T().flatten().slice(0, {.step = 4})).kind, MapKind::View);
  EXPECT_EQ(summary_of(concat({x.slice(0, {0, 2}), x.slice(0, {2})})).kind, MapKind::View);
  EXPECT_EQ(summary_of(x[{arange(2) * 2 + 1}]).kind, MapKind::View);
  EXPECT_EQ(summary_of(x.T().flatten()).kind, MapKind::Strided);
  EXPECT_EQ(summary_of(x.T().flatten()).shape, Shape({6, 4}, {1, 6}));
  EXPECT_EQ(summary_of(x.pad({{1, 2}})).kind, MapKind::Piecewise);
  EXPECT_EQ(summary_of(x.roll(2, 1)).kind, MapKind::Piecewise);
  EXPECT_EQ(summary_of(x.T().flatten().slice(0, {1})).kind, MapKind::General);
  EXPECT_EQ(summary_of(x.take(index + 1, 0)).kind, MapKind::Gather);
  EXPECT_EQ(summary_of(x + 1).kind, MapKind::Compute);
}

TEST(Plan, AResultThatIsAllOfAStoredValueIsNotCopied) {
  const Tensor changed = input({20, 6}).put(input({3}, DType::I32), input({3, 6}));
  const auto kernels = [](const std::vector<Tensor>& outputs) {
    return plan_of(outputs, Execution::Host).steps.size();
  };
  EXPECT_EQ(kernels({changed.reshape({4, 1, 30})}), kernels({changed}));
  EXPECT_EQ(plan_of({changed.flatten()}, Execution::Host).scratch_bytes, 0);
  // A part would keep the rest alive.
  EXPECT_EQ(kernels({changed.slice(0, {0, 2})}), kernels({changed}) + 1);
}

TEST(Plan, KeepsTheOrderOfAScatterUnlessItsIndicesMustDiffer) {
  const auto is_ordered = [](const Tensor& start) {
    const Tensor index = start + arange(0, 64, 1, start.dtype());
    return plan_of({input({200}).put(index, input({64}))}, Execution::Host).steps.back().nest.is_ordered;
  };
  EXPECT_FALSE(is_ordered(input({}, DType::I32)));
  EXPECT_TRUE(is_ordered(input({64}, DType::I32)));
  EXPECT_TRUE(is_ordered(input({}, DType::I8)));  // 100 and 100 + 56, which wraps to -100, are one element.
}

TEST(Plan, OrdersEveryAxisOfAScatterOnlyIfItsStridesOverlap) {
  const auto overlaps = [](const Tensor& index) {
    const Plan plan = plan_of({input({50, 8}).put_add(index, 1)}, Execution::Host);
    return plan.steps.back().nest.strides_overlap;
  };
  EXPECT_FALSE(overlaps(input({20, 3}, DType::I32)));
  EXPECT_TRUE(overlaps(arange(20).unsqueeze(1) + arange(3)));
}

TEST(Summary, AViewOfC128KeepsItsHalvesTogether) {
  const Tensor parts = input({4}, DType::C128).bitcast(DType::F64);
  const auto is_view = [](const Tensor& pairs) {
    return summary_of(pairs.bitcast(DType::C128)).kind == MapKind::View;
  };
  EXPECT_TRUE(is_view(parts.slice(0, {2})));
  EXPECT_FALSE(is_view(parts.slice(0, {.step = 2})));
  EXPECT_FALSE(is_view(parts.flip()));
  EXPECT_FALSE(is_view(parts.windows(0, 2)));
}

TEST(Summary, FindsStrideMapsOfATrillionElements) {
  const int64_t n = int64_t{1} << 20;
  const MapSummary summary = summary_of(input({n, n}).T().reshape({n / 32, 32 * n}).flip(0).T().flatten());
  EXPECT_EQ(summary.kind, MapKind::Strided);
  EXPECT_EQ(summary.shape, Shape({32, n, n / 32}, {1, n, -32}));
  EXPECT_EQ(summary.offset, n - 32);
}

TEST(Boxes, TheInteriorHasNoGuardAndNoDivision) {
  const Tensor x = input({4, 200, 200});
  const double interior = 200.0 * 200 / (206 * 206);
  for (const PadMode mode :
       {PadMode::Constant, PadMode::Edge, PadMode::Reflect, PadMode::Symmetric, PadMode::Wrap})
    EXPECT_GE(plain_share(x.pad({{0, 0}, {3, 3}, {3, 3}}, mode)), interior)
        << kPadModes[static_cast<int>(mode)];
  EXPECT_GE(plain_share(x.roll({30, 50}, {1, 2}).mT()), 1.0);
  EXPECT_GE(plain_share(x.pad({{0, 0}, {1, 1}, {1, 1}}).windows(1, 3).windows(2, 3).reshape({-1, 9})),
            198.0 * 198 / (200 * 200));
  EXPECT_GE(plain_share(concat({x.flatten(), x.T().flatten()})), 1.0);
  EXPECT_GE(plain_share(x.mT().flatten().slice(0, {7, -9})), 0.99);
}

TEST(Plan, AComputedIndexInRangeNeedsNoCheck) {
  const Tensor row = arange(64)[{kAll, kNewAxis}], x = input({64, 8}), table = input({256});
  const auto checks = [](const Tensor& output) {
    return to_string(plan_of({output}).steps.at(0).nest).find("checked") != std::string::npos;
  };
  EXPECT_FALSE(checks(x[{row, arange(8) ^ (row & 7)}]));
  EXPECT_FALSE(checks(x[{(arange(64) * 3 + 1) % 64}]));
  EXPECT_FALSE(checks(x[{arange(64) * arange(64) % 64}]));
  EXPECT_FALSE(checks(table[{input({100}, DType::U8)}]));
  EXPECT_TRUE(checks(x[{arange(64) + 1}]));
}

TEST(Plan, IndicesThatMoveNothingAreCheckedOnceEach) {
  const Tensor rows = input({1, 1000}).broadcast_to({3, 1000}).take(input({6}, DType::I32), 0);
  const Plan plan = plan_of({rows.reshape({48, -1}).T()});
  const Box& check = plan.steps.at(0).nest.boxes.back();
  EXPECT_EQ(check.stores[0].kind, StoreKind::Discard);
  EXPECT_EQ(volume_of(*plan.steps[0].nest.arena, check)->number, 6);
}

TEST(Plan, AScatteredGatherIsStoredForALargerOne) {
  constexpr int64_t kMany = 4'000'000;
  const auto kernels = [](const Tensor& first, int64_t picks) {
    return plan_of({first.take(input({picks}, DType::I32), 0)}).steps.size();
  };
  const Tensor index = input({kMany}, DType::I32), first = input({kMany}).take(index, 0);
  EXPECT_EQ(kernels(first, 2 * kMany), 2);
  EXPECT_EQ(kernels(first, kMany), 1);
  EXPECT_EQ(kernels(concat({first, input({kMany})}), 2 * kMany), 1);
  EXPECT_EQ(kernels(input({1000}).take(index, 0), 2 * kMany), 1);
  EXPECT_EQ(kernels(input({kMany, 64}).take(index, 0), 2 * kMany), 1);
}

TEST(Plan, ARunFromALoadedPositionHasAnAffinePiece) {
  const Plan plan = plan_of({input({4096})[{input({}, DType::I64) + arange(512)}]});
  const Piece& piece = plan.steps.at(0).nest.boxes.at(0).pieces.at(0);
  EXPECT_EQ(constant_of(stride_along(piece.stores[0].value[0], 0).value()), 1);
}

TEST(Plan, SharedWorkIsDoneOnce) {
  const Tensor shared = exp(input({64, 64}));
  const auto exponentials = [](const Plan& plan) {
    int count = 0;
    for (const Step& step : plan.steps)
      for (const Box& box : step.nest.boxes)
        for (Expr node : nodes_under(roots_of(box.stores), Kind::Apply))
          count += static_cast<Op>(node->number) == Op::Exp ? 1 : 0;
    return count;
  };
  const Plan together = plan_of({shared + 1, shared * 2, shared}),
             apart = plan_of({shared + 1, shared.T() * 2});
  EXPECT_EQ(together.steps.size(), 1);
  EXPECT_EQ(exponentials(together), 1);
  EXPECT_EQ(exponentials(apart), 1);
}

TEST(Plan, ScratchIsReusedAlongAChain) {
  Tensor x = input({64, 64});
  for (int round = 0; round < 50; ++round)
    x = x.roll(1, 0) + x.roll(-1, 0) + x.roll(1, 1) + x.roll(-1, 1) + x;
  const Plan plan = plan_of({x});
  EXPECT_GT(plan.steps.size(), 10);
  EXPECT_EQ(plan.scratch_bytes, 2 * 64 * 64 * 4);
}

TEST(Plan, IndicesAreWideOnlyWhereTheyMustBe) {
  const auto is_wide = [](const Tensor& output) { return plan_of({output}).steps.at(0).nest.is_wide; };
  const Tensor huge = input({1 << 17, 1 << 16}, DType::U8);
  EXPECT_FALSE(is_wide(input({1 << 14, 1 << 14}).T()));
  EXPECT_FALSE(is_wide(huge[-1]));
  EXPECT_TRUE(is_wide(huge[{kAll, 0}]));
  EXPECT_TRUE(is_wide(arange(4) * (int64_t{1} << 40)));
}

TEST(Plan, EachWorkloadIsOneKernelWithNoIntermediate) {
  int count = 0;
  for (const auto& file : std::filesystem::directory_iterator(TVJIT_SOURCE_DIR "/tools/bench/workloads")) {
    if (file.is_directory()) continue;
    std::stringstream text;
    text << std::ifstream(file.path()).rdbuf();
    const Program program = Program::parse(text.str());
    std::vector<Tensor> inputs;
    for (const auto& declared : program.inputs()) inputs.push_back(input(declared.shape, declared.dtype));
    for (const Execution execution : {Execution::Host, Execution::Gpu}) {
      const Plan plan = plan_of(program.record(inputs), execution);
      EXPECT_EQ(plan.steps.size(), 1) << file;
      EXPECT_EQ(plan.scratch_bytes, 0) << file;
    }
    ++count;
  }
  EXPECT_GE(count, 24);
}

TEST(Generalize, OnlyWhatHasChangedBecomesAParameter) {
  const auto crop = [](int64_t rows, int64_t columns) {
    return plan_of({input({8, 100, 128})[{kAll, Slice{0, rows}, Slice{0, columns}}]});
  };
  const Plan first = crop(20, 48), second = crop(20, 80);
  const NestPattern before(first.steps[0].nest), after(second.steps[0].nest);
  ASSERT_EQ(before.structure(), after.structure());

  const Assumptions shared = after.weaken(before.first_assumptions());
  const Nest nest = after.generalize(shared);
  const Box& box = nest.boxes.at(0);
  EXPECT_EQ(constant_of(box.extents[1]), 20);
  EXPECT_EQ(constant_of(box.extents[2]), std::nullopt);
  EXPECT_EQ(known_divisor(box.extents[2]), 16);
  EXPECT_EQ(evaluate(box.extents[2], before.parameters(shared)), 48);
  EXPECT_EQ(Evaluator(box.stores[0].offset)({1, 2, 3}, after.parameters(shared)), 20 * 80 + 2 * 80 + 3);
}

TEST(Generalize, NumbersShareAParameterUntilTheyPart) {
  const auto transposed = [](int64_t rows, int64_t columns) {
    return plan_of({input({4, rows, columns}).transpose(1, 2) + 1});
  };
  const Plan small = transposed(768, 768), large = transposed(1024, 1024), oblong = transposed(1024, 640);
  const NestPattern first(small.steps[0].nest), second(large.steps[0].nest), third(oblong.steps[0].nest);

  const Assumptions square = second.weaken(first.first_assumptions()), any = third.weaken(square);
  const Nest before = second.generalize(second.sharpen(square)), after = third.generalize(third.sharpen(any));
  EXPECT_EQ(before.boxes[0].extents[1], before.boxes[0].extents[2]);
  EXPECT_EQ(evaluate(after.boxes[0].extents[1], third.parameters(any)), 640);
  EXPECT_EQ(evaluate(after.boxes[0].extents[2], third.parameters(any)), 1024);
  EXPECT_EQ(Evaluator(after.boxes[0].stores[0].offset)({1, 2, 3}, third.parameters(any)),
            (640 + 2) * 1024 + 3);
}

}  // namespace
}  // namespace tvjit
