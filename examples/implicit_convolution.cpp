// A convolution as a tiled matrix product, written by hand. Its right operand is the image's im2col, nine
// times the image's size, which stays lazy and takes no memory. It needs a GPU.
#include <cstdio>
#include <vector>

#include "tvjit/kernel.h"

using namespace tvjit;

namespace {

constexpr int64_t kChannels = 3, kHeight = 9, kWidth = 11, kFilters = 20, kSide = 3, kTile = 16;

constexpr const char* kProduct = R"(
constexpr int kTile = 16;

template <class A, class B>
__device__ void product(tvjit::FullTensorWrap<float, 2> out, A a, B b) {
  __shared__ float left[kTile][kTile], right[kTile][kTile];
  const int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * kTile + y, column = blockIdx.x * kTile + x;
  float sum = 0;
  for (int first = 0; first < a.shape(1); first += kTile) {
    left[y][x] = a.contains(row, first + x) ? a(row, first + x) : 0;
    right[y][x] = b.contains(first + y, column) ? b(first + y, column) : 0;
    __syncthreads();
    for (int k = 0; k < kTile; ++k) sum = fmaf(left[y][k], right[k][x], sum);
    __syncthreads();
  }
  if (row < a.shape(0) && column < b.shape(1)) *out.ptr(row, column) = sum;
})";

/// Small integers, whose sums are exact in any order.
std::vector<float> pattern(int64_t count, int64_t period) {
  std::vector<float> values(count);
  for (int64_t k = 0; k < count; ++k) values[k] = static_cast<float>(k * k % period - 3);
  return values;
}

std::vector<float> convolve_directly(const std::vector<float>& image, const std::vector<float>& filters) {
  constexpr int64_t kTaps = kChannels * kSide * kSide, kPixels = kHeight * kWidth;
  std::vector<float> out(kFilters * kPixels);
  for (int64_t k = 0; k < kFilters * kPixels; ++k) {
    for (int64_t tap = 0; tap < kTaps; ++tap) {
      const int64_t y = k % kPixels / kWidth + tap / kSide % kSide - 1, x = k % kWidth + tap % kSide - 1;
      if (y < 0 || y >= kHeight || x < 0 || x >= kWidth) continue;
      out[k] += filters[k / kPixels * kTaps + tap] * image[tap / (kSide * kSide) * kPixels + y * kWidth + x];
    }
  }
  return out;
}

int64_t tiles(int64_t extent) { return (extent + kTile - 1) / kTile; }

}  // namespace

int main() {
  const Device gpu = Device::cuda();
  const std::vector<float> image = pattern(kChannels * kHeight * kWidth, 17),
                           filters = pattern(kFilters * kChannels * kSide * kSide, 13);
  const Tensor weights = Tensor::from(filters, gpu).reshape({kFilters, -1});
  const Tensor columns = Tensor::from(image, gpu)
                             .reshape({kChannels, kHeight, kWidth})
                             .pad({{0, 0}, {1, 1}, {1, 1}})
                             .windows(1, kSide)
                             .windows(2, kSide)
                             .rearrange("c y x dy dx -> (c dy dx) (y x)");
  const Tensor out = Tensor::empty(DType::F32, {kFilters, kHeight * kWidth}, gpu);

  const int64_t before = stats().allocations;
  Kernel(kProduct, "product")
      .launch({.grid = {tiles(kHeight * kWidth), tiles(kFilters)}, .block = {kTile, kTile}},
              {writable(out), weights, columns});
  const int64_t buffers = stats().allocations - before;

  const bool is_right = out.to_vector<float>() == convolve_directly(image, filters);
  std::printf("%s, with %ld buffers in between\n", is_right ? "right" : "wrong", buffers);
  return is_right && buffers == 0 ? 0 : 1;
}
