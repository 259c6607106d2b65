#pragma once

#include "tvjit/tensor_ref.h"
#include "tvjit/tensor_wrap.h"

// One use of the accessor headers that runs on the host, and that nvcc and NVRTC compile into a kernel.
namespace tvjit::testing {

/// A layout of the user's own: each row of a square matrix is permuted by its number.
struct Swizzled {
  using TensorCoord = Coord<2>;
  int side;

  TVJIT_HOST_DEVICE constexpr LongIndex operator()(const TensorCoord& at) const {
    return LongIndex{at[0]} * side + (at[1] ^ at[0]);
  }
  [[nodiscard]] TVJIT_HOST_DEVICE constexpr LongIndex capacity(const TensorCoord& extent) const {
    return LongIndex{extent[0]} * side;
  }
};

struct Arguments {
  FixedTensorView<const float, layout::TensorNCxHWx<4>> images;
  FixedTensorView<const float, Swizzled> weights;
  TensorRef<const float, layout::ColumnMajor> biases;
  FullTensorWrap<float, 2> frame;
};
static_assert(__is_trivially_copyable(Arguments));

/// Writes one pixel of `frame` from channel 5 of the first image. `at` is an `int2` or the like.
template <class Vector>
TVJIT_HOST_DEVICE void shade(const Arguments& arguments, Vector at) {
  const Tensor4DCoord pixel(0, at.y, at.x, 2);
  if (!arguments.images.contains(pixel)) return;
  const auto last_channels =
      arguments.images.subview(arguments.images.extent() - Coord<4>(0, 0, 0, 3), {0, 0, 0, 3});
  const Coord<2> place = pixel.slice<2>(Tensor4DCoord::kH);
  arguments.frame[at] = last_channels[pixel] * arguments.weights[place] + arguments.biases[place];
}

}  // namespace tvjit::testing
