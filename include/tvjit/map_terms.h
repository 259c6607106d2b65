#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tvjit/shape.h"

/// What is said about index maps.
namespace tvjit {

enum class MapKind : uint8_t {
  View,       ///< One stride map over its own shape.
  Strided,    ///< In row-major order, one stride map over another shape.
  Piecewise,  ///< Boxes, each a stride map or a constant.
  General,    ///< With division left in it.
  Gather,     ///< Indexed by loaded values.
  Compute,    ///< Arithmetic on loaded values.
};
inline constexpr std::array<std::string_view, 6> kMapKinds{"view",    "strided", "piecewise",
                                                           "general", "gather",  "compute"};

struct StrideMap {
  Shape shape;
  int64_t offset = 0;
};

/// The questions are hard in general, so each has a fixed budget.
enum class Answer : uint8_t { No, Yes, Unknown };

/// An answer that is safe to rely on, and that is the best one if it `is_exact`.
template <class T>
struct Bounded {
  T value;
  bool is_exact;
};

/// A map as a list of operations on 64-bit integers.
struct MapExpressions {
  struct Node {
    enum class Kind : uint8_t {
      Axis,      ///< The coordinate `number`.
      Sum,       ///< `number` plus each coefficient times its operand.
      Quotient,  ///< The operand over `number`, which is positive, rounded down.
      Minimum,
      And,
      Or,
      Xor,
    };

    Kind kind;
    int64_t number = 0;
    std::vector<int> operands;  ///< Earlier nodes.
    std::vector<int64_t> coefficients;
  };

  /// The node `offset` holds where none of the nodes `guards` is negative.
  struct Case {
    std::vector<int> guards;
    int offset;
  };

  /// The points from `lower` up to `upper`. At most one case holds at each, and the map is invalid where none
  /// does.
  struct Box {
    Dims lower;
    Dims upper;
    std::vector<Case> cases;
  };

  std::vector<Node> nodes;
  std::vector<Box> boxes;
};

inline constexpr std::array<std::string_view, 7> kMapNodeKinds{"axis", "sum", "quotient", "minimum",
                                                               "and",  "or",  "xor"};

enum class Language : uint8_t { C, Cuda, Python };
inline constexpr std::array<std::string_view, 3> kLanguages{"c", "cuda", "python"};

struct SourceOptions {
  std::string name = "tvjit_generated";  ///< An identifier, for the function.
  /// Takes the source's leading extent as an argument, so that the code serves every batch size. It is a
  /// ValueError unless each item along that axis is treated alike, and apart from the others.
  bool any_batch = false;
};

}  // namespace tvjit
