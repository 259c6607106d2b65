#include "tvjit/npy.h"

#include <sstream>
#include <stdexcept>

#include "tests/fuzz/fuzz.h"

void try_input(const std::string& bytes) {
  std::istringstream in(bytes);
  const tvjit::Tensor tensor = tvjit::read_npy(in);
  if (tensor.size() * size_of(tensor.dtype()) > bytes.size())
    throw std::logic_error("more elements than bytes");
}
