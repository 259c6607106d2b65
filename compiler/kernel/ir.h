#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include <llvm/ADT/SmallVector.h>

#include "compiler/index/expr.h"
#include "tvjit/dtype.h"

/// The kernel IR: structured SSA over scalars and short vectors, which each back end prints.
namespace tvjit::ir {

/// `element` is Bool (a predicate, never in memory), an integer type, F32 or F64. See `carrier_of`.
struct Type {
  DType element = DType::Bool;
  int lanes = 1;

  [[nodiscard]] int bytes() const { return size_of(element) * lanes; }
  [[nodiscard]] Type with(DType other) const { return {other, lanes}; }
  bool operator==(const Type&) const = default;
};

/// The type in which a kernel holds an element: unsigned bits for `bool` and for the floats under 32 bits.
DType carrier_of(DType type);
/// The unsigned type of `bytes` bytes.
inline DType unsigned_type(int bytes) { return *find_dtype(TypeKind::Unsigned, bytes); }

/// Each comment gives the operands. Those of arithmetic have one type, which says whether it is signed or
/// float. Integers wrap. Floats round to nearest, and are never contracted or reassociated.
enum class Code : uint8_t {
  // Pure
  Constant,  ///< The bits `immediate`, in every lane.
  Argument,  ///< The word `immediate`. For a buffer it is memory, and the type is that of its elements.
  Builtin,   ///< The Builtin `immediate`.
  Add,
  Subtract,
  Multiply,
  MultiplyHigh,  ///< The upper half of an unsigned product.
  MultiplyAdd,   ///< (a, b, c) of floats: `a * b + c`, rounded once.
  Divide,        ///< Integers truncate; the divisor is not 0, and the result fits.
  Remainder,     ///< With the sign of the dividend; `fmod` for floats.
  And,
  Or,
  Xor,  ///< Integers or Bool.
  ShiftLeft,
  ShiftRight,  ///< By less than the width.
  Minimum,
  Maximum,  ///< Of floats, NaN wins, and -0 is below +0.
  Less,
  LessEqual,
  Equal,     ///< Give Bool, and false for NaN.
  NotEqual,  ///< True for NaN.
  Any,       ///< (Bool vector): whether some lane holds, as a scalar.
  Select,    ///< (Bool, a, b)
  Convert,   ///< As `static_cast`, though never to Bool. A float that the integer type cannot hold gives any
             ///< value.
  Bitcast,   ///< To a type of the same size in all, with any number of lanes.
  FromHalf,  ///< (U16) to F32.
  ToHalf,    ///< (F32 or F64) to U16, rounded once.
  Negate,
  Abs,
  Floor,
  Ceil,
  RoundEven,
  Sqrt,       ///< Floats only.
  Splat,      ///< (scalar)
  Pack,       ///< (one scalar for each lane)
  Extract,    ///< (vector): the lane `immediate`.
  Shuffle,    ///< (a, b) of one type: the `lanes` of the two joined, where -1 is any value.
  Intrinsic,  ///< (operands...) of the target's pure function `callee`.

  // Without effect, but tied to their place
  Array,     ///< Memory for `immediate` elements, aligned to 64: shared by a GPU's block, private to a host
             ///< thread.
  Variable,  ///< (initial value)
  Read,      ///< (variable)
  /// (memory, offset[, mask]). A scalar offset reads consecutive lanes, and a vector gathers. The mask is a
  /// scalar or
  /// has the lanes; where it is false nothing is read, and the result is 0.
  Load,

  // With effects
  Write,   ///< (variable, value)
  Store,   ///< (memory, offset, value[, mask]), as Load. A scatter writes its lanes in order.
  Effect,  ///< (operands...) of the target's `callee`: a barrier, fence, prefetch or atomic. It may give a
           ///< value.
  /// (record, bad, index, extent[, verdict]): where `bad` holds, reports the I64 `index` with the FaultRecord
  /// kind
  /// `immediate`, and stores 1 in the verdict. `bad` and `index` may be vectors; `extent` is a scalar I64.
  Fault,
  If,   ///< (Bool): runs `body` or `otherwise`.
  For,  ///< (first, last, step): runs `body` for each value in `[first, last)`, which is its own. The step is
        ///< positive.
  Repeat,  ///< Runs `body` until a Break.
  Break,   ///< Leaves the innermost For or Repeat. It is the last of its block.
};

enum class Builtin : uint8_t {
  Block,      ///< GPU: `blockIdx.x`.
  Thread,     ///< GPU: `threadIdx.x`.
  FirstItem,  ///< Host: the arguments of a HostEntry.
  LastItem,
};

/// How a Load or Store addresses memory.
struct Addressing {
  int unit = 1;            ///< The bytes that one step of the offset covers.
  int alignment = 1;       ///< Of the address, in bytes.
  bool streaming = false;  ///< Not worth keeping in the cache.
};

struct Instruction;
using Value = Instruction*;
using Block = std::vector<Value>;

struct Instruction {
  Code code;
  Type type;
  llvm::SmallVector<Value, 3> operands;
  int64_t immediate = 0;
  llvm::SmallVector<int, 0> lanes;
  Addressing addressing;
  std::string callee;
  Block body, otherwise;
  std::string name;  ///< A hint for the printer. It need not be unique.
  int id = 0;
};

/// What the launcher passes in one word.
struct Argument {
  enum class Kind : uint8_t {
    Buffer,      ///< The address of the nest's buffer `index`.
    Scalar,      ///< The nest's scalar `index`.
    Number,      ///< The value of `number`.
    Multiplier,  ///< What divides by `number` in the width `type`: see `Reciprocal`.
    Shift,
    Fault,  ///< The address of a FaultRecord.
  };

  Kind kind;
  DType type;
  int index = 0;
  Expr number;
  bool is_read = false;  ///< Of a buffer. Distinct buffers never overlap if one is written.
  bool is_written = false;
  std::string name;  ///< A unique identifier.
};

struct Kernel {
  std::string name;         ///< An identifier that names the schedule.
  std::string description;  ///< Which schedule was chosen and why, in a few lines for people.
  std::string map;          ///< What it computes, for a comment.
  std::vector<Argument> arguments;
  Block body;
  /// Uniform indices for the LaunchShape. `threads` is constant on a GPU.
  Expr blocks, threads;
  std::shared_ptr<Arena> arena;
  std::unique_ptr<std::deque<Instruction>> instructions;
};

/// `n / divisor` is `(high half of n * multiplier + n) >> shift` for any `n` below half the range of the
/// type.
struct Reciprocal {
  uint64_t multiplier;
  int shift;
};
Reciprocal reciprocal_of(uint64_t divisor, int bits);

/// The word for an argument that is a Number, Multiplier or Shift.
uint64_t argument_word(const Argument& argument, llvm::ArrayRef<int64_t> parameters);

}  // namespace tvjit::ir
