#include "tvjit/kernel.h"

#include <numeric>

#include "tests/runtime/cuda_fixture.h"
#include "tvjit/elementwise.h"
#include "tvjit/index_map.h"

namespace tvjit {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;
using Ints = std::vector<int32_t>;

/// A block for each row.
constexpr const char* kCopy = R"(
template <class T, class X>
__device__ void copy(tvjit::FullTensorWrap<T, 2> out, X x) {
  static_assert(X::kRank == 2);
  for (int k = threadIdx.x; x.contains(blockIdx.x, k); k += blockDim.x) *out.ptr(blockIdx.x, k) = x(blockIdx.x, k);
})";

class CudaKernel : public OnGpu {
 protected:
  static Tensor counting(const Dims& shape) {
    Ints values(count_elements(shape));
    std::iota(values.begin(), values.end(), 0);
    return Tensor::from_host(values.data(), DType::I32, shape, gpu);
  }
  static Ints ints(const Tensor& x) { return x.astype(DType::I32).to_vector<int32_t>(); }
  /// Whether compiled, or left on disk by an earlier run.
  static int64_t kernels_loaded() { return stats().compiles + stats().disk_hits; }

  void copy_into(const Tensor& out, const Tensor& x) const {
    copy.launch({.grid = {x.shape()[0]}, .block = {32}}, {writable(out), x});
  }
  [[nodiscard]] Tensor copied(const Tensor& x) const {
    const Tensor out = Tensor::empty(x.dtype(), x.shape(), gpu);
    copy_into(out, x);
    return out;
  }

  const Kernel copy{kCopy, "copy"};
};

TEST_F(CudaKernel, AnAccessorGivesWhatEvaluationDoesWithOneLaunchAndNoBuffer) {
  const Tensor x = counting({6, 8}), index = Tensor::from<int64_t>({4, -1, 0}, gpu);
  const Tensor halves = x.astype(DType::F16).copy(), brains = x.astype(DType::BF16).copy();
  for (const Tensor& lazy : {x.flip(0).transpose(0, 1).reshape({4, 12}),
                             x.pad({{1, 2}, {3, 0}}, PadMode::Reflect), concat({x.roll(3, 1), x * 2 - 7}, 0),
                             x.take(index, 0) + x.take(index, 1).slice(0, {0, 3}).slice(1, {0, 1}),
                             halves * 0.5 + 1, brains.flip(1), x % 3 == 0, x.bitcast(DType::U8),
                             sqrt(x.astype(DType::F64)), arange(12).reshape({3, 4}), x.slice(1, {0, 0})}) {
    SCOPED_TRACE(to_string(lazy.shape()));
    const Tensor out = Tensor::empty(lazy.dtype(), lazy.shape(), gpu);
    const Stats before = stats();
    copy_into(out, lazy);
    EXPECT_EQ(stats().launches - before.launches, 1);
    EXPECT_EQ(stats().allocations, before.allocations);
    EXPECT_EQ(out.to(Device::cpu()).astype(DType::F64).to_vector<double>(),
              lazy.to(Device::cpu()).astype(DType::F64).to_vector<double>());
  }
}

TEST_F(CudaKernel, AnAccessorTakesCoordinatesPast32Bits) {
  const Kernel last(R"(
template <class X>
__device__ void last(tvjit::FullTensorWrap<int, 1> out, X x) { *out.ptr(0) = x(x.shape(0) - 1); })",
                    "last");
  const Tensor x = counting({3}), out = Tensor::empty(DType::I32, {1}, gpu);
  for (const int64_t count : {int64_t{5}, int64_t{7}, int64_t{1} << 33}) {
    last.launch({}, {writable(out), x.repeat(count, 0)});
    EXPECT_EQ(ints(out), Ints{2});
    last.launch({}, {writable(out), x.slice(0, {1, 2}).broadcast_to({count})});
    EXPECT_EQ(ints(out), Ints{1});
  }
}

TEST_F(CudaKernel, TakesTheSourceOfAMap) {
  const Tensor out = Tensor::empty(DType::I64, {2}, gpu);
  Kernel(IndexMap(Shape({2}, {3}), 4).source(Language::Cuda) + R"(
__device__ void f(tvjit::FullTensorWrap<long long, 1> out) { tvjit_generated(threadIdx.x, out.ptr(threadIdx.x)); })",
         "f")
      .launch({.block = {2}}, {writable(out)});
  EXPECT_EQ(ints(out), (Ints{4, 7}));
}

TEST_F(CudaKernel, AScatterIsEvaluatedFirst) {
  const Tensor lazy = counting({2, 2}).put(Tensor::from<int32_t>({0}, gpu), 9) + 1;
  EXPECT_EQ(ints(copied(lazy)), (Ints{10, 10, 3, 4}));
}

TEST_F(CudaKernel, TakesNumbersMemoryAndSharedMemory) {
  const Kernel kernel(R"(
template <class One>
__device__ void mix(double scale, tvjit::FullTensorWrap<const int, 1> x, bool flips,
                    tvjit::FullTensorWrap<float, 1> out, One one, long long shift) {
  extern __shared__ int staged[];
  const int k = threadIdx.z, last = x.shapes()[0] - 1;
  staged[k] = x[tvjit::Coord<1, tvjit::LongIndex>(k)];
  __syncthreads();
  *out.ptr(k) = staged[flips ? last - k : k] * scale + one() + shift;
})",
                      "mix");
  const Tensor out = Tensor::empty(DType::F32, {3}, gpu), one = counting({2}).slice(0, {1, 2}).squeeze();
  const LaunchOptions options{.block = {1, 1, 3}, .shared_bytes = 60'000};
  kernel.launch(options, {0.5, readable(counting({6}).slice(0, {1, 6, 2})), true, writable(out), one, -10});
  EXPECT_EQ(out.to_vector<float>(), (std::vector{-6.5F, -7.5F, -8.5F}));
  kernel.launch(options, {2.0, readable(arange(0, 3, 1, DType::I32)), false, writable(out.flip(0)), one, 0});
  EXPECT_EQ(out.to_vector<float>(), (std::vector{5.F, 3.F, 1.F}));
}

TEST_F(CudaKernel, NewDataAndNumbersCompileNothingEvenInAnotherKernelOfTheSameText) {
  const Tensor first = copied(counting({3, 5}).transpose(0, 1) ^ 1);
  const int64_t before = kernels_loaded();
  const Tensor second = copied(counting({3, 5}).transpose(0, 1) ^ 2);
  Kernel(kCopy, "copy").launch({.grid = {5}}, {writable(first), counting({3, 5}).transpose(0, 1) ^ 3});
  EXPECT_EQ(kernels_loaded(), before);
  EXPECT_EQ(second.to_vector<int32_t>()[1], 5 ^ 2);
  EXPECT_EQ(first.to_vector<int32_t>()[1], 5 ^ 3);
}

TEST_F(CudaKernel, AKernelOfOtherTextIsNotMistakenForIt) {
  const Tensor x = counting({1, 2}), out = copied(x);
  std::string other = kCopy;
  other.replace(other.find("= x("), 4, "= -x(");
  Kernel(other, "copy").launch({}, {writable(out), x});
  EXPECT_EQ(ints(out), (Ints{0, -1}));
}

TEST_F(CudaKernel, ChangingShapesShareAFewKernels) {
  const int64_t before = kernels_loaded();
  for (int64_t rows = 3; rows < 43; ++rows) {
    const int64_t columns = 50 - rows;
    const Ints found = ints(copied(counting({rows, columns}).transpose(0, 1).pad({{0, 0}, {0, 1}})));
    for (int64_t k = 0; k < std::ssize(found); ++k)
      ASSERT_EQ(found[k], k % (rows + 1) == rows ? 0 : k % (rows + 1) * columns + k / (rows + 1)) << rows;
  }
  EXPECT_LE(kernels_loaded() - before, 3);
}

TEST_F(CudaKernel, RunsOnTheCurrentStreamAfterTheWorkOfOthers) {
  const UserStream first, second;
  const Tensor x = first.run([&] { return (counting({2, 2}) + 1).eval(); });
  if (sim) sim->hold(second.handle, true);
  const Tensor out = Tensor::empty(DType::I32, {2, 2}, gpu);
  second.run([&] { copy_into(out, x.flip(1)); });
  if (sim) {
    const PrimaryContext context;
    EXPECT_EQ(driver_function<decltype(cuStreamQuery)>("cuStreamQuery")(second.handle), CUDA_ERROR_NOT_READY);
    sim->hold(second.handle, false);
  }
  first.run([&] { x.assign(0); });
  EXPECT_EQ(ints(out), (Ints{2, 1, 4, 3}));
}

TEST_F(CudaKernel, ABadIndexInAnAccessorIsAnErrorAndTheGpuStaysUsable) {
  const Tensor x = counting({4, 2}), good = Tensor::from<int32_t>({3}, gpu),
               bad = Tensor::from<int32_t>({17}, gpu);
  const Kernel add(R"(
template <class A, class B>
__device__ void add(tvjit::FullTensorWrap<int, 1> out, A a, B b) { *out.ptr(0) = a(0, 0) + b(0, 1); })",
                   "add");
  const Tensor out = Tensor::empty(DType::I32, {1}, gpu);
  const auto run = [&](const Tensor& a, const Tensor& b) {
    add.launch({}, {writable(out), x.take(a, 0), x.take(b, 0)});
    synchronize(gpu);
  };
  EXPECT_THAT([&] { run(good, bad); }, ThrowsMessage<IndexError>(AllOf(HasSubstr("17"), HasSubstr("4"))));
  EXPECT_THAT([&] { run(bad, good); }, ThrowsMessage<IndexError>(HasSubstr("17")));
  run(good, good);
  EXPECT_EQ(ints(out), Ints{13});
}

TEST_F(CudaKernel, ReadsComeBeforeWritesThatOverlapThem) {
  const Tensor x = counting({3, 3}), earlier = x + 100;
  copy_into(x, x.transpose(0, 1));
  EXPECT_EQ(ints(x), (Ints{0, 3, 6, 1, 4, 7, 2, 5, 8}));
  copy_into(x, x.flip(0) * 2);
  EXPECT_EQ(ints(x), (Ints{4, 10, 16, 2, 8, 14, 0, 6, 12}));
  EXPECT_EQ(ints(earlier), (Ints{100, 101, 102, 103, 104, 105, 106, 107, 108}));

  const Tensor line = counting({4});
  Kernel(R"(
__device__ void serial(tvjit::FullTensorWrap<int, 1> out, tvjit::FullTensorWrap<const int, 1> x) {
  for (int k = 0; k < 4; ++k) *out.ptr(k) = *x.ptr(k);
})",
         "serial")
      .launch({}, {writable(line), readable(line.flip(0))});
  EXPECT_EQ(ints(line), (Ints{3, 2, 1, 0}));
}

TEST_F(CudaKernel, WritingAValueLeavesItsSourceAlone) {
  const Tensor x = counting({2, 2}), value = x + 1;
  copy_into(value.slice(0, {0, 1}), x.slice(0, {1, 2}) * 10);
  EXPECT_EQ(ints(value), (Ints{20, 30, 3, 4}));
  EXPECT_EQ(ints(x), (Ints{0, 1, 2, 3}));
}

TEST_F(CudaKernel, ACompileErrorGivesTheUsersLine) {
  const Kernel kernel("template <class X>\n__device__ void f(X x) {\n  x(0) + missing;\n}", "f", "mine.cu");
  EXPECT_THAT([&] { kernel.launch({}, {counting({2})}); },
              ThrowsMessage<DeviceError>(AllOf(HasSubstr("mine.cu(3)"), HasSubstr("missing"))));
}

TEST_F(CudaKernel, RefusesWhatItCannotRun) {
  const Tensor x = counting({2, 2}), out = Tensor::empty(DType::I32, {2, 2}, gpu);
  const auto refuses = [](const auto& work, const char* why) {
    EXPECT_THAT(work, ThrowsMessage<std::exception>(HasSubstr(why)));
  };
  refuses([&] { copy.launch({.block = {64, 32}}, {writable(out), x}); }, "1024 threads");
  refuses([&] { copy.launch({.grid = {1, 70'000}}, {writable(out), x}); }, "65535");
  refuses([&] { copy_into(out, x.to(Device::cpu())); }, "one is on cpu");
  refuses([&] { copy_into(out.slice(0, {0, 1}).broadcast_to({2, 2}), x); }, "overlap");
  refuses([&] { copy_into(out, Tensor::input(DType::I32, {2, 2}, gpu)); }, "have elements");
  refuses([&] { copy_into(out, x.bitcast(DType::C64)); }, "cannot take c64");
  refuses([] { Kernel(kCopy, "switch"); }, "reserved");
}

TEST_F(CudaKernel, AnEmptyGridLaunchesNothing) {
  const Tensor x = counting({0, 2});
  const int64_t before = stats().launches;
  EXPECT_EQ(copied(x).shape(), x.shape());
  EXPECT_EQ(stats().launches, before);
}

}  // namespace
}  // namespace tvjit
