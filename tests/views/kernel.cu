#include "tests/views/accessors.h"

// Instantiating a class makes the device compiler check the members that the kernel does not call.
template class tvjit::Coord<3>;
template class tvjit::Coord<1, tvjit::LongIndex>;
template class tvjit::layout::Strided<3>;
template struct tvjit::layout::TensorNCxHWx<32>;
template class tvjit::TensorRef<float, tvjit::layout::TensorNCHW>;
template class tvjit::FixedTensorView<float, tvjit::layout::TensorNHWC>;
template class tvjit::FullTensorWrap<uchar3, 3>;
template class tvjit::FullTensorWrap<const float, 4>;

extern "C" __global__ void shade_frame(tvjit::testing::Arguments arguments) {
  tvjit::testing::shade(arguments, uint2{threadIdx.x, threadIdx.y});
}
