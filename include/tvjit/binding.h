#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "tvjit/tensor.h"

/// For a binding to a language whose programs share memory freely, as Python's do. With these, a value is
/// what its operands held when it was recorded, whoever writes them later. A C++ program needs none of it.
namespace tvjit {

/// What tvjit asks of the language's interpreter. Any thread may call these, and holds no lock of tvjit's.
/// Those that are not needed stay null.
struct Interpreter {
  using Work = const std::function<void()>&;

  /// Runs work that takes long, while the program's other threads go on.
  void (*run_long)(Work work) = nullptr;
  /// Runs work that the program has not asked for, on the stream that it has made current for a GPU.
  void (*run_on_stream)(Device device, Work work) = nullptr;
  /// Throws if the user wants to stop. Compiles, long kernels and `save_npy` ask, but an update in place is
  /// finished once it has begun.
  void (*check_interrupt)() = nullptr;
};

/// Call it while no work is under way.
TVJIT_API void set_interpreter(const Interpreter& interpreter);
/// Waits for the compiles under way, and lets no other begin, so that the compilers can be torn down.
TVJIT_API void stop_compiling();
/// Runs `work` on this thread, on a larger stack if the thread's own is short.
TVJIT_API void with_ample_stack(const std::function<void()>& work);

/// Knows about borrowed memory what its address does not tell.
class TVJIT_API Lender {
 public:
  /// Whether other code can still change the memory. While it can, a value takes a copy of what it reads.
  virtual bool may_write() = 0;
  /// Throws if the memory has moved or is gone. It is called before each use.
  virtual void check_in_place() = 0;

 protected:
  ~Lender() = default;
};

/// Puts a tensor that has just been borrowed under `lender`, which lives as long as the memory's owner.
TVJIT_API void watch(const Tensor& borrowed, Lender& lender);

/// Makes writes into a tensor that has just been made, and into its views, fail with the literal `message`.
TVJIT_API void refuse_writes(const Tensor& tensor, const char* message);

/// Makes a value of rank 0 that has just been recorded act as NumPy's scalars do: it cannot be written, and
/// its views are copies.
TVJIT_API void make_element(const Tensor& value);
TVJIT_API bool is_element(const Tensor& tensor);
TVJIT_API bool is_view(const Tensor& tensor);
/// False for what comes from `Tensor::input`.
TVJIT_API bool has_elements(const Tensor& tensor);
/// Whether it is a gather that stands where a view would, since its index or start was a tensor of rank 0.
/// Writes into one are refused, since they would not reach its source.
TVJIT_API bool stands_for_view(const Tensor& tensor);

/// A copy of `x` after `x[subscripts] = values`, or with the values added there, duplicates and all. It is
/// lazy unless the subscripts cut an axis, or have a slice between their indices.
TVJIT_API Tensor put_at(const Tensor& x, std::span<const Subscript> subscripts, const Operand& values,
                        bool adds, PutMode mode, bool unique);

/// As `export_memory`, and values copy what they read of the memory for as long as the result's owner lives.
/// With `may_copy`, a small part of a large lazy value is computed alone. That copy is read-only, and so is
/// the value while the copy lives, so that the two cannot come to differ.
[[nodiscard]] TVJIT_API Memory export_guarded(const Tensor& tensor, bool may_copy);

/// Whether a Function's body would act on a stand-in for `tensor` just as it would on the tensor itself.
TVJIT_API bool is_plain_memory(const Tensor& tensor);

/// While one lives, the starts of this thread's slices, or also its numbers beside `arange`, are expected to
/// differ the next time, so kernels do not count on them.
class TVJIT_API VaryingStarts {
 public:
  enum class Which : uint8_t { None, OfSlices, All };

  explicit VaryingStarts(Which which);
  VaryingStarts(const VaryingStarts&) = delete;
  VaryingStarts& operator=(const VaryingStarts&) = delete;
  ~VaryingStarts();

 private:
  Which previous_;
};

/// One call of a function that runs each time. While it lasts, the values that this thread records read other
/// code's memory where it lies. By its end, each that is still alive is evaluated or has a copy.
class TVJIT_API Loan {
 public:
  struct Options {
    /// Where the results go that follow their operands' device, if no argument has one.
    Device device;
    /// Readies the kernels for such a call, and leaves out its writes into memory that it has not made.
    bool is_rehearsal = false;
    /// As for `Function::call`.
    Tensor scratch;
    /// For a function that may write by other means than tensors: whether it may write between these
    /// addresses. Such memory is not lent.
    std::function<bool(uintptr_t begin, uintptr_t end)> may_overwrite;
  };

  /// Loans do not nest.
  Loan(std::span<const Tensor> arguments, Options options);
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan();

  /// Whether this thread is inside a loan, or records a Function.
  static bool is_open();

  /// Makes `value` a result, if this call has made it. Otherwise gives a copy to return in its place.
  [[nodiscard]] std::optional<Tensor> add_result(const Tensor& value);
  /// Evaluates the results into row-major memory, and the other values that have outlived the function.
  void finish();
  /// After a rehearsal, the scratch with which such a call takes none of its own.
  [[nodiscard]] size_t scratch_bytes() const;

  struct State;

 private:
  std::unique_ptr<State> state_;
};

/// Stores each of `results` in the output of its type and shape, as if every read came first.
TVJIT_API void store_results(std::vector<Tensor> results, std::span<const Tensor> outputs);

}  // namespace tvjit
