#include <tvjit/tvjit.hpp>

int main() {
  const tvjit::Tensor x = tvjit::Tensor::from<int>({1, 2, 3, 4, 5, 6}).reshape({2, 3});
  if ((x.T() * 2).to_vector<int>() != std::vector{2, 8, 4, 10, 6, 12}) return 1;
  try {
    (void)x.flip(2);
  } catch (const tvjit::ValueError&) {
    return 0;
  }
  return 1;
}
