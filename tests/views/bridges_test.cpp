#include "tvjit/bridges.h"

#include <gmock/gmock.h>

namespace tvjit {
namespace {

using testing::ElementsAre;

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

TEST(Bridges, APitchedFrameEntersATensorAndLeavesIt) {
  short pixels[] = {0, 1, 2, -1, 10, 11, 12, -1};
  const int64_t launches = stats().launches;
  const Tensor turned = borrow(FullTensorWrap<short, 2>(pixels, {8, 2}, {2, 3})).T();
  EXPECT_EQ((as_wrap<short, 2>(turned).ptr(2, 1)), pixels + 6);
  EXPECT_EQ(stats().launches, launches);
  EXPECT_THAT(turned.to_vector<short>(), ElementsAre(0, 10, 1, 11, 2, 12));
  EXPECT_THROW((as_wrap<short, 3>(turned)), ValueError);
  EXPECT_THROW((as_wrap<float, 2>(turned)), TypeError);
}

TEST(Bridges, BytesAtAnOddPitchBecomeWiderElements) {
  const uint8_t bytes[] = {1, 0, 2, 0, 99, 3, 0, 0, 1};
  const Tensor raw = Tensor::borrow(as_bytes(FullTensorWrap<const uint16_t, 2>(bytes, {5, 2}, {2, 2})));
  EXPECT_THAT(raw.bitcast(DType::U16).squeeze(-1).to_vector<uint16_t>(), ElementsAre(1, 2, 3, 256));
}

/// Packed images whose elements count up from 1 in the order (n, h, w, c), with zeros in any spare room.
template <class Layout>
std::vector<int> numbered(const Tensor4DCoord& extent) {
  const Layout layout = Layout::packed(extent);
  std::vector<int> data(layout.capacity(extent));
  const int c = extent.c();
  const int w = extent.w();
  const int h = extent.h();
  for (int i = 0; i < extent.product(); ++i)
    data[layout({i / c / w / h, i / c / w % h, i / c % w, i % c})] = i + 1;
  return data;
}

template <class From, class To>
void expect_conversion(const Tensor4DCoord& extent, const Dims& source_shape) {
  const Tensor source = Tensor::from(numbered<From>(extent)).reshape(source_shape);
  const int64_t launches = stats().launches;
  const Tensor converted = convert_layout<From, To>(source, extent.c()).contiguous();
  EXPECT_EQ(stats().launches, launches + 1);
  EXPECT_EQ(converted.to_vector<int>(), numbered<To>(extent));
}

TEST(Bridges, PackedLayoutsConvertInOneKernel) {
  using layout::TensorNCHW, layout::TensorNCxHWx, layout::TensorNHWC;
  for (int c : {8, 6}) {
    const Tensor4DCoord extent(2, 3, 5, c);
    expect_conversion<TensorNHWC, TensorNCHW>(extent, {2, 3, 5, c});
    expect_conversion<TensorNHWC, TensorNCxHWx<4>>(extent, {2, 3, 5, c});
    expect_conversion<TensorNCHW, TensorNHWC>(extent, {2, c, 3, 5});
    expect_conversion<TensorNCHW, TensorNCxHWx<4>>(extent, {2, c, 3, 5});
    expect_conversion<TensorNCxHWx<4>, TensorNHWC>(extent, {2, 2, 3, 5, 4});
    expect_conversion<TensorNCxHWx<4>, TensorNCHW>(extent, {2, 2, 3, 5, 4});
    expect_conversion<TensorNCxHWx<4>, TensorNCxHWx<3>>(extent, {2, 2, 3, 5, 4});
  }
  const Tensor images = Tensor::input(DType::F32, {2, 2, 3, 5, 4});
  EXPECT_THROW((convert_layout<TensorNHWC, TensorNCHW>(images)), ValueError);
  EXPECT_THROW((convert_layout<TensorNCxHWx<8>, TensorNCHW>(images)), ValueError);
  EXPECT_THROW((convert_layout<TensorNCxHWx<4>, TensorNCHW>(images, 9)), Error);
}

template <class Layout>
void expect_borrowed_as_nhwc() {
  const Tensor4DCoord extent(2, 3, 5, 6);
  const std::vector<int> data = numbered<Layout>(extent);
  const Tensor images = borrow(FixedTensorView<const int, Layout>(data.data(), extent));
  EXPECT_EQ(images.shape(), Dims({2, 3, 5, 6}));
  EXPECT_EQ(images.to_vector<int>(), numbered<layout::TensorNHWC>(extent));
}

TEST(Bridges, FixedViewsEnterWithTheirCoordinates) {
  expect_borrowed_as_nhwc<layout::TensorNCHW>();
  expect_borrowed_as_nhwc<layout::TensorNCxHWx<4>>();
}

}  // namespace
}  // namespace tvjit
