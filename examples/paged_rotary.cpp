// A language model's decode step: rotate the new keys by their position, append them to a paged cache, and
// read each sequence's keys back, heads first. Usage: paged_rotary [cpu|cuda]
#include <cmath>
#include <cstdio>
#include <vector>

#include "tvjit/elementwise.h"
#include "tvjit/function.h"

using namespace tvjit;

namespace {

constexpr int64_t kSequences = 2, kHeads = 4, kWidth = 64, kPages = 8, kPageSize = 16;

/// Rotary position embedding of `x`, whose last axis holds two halves that turn into each other.
Tensor rotate(const Tensor& x, const Tensor& position) {
  const Tensor frequency = exp(arange(0, kWidth / 2, 1, DType::F32) * (-2 * std::log(10000.0) / kWidth));
  const Tensor angle = (frequency * position).tile({2});
  const Tensor turned = concat({-x.slice(-1, {kWidth / 2}), x.slice(-1, {0, kWidth / 2})}, -1);
  return x * cos(angle) + turned * sin(angle);
}

}  // namespace

int main(int argc, char** argv) {
  const Device device = argc > 1 ? Device::parse(argv[1]) : Device::best();
  const Tensor cache = Tensor::empty(DType::F16, {kPages, kHeads, kPageSize, kWidth}, device);
  cache.assign(0);
  const Tensor page_table = Tensor::from<int32_t>({5, 2, 7, 0, 3, 6}, device).reshape({kSequences, 3});
  const Tensor keys = full(DType::F32, {kSequences, kHeads, kWidth}, 1).to(device).copy();

  const Function append([](std::span<const Tensor> arguments) {
    const Tensor &pages = arguments[0], &table = arguments[1], &position = arguments[3];
    const Tensor page = table.take(floor_divide(position, kPageSize), 1, TakeMode::Fill, -1);
    // No two sequences share a page, and page -1 is padding: one launch, with no scratch.
    pages.assign({page, kAll, position % kPageSize}, rotate(arguments[2], position), PutMode::Drop, true);
    return std::vector<Tensor>();
  });

  constexpr int64_t kLength = 40;
  for (int64_t position = 0; position < kLength; ++position) append({cache, page_table, keys, position});
  std::printf("%ld steps on %s in %ld launches\n", kLength, device.to_string().c_str(), stats().launches - 2);

  const Tensor past = cache.take(page_table, 0)
                          .rearrange("seq page head slot d -> seq head (page slot) d")
                          .slice(2, {0, kLength});
  // The fastest pair of each key has turned by one radian for each position.
  const std::vector<float> first = past[{1, 2, kAll, 0}].astype(DType::F32).to_vector<float>();
  for (int position = 0; position < kLength; ++position)
    if (std::abs(first[position] - (std::cos(position) - std::sin(position))) > 2e-3) return 1;
}
