#pragma once

#include <cstdint>
#include <string>
#include <variant>

namespace tvjit {

/// What a schedule may know of a GPU. The defaults are those of an H100.
struct CudaTarget {
  static constexpr const char* kName = "a GPU";

  int arch = 90;  ///< The compute capability, as in `sm_90`.
  int multiprocessors = 132;
  int threads_per_multiprocessor = 2048;
  int shared_bytes_per_multiprocessor = 228 * 1024;
};

/// What a schedule may know of a CPU.
struct HostTarget {
  static constexpr const char* kName = "the host";

  std::string triple;
  std::string cpu;       ///< LLVM's name for it.
  std::string features;  ///< LLVM's list, as "+avx2,-avx512f".
  int vector_bytes = 16;
  int64_t l1_bytes = 32 << 10;
  int64_t l2_bytes = 1 << 20;
  int64_t l3_bytes = 16 << 20;
  int threads = 1;

  [[nodiscard]] bool is_x86() const { return triple.starts_with("x86_64"); }
  [[nodiscard]] bool has(const std::string& feature) const {
    return (features + ",").find("+" + feature + ",") != std::string::npos;
  }
  /// Whether loads and stores can leave out lanes of any width at no cost.
  [[nodiscard]] bool has_byte_masks() const { return has("avx512bw") && has("avx512vl"); }
  /// Whether one instruction multiplies by a power of two, and takes no longer for a subnormal result.
  [[nodiscard]] bool scales_quickly() const { return has("avx512f") && cpu.starts_with("znver"); }
};

using Target = std::variant<CudaTarget, HostTarget>;

}  // namespace tvjit
