#pragma once

#include "runtime/frontends/tv/value.h"
#include "tvjit/op.h"

namespace tvjit::program {

/// What Python's operator gives for two numbers, except that integers end at 2^127.
Value calculate(Op op, const Value& a, const Value& b);

}  // namespace tvjit::program
