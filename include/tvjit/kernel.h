#pragma once

#include <initializer_list>
#include <memory>
#include <span>
#include <string>

#include "tvjit/tensor.h"

namespace tvjit {

/// An extent along x, y and z, as CUDA's `dim3`.
struct TVJIT_API Extent3 {
  /// From up to three extents. Those left out are 1.
  static Extent3 of(const Dims& extents);

  int64_t x = 1, y = 1, z = 1;
};

struct LaunchOptions {
  Extent3 grid;
  Extent3 block;
  int shared_bytes = 0;  ///< Dynamic shared memory.
};

/// One argument of a Kernel, and the form in which it arrives.
struct KernelArgument {
  enum class Form : uint8_t {
    /// A tensor is an accessor, with `x(i, j)`, `x.shape(axis)`, `x.contains(i, j)`, `kRank` and
    /// `ValueType`. Its views, gathers and arithmetic are inlined, and its coordinates must lie in its shape.
    /// A number is a `bool`, a 64-bit integer or a `double`.
    Inline,
    Readable,  ///< Evaluated, as a `tvjit::FullTensorWrap<const T, N>`.
    Writable,  ///< As a `tvjit::FullTensorWrap<T, N>`, under the rules of any write.
  };

  template <std::convertible_to<Operand> T>
  KernelArgument(T&& value, Form form = Form::Inline) : value(std::forward<T>(value)), form(form) {}

  Operand value;
  Form form;
};

inline KernelArgument readable(Tensor tensor) { return {std::move(tensor), KernelArgument::Form::Readable}; }
inline KernelArgument writable(Tensor tensor) { return {std::move(tensor), KernelArgument::Form::Writable}; }

/// The caller's own CUDA kernel over lazy tensors. Copies share their compiled code, and any thread may
/// launch one.
class TVJIT_API Kernel {
 public:
  /// `source` is C++17 that defines the `__device__` function `entry`, a template in the types of its
  /// accessors. "tvjit/tensor_wrap.h" and "tvjit/coord.h" come before it, and `f16` and `bf16` elements are
  /// `tvjit::Half` and `tvjit::BFloat16`, which convert to and from `float`. A compile error is a DeviceError
  /// that gives `file_name` and the line in `source`.
  Kernel(std::string source, std::string entry, std::string file_name = "kernel.cu");

  /// Runs on the current stream of the tensors' GPU, compiling first for arguments of a new structure.
  /// Accessors and readable tensors give what they held before the launch, whatever it writes.
  void launch(const LaunchOptions& options, std::span<const KernelArgument> arguments) const;
  void launch(const LaunchOptions& options, std::initializer_list<KernelArgument> arguments) const {
    launch(options, std::span(arguments));
  }

  /// All the CUDA C++ that a first launch with such arguments compiles. It needs no GPU, and takes
  /// `Tensor::input`s.
  [[nodiscard]] std::string source(std::span<const KernelArgument> arguments) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace tvjit
