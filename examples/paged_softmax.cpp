// A row softmax, written by hand with warp shuffles, over scores that lie in pages with their heads last. The
// kernel sees plain rows: the page table and the transpose are inlined in its accessor. It needs a GPU.
#include <cmath>
#include <cstdio>
#include <vector>

#include "tvjit/kernel.h"

using namespace tvjit;

namespace {

constexpr int64_t kSequences = 2, kPagesEach = 3, kPages = 8, kPageSize = 16, kHeads = 4, kLength = 41;

constexpr const char* kSoftmax = R"(
template <class Combine>
__device__ float across_warp(float value, Combine combine) {
  for (int step = 16; step > 0; step /= 2) value = combine(value, __shfl_xor_sync(~0u, value, step));
  return value;
}

// One warp takes each row.
template <class Scores>
__device__ void softmax(tvjit::FullTensorWrap<float, 2> out, Scores scores) {
  const int row = blockIdx.x * blockDim.y + threadIdx.y, length = scores.shape(1);
  if (row >= scores.shape(0)) return;
  float top = scores(row, 0), sum = 0;
  for (int k = threadIdx.x; k < length; k += 32) top = fmaxf(top, scores(row, k));
  top = across_warp(top, [](float a, float b) { return fmaxf(a, b); });
  for (int k = threadIdx.x; k < length; k += 32) sum += expf(scores(row, k) - top);
  sum = across_warp(sum, [](float a, float b) { return a + b; });
  for (int k = threadIdx.x; k < length; k += 32) *out.ptr(row, k) = expf(scores(row, k) - top) / sum;
})";

/// The largest difference from a softmax that finds each score by hand.
double error_of(const std::vector<float>& found, const std::vector<float>& pages,
                const std::vector<int32_t>& table) {
  double worst = 0;
  for (int64_t row = 0; row < kSequences * kHeads; ++row) {
    const auto weight = [&](int64_t k) {
      const int64_t page = table[row / kHeads * kPagesEach + k / kPageSize];
      return std::exp(pages[(page * kPageSize + k % kPageSize) * kHeads + row % kHeads]);
    };
    double sum = 0;
    for (int64_t k = 0; k < kLength; ++k) sum += weight(k);
    for (int64_t k = 0; k < kLength; ++k) {
      const double error = std::abs(found[row * kLength + k] - weight(k) / sum);
      if (std::isnan(error) || error > worst) worst = error;
    }
  }
  return worst;
}

}  // namespace

int main() {
  const Device gpu = Device::cuda();
  std::vector<float> pages(kPages * kPageSize * kHeads);
  for (size_t k = 0; k < pages.size(); ++k) pages[k] = static_cast<float>(3 * std::sin(k));
  const std::vector<int32_t> table{5, 2, 7, 0, 3, 6};

  const Tensor scores = Tensor::from(pages, gpu)
                            .reshape({kPages, kPageSize, kHeads})
                            .take(Tensor::from(table, gpu).reshape({kSequences, kPagesEach}), 0)
                            .rearrange("seq page slot head -> (seq head) (page slot)")
                            .slice(1, {0, kLength});
  const Tensor out = Tensor::empty(DType::F32, scores.shape(), gpu);
  Kernel(kSoftmax, "softmax").launch({.grid = {kSequences}, .block = {32, kHeads}}, {writable(out), scores});

  const double error = error_of(out.to_vector<float>(), pages, table);
  std::printf("%ld launch, largest error %g\n", stats().launches, error);
  return error < 1e-6 && stats().launches == 1 ? 0 : 1;
}
