// Looks at the kernels for given machines, without running them.

#include <gmock/gmock.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/FileUtilities.h>
#include <llvm/Support/Program.h>

#include "compiler/driver/lower.h"
#include "compiler/fuse/plan.h"
#include "compiler/nest/generalize.h"
#include "runtime/lazy/extract.h"
#include "tvjit/elementwise.h"

namespace tvjit {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

const HostTarget kArm{.triple = "aarch64-unknown-linux-gnu", .cpu = "generic", .features = "+neon"};
const HostTarget kWide{.triple = "x86_64-unknown-linux-gnu",
                       .cpu = "icelake-server",
                       .features = "+avx2,+avx512f,+avx512bw,+avx512vl,+avx512vbmi",
                       .vector_bytes = 64,
                       .threads = 8};

Tensor input(DType type, const Dims& shape) { return Tensor::input(type, shape); }

std::string ir_of(const Tensor& output, const HostTarget& target) {
  const Plan plan = make_plan(extract_graph({&output, 1}, Views::AsEvaluated).graph, Execution::Host);
  return print(lower(at_first_sight(plan.steps.back().nest).first, target).kernel, target).text;
}

int count(const std::string& text, llvm::StringRef part) {
  return static_cast<int>(llvm::StringRef(text).count(part));
}

TEST(HostTarget, AnAlignedTransposeStreamsRegisterTiles) {
  const std::string ir = ir_of(input(DType::F32, {4096, 4096}).T(), kWide);
  EXPECT_THAT(ir, HasSubstr("tiles of [16, 16]; stores are streamed"));
  EXPECT_EQ(count(ir, "shufflevector"), 16 * 4);
  EXPECT_EQ(count(ir, "!nontemporal"), 16);
}

TEST(HostTarget, RaggedRowsAreStagedAndSmallOutputsStayInCache) {
  EXPECT_THAT(ir_of(input(DType::F16, {4001, 4003}).T(), kWide), HasSubstr("stores are staged"));
  EXPECT_THAT(ir_of(input(DType::F16, {401, 403}).T(), kWide), Not(HasSubstr("!nontemporal")));
}

TEST(HostTarget, AShortTableIsHeldInRegisters) {
  EXPECT_THAT(ir_of(input(DType::U8, {500, 200}).take(input(DType::I64, {300}), 1), kWide),
              HasSubstr("vpermi2var"));
}

TEST(HostTarget, TheChunksOfARowAreAlike) {
  EXPECT_THAT(ir_of(input(DType::F32, {3000, 4200}).flip(1), kWide), HasSubstr("in chunks of [1, 1408]"));
}

TEST(HostTarget, ElementsOfALongTableArePrefetchedThroughAnyMap) {
  const Tensor indices = input(DType::I32, {4'000'000});
  const auto prefetches = [&](int64_t entries) {
    return count(ir_of(input(DType::F32, {entries}).repeat(3, 0).take(indices, 0), kWide),
                 "call void @llvm.prefetch");
  };
  EXPECT_GE(prefetches(9'000'000), 16);
  EXPECT_LT(prefetches(90'000), 16);
}

TEST(HostTarget, OutputsThatFitInL3AreNotStreamed) {
  HostTarget target = kWide;
  const Tensor output = input(DType::F32, {1600, 1600}).T();
  EXPECT_THAT(ir_of(output, target), HasSubstr("stores are streamed"));
  target.l3_bytes *= 2;
  EXPECT_THAT(ir_of(output, target), HasSubstr("stores are cached, loads prefetched"));
}

TEST(HostTarget, LongRunsThroughADivisionAreLoadedAsVectors) {
  const Tensor skewed = input(DType::F32, {500, 500}).pad({{0, 0}, {1, 0}}).reshape({501, 500}).slice(0, {1});
  EXPECT_THAT(ir_of(skewed, kWide), AllOf(HasSubstr("load <16 x float>"), Not(HasSubstr("gather"))));
}

TEST(HostTarget, EachPartOfAStackIsComputedOnce) {
  const Tensor x = input(DType::F32, {4096});
  const std::string ir = ir_of(stack({sqrt(x), floor(x)}, 1), kWide);
  EXPECT_THAT(ir, HasSubstr("tiles of [16, 2]"));
  EXPECT_EQ(count(ir, "call <16 x float> @llvm.sqrt"), 1);
}

TEST(HostTarget, KernelsCompileForAArch64) {
  const Tensor rows = input(DType::F32, {3001, 1003});
  const Tensor index = input(DType::I32, {777});
  for (const Tensor& output :
       {input(DType::U8, {4001, 4003}).T(), exp(rows.take(index, 1)).astype(DType::F16),
        rows.pad({{0, 0}, {3, 3}}), rows.put_add(index, input(DType::F32, {777, 1003}))}) {
    llvm::SmallString<128> path;
    int descriptor = -1;
    ASSERT_FALSE(llvm::sys::fs::createTemporaryFile("kernel", "ll", descriptor, path));
    const llvm::FileRemover remover(path);
    llvm::raw_fd_ostream(descriptor, /*shouldClose=*/true) << ir_of(output, kArm);
    const std::string triple = "-mtriple=" + kArm.triple;
    EXPECT_EQ(
        llvm::sys::ExecuteAndWait(TVJIT_LLC, {TVJIT_LLC, triple, "-filetype=obj", "-o=/dev/null", path}), 0);
  }
}

}  // namespace
}  // namespace tvjit
