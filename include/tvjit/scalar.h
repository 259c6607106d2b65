#pragma once

#include <concepts>
#include <cstdint>
#include <type_traits>
#include <variant>

namespace tvjit {

/// A number with no element type of its own. Like a Python number in NumPy 2, it takes that of the tensor
/// beside it. `uint64_t` holds only what `int64_t` cannot.
struct Scalar : std::variant<bool, int64_t, uint64_t, double> {
  Scalar() : variant(int64_t{0}) {}

  template <class T>
    requires std::is_arithmetic_v<T>
  Scalar(T value) {
    if constexpr (std::same_as<T, bool>)
      emplace<bool>(value);
    else if constexpr (std::floating_point<T>)
      emplace<double>(value);
    else if (value > 0 && static_cast<uint64_t>(value) > INT64_MAX)
      emplace<uint64_t>(value);
    else
      emplace<int64_t>(value);
  }

  /// The value after `static_cast<T>`.
  template <class T>
  [[nodiscard]] T as() const {
    return std::visit([](auto value) { return static_cast<T>(value); }, static_cast<const variant&>(*this));
  }
};

}  // namespace tvjit
