#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/DenseMapInfo.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/Support/Allocator.h>

#include "compiler/index/range.h"
#include "tvjit/dtype.h"

/// Immutable, hash-consed expressions: equal structure means equal pointers. "compiler/index/index.h" builds
/// the indices and conditions, and "compiler/index/value.h" the elements. Both simplify as they build.
namespace tvjit {

class Arena;
struct ExprNode;

/// Each comment gives the meaning, with `operands` by name.
enum class Kind : uint8_t {
  /// `number` plus coefficient times atom, summed over `operands`, which are sorted. Every index is a Sum.
  Sum,

  // Atoms, found only in a Sum
  Axis,       ///< The coordinate `number`.
  Parameter,  ///< The run-time integer `number`.
  Product,    ///< (factor, atom): two atoms multiplied. The factor depends on parameters alone.
  Quotient,  ///< (numerator, divisor), rounded down. The divisor is positive and depends on parameters alone.
  Minimum,   ///< (a, b)
  Bitwise,   ///< (a, b), never negative, under the Op `number`.
  Lookup,  ///< (value, extent, condition): an integer element as a coordinate, under the IndexMode `number`.
           ///< A bad one gives 0, and is reported where the condition holds.

  // Conditions
  Truth,        ///< The constant `number`.
  NonNegative,  ///< (index)
  Both,         ///< (condition, condition)
  IsSet,        ///< (value): a `bool` element is true.

  // Elements
  Constant,   ///< The bits `number`.
  Scalar,     ///< The run-time value in slot `number`.
  FromIndex,  ///< (index) as an integer element.
  Load,       ///< (offset, condition) in the buffer `number`. Gives 0, and reads nothing, where the condition
              ///< fails.
  Choose,     ///< (condition, a, b)
  Apply,      ///< (operands...) under the Op `number`.
  Cast,       ///< (value)
  Bitcast,    ///< (value) of the same size.
  Winner,     ///< (key): the `i64` that claimed this key in the table in the buffer `number`. See Store.
  Folded,     ///< The result of the box's fold `number`, in this point's row. No index depends on one.
};

constexpr bool is_atom(Kind kind) { return kind >= Kind::Axis && kind <= Kind::Lookup; }

/// A set of axis numbers.
using AxisSet = unsigned __int128;
inline constexpr int kMaxAxes = 128;
constexpr AxisSet axis_bit(int axis) { return AxisSet{1} << axis; }

/// A handle to a node, valid while its Arena lives.
class Expr {
 public:
  Expr() = default;
  explicit Expr(const ExprNode* node) : node_(node) {}

  const ExprNode* operator->() const { return node_; }
  /// An operand.
  Expr operator[](size_t position) const;
  explicit operator bool() const { return node_ != nullptr; }
  bool operator==(const Expr&) const = default;

 private:
  const ExprNode* node_ = nullptr;
};

struct ExprNode {
  Kind kind;
  DType type;      ///< `I64` for an index, `Bool` for a condition.
  uint32_t id;     ///< The order of creation.
  uint32_t kinds;  ///< A bit for each Kind in the expression.
  uint32_t hash;
  int64_t number;
  llvm::ArrayRef<Expr> operands;
  const int64_t* coefficients;  ///< Of a Sum.
  /// Bounds on an index or an integer element. They hold everywhere, under any guard or none.
  mutable Range range;
  AxisSet axes;  ///< Those that it depends on.
  Arena* arena;

  [[nodiscard]] bool contains(Kind other) const { return (kinds >> static_cast<int>(other) & 1) != 0; }
  [[nodiscard]] bool depends_on(int axis) const { return (axes & axis_bit(axis)) != 0; }
  /// Whether it follows from parameters alone, so that the host can work it out before a launch.
  [[nodiscard]] bool is_uniform() const { return axes == 0 && !contains(Kind::Lookup); }
};

inline Expr Expr::operator[](size_t position) const { return node_->operands[position]; }

/// Owns expressions. One thread at a time may build in it.
class Arena {
 public:
  /// No rewrite makes an intermediate value of a magnitude past `limit`.
  explicit Arena(int64_t limit = INT64_MAX);
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;

  /// The index `value`.
  Expr index(int64_t value);
  /// The index that is the coordinate `number`, which runs over `[0, extent)`.
  Expr axis(int number, int64_t extent) { return axis(number, Range{0, extent - 1}); }
  Expr axis(int number, Range range);
  /// The index that is a new run-time integer. `typical` is a value that it has had, for estimates.
  Expr parameter(Range range, int64_t typical);
  /// One value for each parameter.
  [[nodiscard]] llvm::ArrayRef<int64_t> typical_parameters() const { return typical_; }
  /// The condition that always, or never, holds.
  Expr truth(bool holds);

  /// Finds or makes a node as given, without simplifying. The range of an Axis is part of what it is.
  Expr intern(Kind kind, DType type, int64_t number, llvm::ArrayRef<Expr> operands, Range range = {},
              const int64_t* coefficients = nullptr);
  /// Whether a rewrite may make a value in `range`.
  [[nodiscard]] bool holds(Range range) const { return range.within(-limit_, limit_); }
  /// Whether nothing has been made since `expr`.
  [[nodiscard]] bool is_newest(Expr expr) const { return expr->id + 1 == size_; }

 private:
  void grow();

  int64_t limit_;
  llvm::BumpPtrAllocator memory_;
  std::vector<const ExprNode*> table_;
  uint32_t size_ = 0;
  llvm::SmallVector<int64_t> typical_;
};

}  // namespace tvjit

template <>
struct llvm::DenseMapInfo<tvjit::Expr> {
  using Pointer = DenseMapInfo<const tvjit::ExprNode*>;
  static tvjit::Expr getEmptyKey() { return tvjit::Expr(Pointer::getEmptyKey()); }               // NOLINT
  static tvjit::Expr getTombstoneKey() { return tvjit::Expr(Pointer::getTombstoneKey()); }       // NOLINT
  static unsigned getHashValue(tvjit::Expr e) { return Pointer::getHashValue(e.operator->()); }  // NOLINT
  static bool isEqual(tvjit::Expr a, tvjit::Expr b) { return a == b; }                           // NOLINT
};
