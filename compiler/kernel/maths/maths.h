#pragma once

#include "compiler/kernel/formula.h"

/// The maths functions of F32 and F64, with C99's special cases. They use only instructions that IEEE 754
/// defines to the bit, so a result depends neither on the target nor on the other lanes.
///
/// Each polynomial is a minimax fit to its function's relative error, by Lawson's iteration on 60-digit
/// values. Its coefficients were rounded from the lowest up, and the rest fitted again after each.
namespace tvjit::ir::maths {

Formula exp(Formula x);
Formula sigmoid(Formula x);
Formula tanh(Formula x);
Formula erf(Formula x);
Formula log(Formula x);
Formula sin(Formula x);
Formula cos(Formula x);
Formula pow(Formula x, Formula y);

/// `pow` works out the whole and half powers in this range as a root and then products or quotients, one
/// factor at a time. That takes at most four roundings.
inline constexpr int kLeastSmallPower = -3, kGreatestSmallPower = 4;

}  // namespace tvjit::ir::maths
