#include <stdexcept>

#include "tests/fuzz/fuzz.h"
#include "tvjit/tensor.h"

/// The first byte picks the extents that are given, and the rest is the pattern.
void try_input(const std::string& bytes) {
  if (bytes.empty()) return;
  std::vector<std::pair<std::string, int64_t>> extents;
  if ((bytes[0] & 1) != 0) extents.emplace_back("p", bytes[0] / 16);
  if ((bytes[0] & 2) != 0) extents.emplace_back("q", 2);
  const auto x = tvjit::Tensor::input(tvjit::DType::F32, {6, 1, 4});
  if (x.rearrange(bytes.substr(1), extents).size() != x.size()) throw std::logic_error("elements were lost");
}
