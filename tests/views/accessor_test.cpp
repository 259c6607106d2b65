#include <nvrtc.h>
#include <sys/mman.h>

#include <numeric>
#include <set>

#include <gtest/gtest.h>

#include "tests/views/accessors.h"

namespace tvjit::testing {
namespace {

struct Int2 {
  int x, y;
};
struct Int3 {
  int x, y, z;
};
struct Int4 {
  int x, y, z, w;
};

static_assert(std::is_same_v<LongIndex, int64_t>);
static_assert((Tensor4DCoord(1, 2, 3, 4) * Coord<4>(1 << 14)).product() == 24 * (LongIndex{1} << 56));
static_assert(Coord<3>(9, -1, 4).clamp(Coord<3>(5)).slice<2>(1) == Coord<2>(0, 4));
static_assert(Coord<1>(3).dot({2}) == 6);
static_assert(layout::TensorNHWC::packed({4, 1 << 15, 1 << 15, 3})({3, 0, 0, 1}) ==
              9 * (LongIndex{1} << 30) + 1);
static_assert(!std::is_convertible_v<FullTensorWrap<const float, 2>, FullTensorWrap<float, 2>>);

constexpr Tensor4DCoord kExtent(2, 3, 5, 8);

void for_each_coord(const Tensor4DCoord& extent, const auto& visit) {
  for (int n = 0; n < extent.n(); ++n)
    for (int h = 0; h < extent.h(); ++h)
      for (int w = 0; w < extent.w(); ++w)
        for (int c = 0; c < extent.c(); ++c) visit(Tensor4DCoord(n, h, w, c));
}

template <class Layout>
struct ImageLayout : ::testing::Test {};
using ImageLayouts = ::testing::Types<layout::TensorNHWC, layout::TensorNCHW, layout::TensorNCxHWx<4>>;
TYPED_TEST_SUITE(ImageLayout, ImageLayouts);

TYPED_TEST(ImageLayout, PackedFillsItsCapacity) {
  const FixedTensorView<float, TypeParam> view(nullptr, kExtent);
  std::set<LongIndex> offsets;
  for_each_coord(kExtent, [&](const Tensor4DCoord& at) { offsets.insert(view.offset(at)); });
  EXPECT_EQ(std::ssize(offsets), view.size());
  EXPECT_EQ(*offsets.begin(), 0);
  EXPECT_EQ(*offsets.rbegin(), view.size() - 1);
  EXPECT_EQ(view.capacity(), view.size());
  EXPECT_EQ(view.subview({2, 0, 5, 8}).capacity(), 0);
}

TYPED_TEST(ImageLayout, SubviewStartsAnywhere) {
  float data[kExtent.product()] = {};
  const FixedTensorView<float, TypeParam> view(data, kExtent);
  const Tensor4DCoord origin(1, 1, 2, 3);
  const auto part = view.subview(kExtent - origin, origin);
  for_each_coord(part.extent(), [&](const Tensor4DCoord& at) { EXPECT_EQ(&part[at], &view[origin + at]); });
  EXPECT_FALSE(part.contains({0, 0, 0, 5}));
  EXPECT_FALSE(part.contains({0, -1, 0, 0}));
}

TEST(FullTensorWrap, SubscriptsRunFromTheLastAxis) {
  int data[120] = {};
  EXPECT_EQ((&FullTensorWrap<int, 1>(data, {8}, {60})[3]), data + 6);
  EXPECT_EQ((&FullTensorWrap<int, 3>(data, {80, 20, 4}, {3, 4, 5})[Int3{3, 2, 1}]), data + 33);
  EXPECT_EQ((&FullTensorWrap<int, 4>(data, {240, 80, 20, 4}, {2, 3, 4, 5})[Int4{4, 3, 2, 1}]), data + 119);
  EXPECT_EQ((&FullTensorWrap<int, 5>(data, {64, 32, 16, 8, 4}, {2, 2, 2, 2, 2})[{1, 1, 0, 1, 0}]), data + 11);
}

TEST(FullTensorWrap, ReachesPastFourGigabytes) {
  constexpr size_t kPitch = size_t{1} << 30;
  void* memory = mmap(nullptr, 6 * kPitch, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ASSERT_NE(memory, MAP_FAILED);
  const int strides[] = {kPitch, 1};
  EXPECT_EQ((FullTensorWrap<char, 2>(memory, strides, {6, 8}).ptr(5, 7)),
            static_cast<char*>(memory) + 5 * kPitch + 7);
  EXPECT_EQ((FullTensorWrap<char, 2>(memory, {5 * kPitch, 1}, {2, 8}).ptr(1)),
            static_cast<char*>(memory) + 5 * kPitch);
  munmap(memory, 6 * kPitch);
}

TEST(Accessors, KernelBodyRunsOnTheHost) {
  float values[32];
  std::iota(std::begin(values), std::end(values), 0.0F);
  float frame[2][3] = {};
  const Arguments arguments{{values, {1, 2, 2, 6}},
                            {values, {2}, {2, 2}},
                            {values, layout::ColumnMajor(2)},
                            {frame, {12, 4}, {2, 2}}};
  shade(arguments, Int2{0, 1});
  shade(arguments, Int2{2, 1});
  EXPECT_EQ(frame[1][0], 25 * 3 + 1);
  EXPECT_EQ(frame[1][2], 0);
}

TEST(Accessors, CompileUnderNvrtc) {
  nvrtcProgram program = nullptr;
  ASSERT_EQ(
      nvrtcCreateProgram(&program, "#include \"tests/views/kernel.cu\"", "main.cu", 0, nullptr, nullptr),
      NVRTC_SUCCESS);
  const char* options[] = {"-I" TVJIT_SOURCE_DIR, "-I" TVJIT_SOURCE_DIR "/include"};
  EXPECT_EQ(nvrtcCompileProgram(program, 2, options), NVRTC_SUCCESS);
  size_t size = 0;
  nvrtcGetProgramLogSize(program, &size);
  std::string log(size, '\0');
  nvrtcGetProgramLog(program, log.data());
  EXPECT_STREQ(log.c_str(), "");
  nvrtcDestroyProgram(&program);
}

}  // namespace
}  // namespace tvjit::testing
