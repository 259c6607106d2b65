#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <llvm/ADT/ArrayRef.h>

#include "compiler/index/range.h"
#include "tvjit/tensor.h"

/// Running `.tv` text, which records Tensor operations.
namespace tvjit::program {

/// The most items that a list may hold, and that a program may take from lists in all.
inline constexpr int64_t kMaxItems = 1 << 23;

struct None {};
/// A name such as `np`, which is known only so that errors can give tvjit's spelling.
struct Module {};
struct Sequence;
using SequencePtr = std::shared_ptr<const Sequence>;

/// What an expression gives. A Wide is never the least one, so it can be negated.
struct Value
    : std::variant<None, Ellipsis, Module, bool, Wide, double, std::string_view, DType, Tensor, SequencePtr> {
  using variant::variant;

  template <class T>
  [[nodiscard]] const T* as() const {
    return std::get_if<T>(this);
  }
  /// Null unless it is a list or a tuple.
  [[nodiscard]] const Sequence* list() const;
  /// The value of an integer or a `bool`.
  [[nodiscard]] std::optional<Wide> integer() const;
  [[nodiscard]] bool is_number() const { return integer() || as<double>(); }
  /// As "a float", for errors.
  [[nodiscard]] std::string_view description() const;
};

struct Sequence {
  enum class Kind : uint8_t { List, Tuple, Slice };

  Kind kind;
  std::vector<Value> items;
  int depth = 1;
  int64_t weight = 0;  ///< The items at all depths.
};

/// Throws ValueError past the limits on depth and items.
Value make_sequence(Sequence::Kind kind, std::vector<Value> items);
void check_items(Wide count);
/// The nearest `int64_t` that can be negated.
int64_t saturate(Wide value);
std::string to_string(Wide value);

/// A value in some role. Each conversion throws an error that names the role.
struct Argument {
  Value value;
  std::string_view operation;
  std::string_view role;

  [[nodiscard]] bool is_none() const { return value.as<None>() != nullptr; }
  [[nodiscard]] bool flag() const;
  [[nodiscard]] Wide wide() const;
  [[nodiscard]] int64_t integer() const;
  [[nodiscard]] int axis() const;
  /// A list of integers, or one alone.
  [[nodiscard]] Dims integers() const;
  [[nodiscard]] std::vector<Argument> items() const;
  [[nodiscard]] std::string_view string() const;
  [[nodiscard]] DType dtype() const;
  [[nodiscard]] Scalar scalar() const;
  /// A number or nested lists of them become a constant, of the type that NumPy infers if none is given.
  [[nodiscard]] Tensor constant(std::optional<DType> type = std::nullopt) const;
  [[nodiscard]] Tensor tensor() const;
  /// As `tensor`, but a number stays one.
  [[nodiscard]] Operand operand() const;

  /// Another value in the same role.
  [[nodiscard]] Argument with(const Value& other) const { return {other, operation, role}; }
  [[noreturn]] void reject(std::string_view wanted) const;
};

}  // namespace tvjit::program
