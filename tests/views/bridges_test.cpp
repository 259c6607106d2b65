#include "tvjit/bridges.h"

#include <gmock/gmock.h>

namespace tvjit {
namespace {

TEST(Bridges, ViewsKeepTheAddresses) {
  short pixels[16] = {};
  const FullTensorWrap<short, 2> frame(pixels + 8, {-16, 2}, {2, 3});
  EXPECT_EQ(&as_view(frame).at({1, 2}), frame.ptr(1, 2));
  EXPECT_EQ(as_wrap<2>(as_view(frame).slice_dim(1, 1, 3)).ptr(1, 1), frame.ptr(1, 2));
  const FixedTensorView<short, layout::TensorNCHW> planes(pixels, {1, 2, 2, 4});
  EXPECT_EQ(&as_view(planes).at({0, 1, 0, 3}), &planes.at({0, 1, 0, 3}));
  EXPECT_THROW(as_wrap<3>(as_view(frame)), ValueError);
}

TEST(Bridges, AnOddPitchGoesThroughBytes) {
  struct Rgb {
    uint8_t r, g, b;
  };
  const uint8_t bytes[16] = {};
  const FullTensorWrap<const Rgb, 2> frame(bytes, {8, 3}, {2, 2});
  EXPECT_THAT([&] { as_view(frame); }, testing::ThrowsMessage<ValueError>(testing::HasSubstr("as_bytes")));
  EXPECT_EQ(&as_bytes(frame).at({1, 1, 2}), &frame.ptr(1, 1)->b);
}

}  // namespace
}  // namespace tvjit
