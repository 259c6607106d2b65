#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace tvjit {

/// How an elementwise operation treats the common type of its operands.
enum class Accepts : uint8_t {
  Real,      ///< Booleans, integers and floats.
  Signable,  ///< Integers and floats.
  Number,    ///< Integers and floats; booleans become `i8`.
  Integer,   ///< Integers; booleans become `i8`.
  Bits,      ///< Booleans and integers.
  Ratio,     ///< Floats; the rest become `f64`.
  Float,     ///< Floats; the rest become the smallest float that holds them.
  Test,      ///< As Real, giving `bool`.
  Choice,    ///< A condition, then two of any type.
};

/// How much work one element of an operation is.
enum class OpCost : uint8_t {
  Simple,  ///< About one instruction.
  Slow,    ///< A root, or a division that rounds down.
  Maths,   ///< A formula of twenty instructions or more, such as `exp`.
};

// Each row: enumerator, name, Python operator, arity, Accepts, OpCost.
#define TVJIT_ELEMENTWISE_OPS(X)                               \
  X(Add, add, "+", 2, Real, Simple)                            \
  X(Subtract, subtract, "-", 2, Signable, Simple)              \
  X(Multiply, multiply, "*", 2, Real, Simple)                  \
  X(Divide, divide, "/", 2, Ratio, Simple)                     \
  X(FloorDivide, floor_divide, "//", 2, Number, Slow)          \
  X(Remainder, remainder, "%", 2, Number, Slow)                \
  X(Pow, pow, "**", 2, Number, Maths)                          \
  X(BitwiseAnd, bitwise_and, "&", 2, Bits, Simple)             \
  X(BitwiseOr, bitwise_or, "|", 2, Bits, Simple)               \
  X(BitwiseXor, bitwise_xor, "^", 2, Bits, Simple)             \
  X(LeftShift, bitwise_left_shift, "<<", 2, Integer, Simple)   \
  X(RightShift, bitwise_right_shift, ">>", 2, Integer, Simple) \
  X(Less, less, "<", 2, Test, Simple)                          \
  X(LessEqual, less_equal, "<=", 2, Test, Simple)              \
  X(Greater, greater, ">", 2, Test, Simple)                    \
  X(GreaterEqual, greater_equal, ">=", 2, Test, Simple)        \
  X(Equal, equal, "==", 2, Test, Simple)                       \
  X(NotEqual, not_equal, "!=", 2, Test, Simple)                \
  X(Minimum, minimum, "", 2, Real, Simple)                     \
  X(Maximum, maximum, "", 2, Real, Simple)                     \
  X(Negative, negative, "-", 1, Signable, Simple)              \
  X(Invert, bitwise_invert, "~", 1, Bits, Simple)              \
  X(Abs, abs, "", 1, Real, Simple)                             \
  X(Floor, floor, "", 1, Real, Simple)                         \
  X(Ceil, ceil, "", 1, Real, Simple)                           \
  X(Round, round, "", 1, Real, Simple)                         \
  X(Sqrt, sqrt, "", 1, Float, Slow)                            \
  X(Exp, exp, "", 1, Float, Maths)                             \
  X(Log, log, "", 1, Float, Maths)                             \
  X(Tanh, tanh, "", 1, Float, Maths)                           \
  X(Sin, sin, "", 1, Float, Maths)                             \
  X(Cos, cos, "", 1, Float, Maths)                             \
  X(IsNan, isnan, "", 1, Test, Simple)                         \
  X(Where, where, "", 3, Choice, Simple)                       \
  X(Trunc, trunc, "", 1, Real, Simple)                         \
  X(Rsqrt, rsqrt, "", 1, Float, Slow)                          \
  X(Sigmoid, sigmoid, "", 1, Float, Maths)                     \
  X(Erf, erf, "", 1, Float, Maths)

/// An elementwise operation.
enum class Op : uint8_t {
#define TVJIT_ROW(enumerator, ...) enumerator,
  TVJIT_ELEMENTWISE_OPS(TVJIT_ROW)
#undef TVJIT_ROW
};

struct OpInfo {
  Op op;
  std::string_view name;    ///< As in the Python array API standard.
  std::string_view symbol;  ///< The Python operator, if there is one.
  int arity;
  Accepts accepts;
  OpCost cost;
};

inline constexpr std::array kOps{
#define TVJIT_ROW(enumerator, name, symbol, arity, accepts, cost) \
  OpInfo{Op::enumerator, #name, symbol, arity, Accepts::accepts, OpCost::cost},
    TVJIT_ELEMENTWISE_OPS(TVJIT_ROW)
#undef TVJIT_ROW
};

constexpr const OpInfo& info_of(Op op) { return kOps[static_cast<int>(op)]; }

/// What `pad` puts past an edge, as in NumPy.
enum class PadMode : uint8_t { Constant, Edge, Reflect, Symmetric, Wrap };
inline constexpr std::array<std::string_view, 5> kPadModes{"constant", "edge", "reflect", "symmetric",
                                                           "wrap"};

/// What `take` does with an index out of range. Under `Fill`, a negative index is out of range.
enum class TakeMode : uint8_t { Raise, Wrap, Clip, Fill };
inline constexpr std::array<std::string_view, 4> kTakeModes{"raise", "wrap", "clip", "fill"};

/// What `put` does with an index out of range. Under `Drop`, a negative index is out of range.
enum class PutMode : uint8_t { Raise, Drop };
inline constexpr std::array<std::string_view, 2> kPutModes{"raise", "drop"};

}  // namespace tvjit
