#pragma once

#include <iosfwd>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tvjit/tensor.h"

/// NumPy's `.npy` files. The types that NumPy lacks are stored as raw `V1` or `V2`.
namespace tvjit {

/// Reads one array into host memory: versions 1 to 3, either byte order, C or Fortran order. Raw elements
/// become `raw` if that has their size; otherwise `V2` is `bf16` and `V1` is `f8e4m3`. Throws ValueError for
/// a damaged file, and TypeError for elements that tvjit does not have.
TVJIT_API Tensor read_npy(std::istream& in, std::optional<DType> raw = std::nullopt);
/// As `read_npy`, with the path in its errors.
TVJIT_API Tensor load_npy(const std::string& path, std::optional<DType> raw = std::nullopt);

/// Evaluates the tensors, and writes each to its path. No file is replaced until all are complete, so a
/// failure to evaluate or to write leaves them as they were.
TVJIT_API void save_npy(const std::vector<std::pair<std::string, Tensor>>& files);
inline void save_npy(const std::string& path, const Tensor& tensor) { save_npy({{path, tensor}}); }

}  // namespace tvjit
