#pragma once

#include <string_view>

/// The intrinsics with which a GPU converts small floats. Each comment gives the operands.
namespace tvjit::ir {

/// (low, high): two `f32` as a word of two `bf16`.
inline constexpr std::string_view kToBfloats = "to_bfloats";
/// Whether the architecture that the source is compiled for has the three below, which else give anything.
inline constexpr std::string_view kHasByteFloats = "has_byte_floats";
/// (`f32`): the nearest finite 8-bit float, or NaN for NaN.
inline constexpr std::string_view kToFiniteE4m3 = "to_finite_e4m3";
inline constexpr std::string_view kToFiniteE5m2 = "to_finite_e5m2";
/// (`f8e4m3`): as an `f16`.
inline constexpr std::string_view kE4m3ToHalf = "e4m3_to_half";

}  // namespace tvjit::ir
