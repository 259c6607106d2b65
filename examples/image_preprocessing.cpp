// Camera frames to network input in one kernel: crop, mirror, BGR to RGB, normalise, and split into planes.
// Usage: image_preprocessing [cpu|cuda]
#include <cstdio>
#include <vector>

#include "tvjit/elementwise.h"
#include "tvjit/function.h"

using namespace tvjit;

int main(int argc, char** argv) {
  const Device device = argc > 1 ? Device::parse(argv[1]) : Device::best();
  constexpr int64_t kFrames = 2, kHeight = 480, kWidth = 640, kCrop = 224;
  std::vector<uint8_t> pixels(kFrames * kHeight * kWidth * 3);
  for (size_t k = 0; k < pixels.size(); ++k) pixels[k] = k % 251;
  const Tensor frames = Tensor::from(pixels, device).reshape({kFrames, kHeight, kWidth, 3});

  const Tensor mean = Tensor::from<float>({123.675F, 116.28F, 103.53F}, device);
  const Tensor deviation = Tensor::from<float>({58.395F, 57.12F, 57.375F}, device);
  // The corner of the crop is a run-time number, so every call is the same kernel.
  const Function preprocess([&](std::span<const Tensor> arguments) {
    const Tensor crop = arguments[0].narrow(1, arguments[1], kCrop).narrow(2, arguments[2], kCrop);
    const Tensor rgb = crop.flip({2, 3}).astype(DType::F32);
    return std::vector{((rgb - mean) / deviation).permute({0, 3, 1, 2})};
  });

  bool is_right = true;
  for (const int64_t corner : {0, 17, 200}) {
    const std::vector<float> planes = preprocess({frames, corner, corner})[0].to_vector<float>();
    // The first red value comes from the last pixel of the crop's first row.
    const float red = pixels[(corner * kWidth + corner + kCrop - 1) * 3 + 2];
    is_right &= planes[0] == (red - 123.675F) / 58.395F;
  }
  std::printf("3 batches on %s in %ld launches\n", device.to_string().c_str(), stats().launches);
  return is_right ? 0 : 1;
}
