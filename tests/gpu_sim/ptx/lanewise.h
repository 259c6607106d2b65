// Makes steps out of functions on scalars.
#pragma once

#include <cmath>
#include <type_traits>
#include <utility>

#include "machine/warp.h"
#include "ptx/statement.h"

namespace gpu_sim {

/// What a lane holds a `T` in.
template <class T>
using Word = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

template <class T>
T from_word(Word<T> word) {
  if constexpr (std::is_floating_point_v<T>)
    return std::bit_cast<T>(word);
  else
    return static_cast<T>(word);
}

/// Single-precision arithmetic has one NaN, as on the hardware.
template <class T>
Word<T> to_word(T value) {
  if constexpr (std::is_same_v<T, float>)
    return std::isnan(value) ? 0x7fffffff : std::bit_cast<uint32_t>(value);
  else if constexpr (std::is_same_v<T, double>)
    return std::bit_cast<uint64_t>(value);
  else
    return static_cast<Word<T>>(value);
}

template <class F, class Result, class... Inputs, size_t... I>
Handler lanewise(Result (F::* /*call*/)(Inputs...) const, std::index_sequence<I...> /*positions*/) {
  return [](const Step& step, Warp& warp) {
    Lanes<Word<Result>> results;
    for (int lane = 0; lane < kLanes; ++lane)
      results[lane] = to_word(F{}(from_word<Inputs>(warp.at<Word<Inputs>>(step.in[I])[lane])...));
    warp.write(step.out[0], results);
  };
}

template <class F, class Result, class... Inputs>
auto positions_of(Result (F::* /*call*/)(Inputs...) const) {
  return std::index_sequence_for<Inputs...>{};
}

/// The step that applies a lambda to each lane. It sees inactive lanes too, so it must accept any input.
template <class F>
Handler lanewise(F /*function*/) {
  return lanewise(&F::operator(), positions_of(&F::operator()));
}

/// These call `choose` with a value of the C++ type that matches.
template <class Choose>
Handler by_width(bool wide, Choose choose) {
  return wide ? choose(uint64_t{}) : choose(uint32_t{});
}

template <class Choose>
Handler by_precision(Type type, Choose choose) {
  return type.bits == 32 ? choose(float{}) : choose(double{});
}

/// Arithmetic has no 8-bit types.
template <class Choose>
Handler by_integer(Type type, Choose choose) {
  const bool is_signed = type.kind == Type::Signed;
  if (type.bits == 16) return is_signed ? choose(int16_t{}) : choose(uint16_t{});
  if (type.bits == 32) return is_signed ? choose(int32_t{}) : choose(uint32_t{});
  return is_signed ? choose(int64_t{}) : choose(uint64_t{});
}

template <class Choose>
Handler by_integer_or_byte(Type type, Choose choose) {
  if (type.bits != 8) return by_integer(type, choose);
  return type.kind == Type::Signed ? choose(int8_t{}) : choose(uint8_t{});
}

}  // namespace gpu_sim

/// A handler for the C++ type `T` that `dispatch` picks from `key`; the rest is a lambda that may name `T`.
#define SIM_LANEWISE(dispatch, key, ...) dispatch(key, []<class T>(T) { return lanewise(__VA_ARGS__); })
