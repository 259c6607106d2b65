#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "tvjit/tensor.h"

/// The operations by name, with their parameters and documentation. `.tv`, Python and `tvjit_call` are built
/// on it, and so can a binding to another language be. That needs one conversion for each Kind.
namespace tvjit::registry {

/// What a parameter takes. They are in the order of Argument's alternatives.
enum class Kind : uint8_t {
  Tensor,
  Index,     ///< A tensor of positions in the first argument.
  Constant,  ///< Nested lists of numbers, as a tensor of the type that the first argument gives.
  Operand,
  Values,  ///< An operand that is stored in the first argument.
  Tensors,
  Number,
  Numbers,
  Integer,
  Axis,
  Integers,  ///< A list of them. One alone is a list of one.
  Counts,    ///< An integer or a list of them, where the two mean different things.
  Rows,      ///< A list of Integers. What is not a list of lists is one row.
  Sizes,     ///< Integers by name.
  Flag,
  Type,
  Text,
  Mode,  ///< One of the parameter's `modes`.
};

struct Index : Tensor {};
struct Constant : Tensor {};
struct Values : Operand {};
using Counts = std::variant<int64_t, Dims>;
using Sizes = std::vector<std::pair<std::string, int64_t>>;
struct Mode {
  int position;
};
struct None {};

/// One alternative for each Kind. Then come None, and a Kind::Tensor that the caller keeps alive.
using Argument = std::variant<Tensor, Index, Constant, Operand, Values, std::vector<Tensor>, Scalar,
                              std::vector<Scalar>, int64_t, int, Dims, Counts, std::vector<Dims>, Sizes, bool,
                              DType, std::string_view, Mode, None, const Tensor*>;
using Results = std::variant<None, Tensor, std::vector<Tensor>>;

/// The tensor of a Kind::Tensor, in either of its two forms.
inline const Tensor& tensor_in(const Argument& argument) {
  const auto* kept = std::get_if<const Tensor*>(&argument);
  return kept ? **kept : std::get<Tensor>(argument);
}

struct Parameter {
  /// As Python's `name`, `*name` and `**name`.
  enum class Takes : uint8_t { One, Rest, Keywords };

  std::string name;
  Takes takes = Takes::One;
  Kind kind = Kind::Tensor;
  bool may_be_none = false;
  std::span<const std::string_view> modes;
  std::string fallback_text;  ///< Its default as Python writes it, if it has one.
  Argument fallback;
};

enum class Form : uint8_t { Function, Method, Property };

enum class Gives : uint8_t { Nothing, Tensor, Tensors };

/// One spelling of an operation. The first parameter of a method or a property is the tensor before the dot.
struct TVJIT_API Entry {
  std::string name;
  Form form = Form::Function;
  std::vector<Parameter> parameters;
  std::string usage;  ///< As "x.flip(axis=None)".
  std::string doc;
  std::string_view group;   ///< Its heading in the reference.
  std::string_view advice;  ///< How it differs from its namesakes in other libraries.
  Gives gives = Gives::Tensor;
  bool gives_elements = false;  ///< In its group, NumPy gives a scalar for a result of rank 0.
  std::optional<Op> op;         ///< If it is a row of "tvjit/op.h".
  /// Takes one argument for each parameter, and may move from them.
  std::function<Results(std::span<Argument>)> run;

  /// Throws TypeError for a call whose arguments do not match the parameters, with the usage and the advice.
  [[noreturn]] void refuse(std::string_view problem) const;
};

/// Every entry, in the order of the reference.
TVJIT_API std::span<const Entry> entries();

/// Null if there is none.
TVJIT_API const Entry* find(Form form, std::string_view name);

/// The place of `name` among the `modes` of `operation`. Throws ValueError.
TVJIT_API Mode mode_named(std::string_view operation, std::string_view name,
                          std::span<const std::string_view> modes);

}  // namespace tvjit::registry
