#pragma once

#include <cstdint>
#include <vector>

#include "compiler/nest/nest.h"

/// Changing shapes. A nest is a structure and a list of numbers: extents, strides, offsets and divisors.
/// Those that have differed among nests of one structure become parameters, so that one kernel serves them
/// all.
namespace tvjit {

/// What a kernel may assume of one number.
struct Assumption {
  bool is_constant = true;
  int64_t value = 0;  ///< The number's magnitude, or else a power of two that divides it.
  int twin = -1;      ///< The first number that has always been equal to it, whose parameter it shares.

  bool operator==(const Assumption&) const = default;
};
using Assumptions = std::vector<Assumption>;

/// A nest with no parameters, taken apart.
class NestPattern {
 public:
  enum class Role : uint8_t {
    Size,  ///< An extent or a stride.
    Offset,
    Varying,  ///< A parameter from the first.
  };
  struct Number {
    int64_t magnitude;
    int64_t least;
    Role role;
  };

  explicit NestPattern(const Nest& nest);

  /// Equal for nests that differ in their numbers alone.
  [[nodiscard]] llvm::ArrayRef<int64_t> structure() const { return structure_; }

  /// For a structure at first sight: all constants, but for a long outermost extent and the like.
  [[nodiscard]] Assumptions first_assumptions() const;
  /// `assumptions`, less all that they say of offsets beyond being multiples of `step`.
  [[nodiscard]] Assumptions loosen(Assumptions assumptions, int64_t step) const;
  /// The strongest that follow from `earlier` and hold for this nest too.
  [[nodiscard]] Assumptions weaken(Assumptions earlier) const;

  /// Whether it moves enough bytes for a schedule that does not count on caches.
  [[nodiscard]] bool is_large() const { return is_large_; }
  /// `assumptions`, with the short extents and strides of a large nest constant again, since they shape its
  /// tiles. A small nest has no twins, since they are not worth a compile when they part.
  [[nodiscard]] Assumptions sharpen(Assumptions assumptions) const;

  /// The nest with parameters for all that is not assumed constant, in an arena of its own.
  [[nodiscard]] Nest generalize(const Assumptions& assumptions) const;
  /// The values that make the generalized nest this one.
  [[nodiscard]] std::vector<int64_t> parameters(const Assumptions& assumptions) const;

 private:
  const Nest& nest_;
  bool is_large_;
  std::vector<int64_t> structure_;
  std::vector<Number> numbers_;
};

/// The nest that a kernel is made from when its structure is first seen, and the values of its parameters.
std::pair<Nest, std::vector<int64_t>> at_first_sight(const Nest& nest);

}  // namespace tvjit
