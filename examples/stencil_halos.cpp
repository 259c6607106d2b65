// Heat diffusion on a periodic grid that is cut into strips. Each strip has a halo row from each neighbour.
// Usage: stencil_halos [cpu|cuda]
#include <cstdio>
#include <vector>

#include "tvjit/elementwise.h"

using namespace tvjit;

namespace {

/// One five-point step for the rows of `strip` between its halos.
Tensor diffuse(const Tensor& strip) {
  const Tensor inner = strip.slice(0, {1, -1});
  return 0.2 * (inner + strip.slice(0, {0, -2}) + strip.slice(0, {2}) + inner.roll(1, 1) + inner.roll(-1, 1));
}

}  // namespace

int main(int argc, char** argv) {
  const Device device = argc > 1 ? Device::parse(argv[1]) : Device::best();
  constexpr int64_t kStrips = 4, kRows = 32, kColumns = 128, kSteps = 20;
  Tensor whole = full(DType::F32, {kStrips * kRows, kColumns}, 0).to(device);
  whole[{Slice{20, 40}, Slice{0, 10}}].assign(100);

  // Overlapping windows of the wrapped grid are the strips with their halos.
  const Tensor windows = whole.pad({{1, 1}, {0, 0}}, PadMode::Wrap).windows(0, kRows + 2, kRows).mT();
  std::vector<Tensor> strips(kStrips);
  for (int k = 0; k < kStrips; ++k) strips[k] = windows[k].copy();

  for (int step = 0; step < kSteps; ++step) {
    // The write overlaps its own reads, and behaves as if they all came first.
    for (const Tensor& strip : strips) strip.slice(0, {1, -1}).assign(diffuse(strip));
    for (int k = 0; k < kStrips; ++k) {
      strips[k][0].assign(strips[(k + kStrips - 1) % kStrips][-2]);
      strips[k][-1].assign(strips[(k + 1) % kStrips][1]);
    }
    whole = diffuse(whole.pad({{1, 1}, {0, 0}}, PadMode::Wrap));
  }

  const bool is_same = stack(strips).slice(1, {1, -1}).to_vector<float>() == whole.to_vector<float>();
  std::printf("%ld steps on %s: the strips %s the whole grid\n", kSteps, device.to_string().c_str(),
              is_same ? "equal" : "differ from");
  return is_same ? 0 : 1;
}
